"""Writing for a person at a terminal."""

import sys
from collections import defaultdict

from upstander.core.incident import Incident, Role

_SHOWN = 5


def warn(message: str) -> None:
    print(f"upstander: {message}", file=sys.stderr, flush=True)


def describe(incident: Incident) -> str:
    people: dict[str, list[str]] = defaultdict(list)
    for person in incident.participants:
        if person.role != Role.BYSTANDER:
            people[person.role].append(person.author_name or person.author_id or "(anonymous)")
    words = list(dict.fromkeys(word for post in incident.posts if post.flagged for word in post.words[:1]))
    rows = {"threads": incident.thread_ids, **people, "words": words}
    lines = [f"{incident.id}  {incident.severity}  {', '.join(incident.reasons)}  on {incident.platform}"]
    lines += [f"  {name:<10}{_some(items)}" for name, items in rows.items() if items]
    # Names are chosen by users, and must not drive the terminal.
    return "\n".join("".join(c if c.isprintable() else "\ufffd" for c in line) for line in lines)


def _some(items: list[str]) -> str:
    return ", ".join(items[:_SHOWN]) + (f" and {len(items) - _SHOWN} more" if len(items) > _SHOWN else "")
