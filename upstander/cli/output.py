"""Writing for a person at a terminal."""

import sys
from collections.abc import Sequence

from upstander.core import outline
from upstander.core.incident import Incident

_SHOWN = 5


def warn(message: str) -> None:
    print(f"upstander: {message}", file=sys.stderr, flush=True)


def describe(incident: Incident) -> str:
    attacks = [post for post in incident.posts if post.flagged and not post.distress]
    rows: dict[str, Sequence[str]] = {
        "threads": incident.thread_ids,
        **outline.people(incident),
        "harms": incident.harms,
        "posts": outline.posts(incident),
        "words": list(dict.fromkeys(word for post in attacks for word in post.words[:1])),
    }
    terms = ", ".join([*incident.kinds, *incident.reasons])
    lines = [
        f"{incident.id}  {incident.severity}  {terms}  on {incident.platform}",
        f"  {incident.explanation}",
    ]
    lines += [f"  {name:<10}{_some(items)}" for name, items in rows.items() if items]
    # Names are chosen by users, and must not drive the terminal.
    return "\n".join("".join(c if c.isprintable() else "\ufffd" for c in line) for line in lines)


def _some(items: Sequence[str]) -> str:
    return ", ".join(items[:_SHOWN]) + (f" and {len(items) - _SHOWN} more" if len(items) > _SHOWN else "")
