"""What `scan` found, for a person at a terminal."""

import regex

from dashboards.reporting.outcome import Outcome, Unread, gravest
from upstander.cli.output import describe
from upstander.core.incident import Role
from upstander.core.post import ScoredPost

_INCIDENTS, _QUOTES = 20, 3
_NAME_CHARACTERS, _TEXT_CHARACTERS = 30, 100
_CONTROL = regex.compile(r"[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}]")
_UNREAD = {
    Unread.LANGUAGE: "not all in Chinese or English",
    Unread.MEDIA: "with only media",
    Unread.EMPTY: "with no text",
}


def printable(line: str) -> str:
    """Without anything that could drive a terminal, start a line or reorder one."""
    return _CONTROL.sub("\ufffd", line)


def summary(outcome: Outcome) -> str:
    blocks = []
    for incident in [*outcome.incidents, *outcome.calm][:_INCIDENTS]:
        quoted = gravest(p for p in incident.posts if p.distress or (p.flagged and p.role != Role.VICTIM))
        quotes = [_quote(outcome.posts[incident.platform, post.id]) for post in quoted[:_QUOTES]]
        blocks.append("\n".join([describe(incident), *quotes]))
    if (more := len(outcome.incidents) + len(outcome.calm) - _INCIDENTS) > 0:
        blocks.append(f"And {more:,} more, none of them graver. Pipe the output to get them all as JSON.")
    if strays := outcome.strays:
        heading = f"Posts that are flagged or show distress, but are in no incident: {len(strays):,}."
        blocks.append("\n".join([heading, *map(_quote, strays[:_QUOTES])]))
    return "\n\n".join([*blocks, "\n".join(_totals(outcome))])


def _totals(outcome: Outcome) -> list[str]:
    lines = [
        f"Incidents: {len(outcome.incidents):,}. Posts read: {outcome.read:,} of {len(outcome.posts):,}."
        if outcome.read
        else "No post could be read, so this says nothing about bullying."
    ]
    unread = [f"{count:,} {_UNREAD[why]}" for why, count in outcome.unread.items()]
    if outcome.rejected:
        unread.append(f"{outcome.rejected:,} in rejected rows")
    if unread:
        lines.append(f"Not read, and so not known to be harmless: {', '.join(unread)}.")
    if outcome.read:
        lines.append("This is a model's reading. It makes mistakes: read the posts before you decide.")
    return lines


def _quote(post: ScoredPost) -> str:
    name = _short(post.author_name or post.author_id or "anonymous", _NAME_CHARACTERS)
    return printable(f"  > {name}: {_short(post.text, _TEXT_CHARACTERS)}")


def _short(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 1] + "…"
