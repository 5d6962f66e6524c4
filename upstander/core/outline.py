"""An incident's people and posts in a few English words, for a terminal or a chat."""

from collections import Counter

from upstander.core.incident import Evidence, Incident, Participant, Role
from upstander.core.policy import ABUSE, JAB, SEVERE, Aim

_LEVELS = {JAB: "jab", ABUSE: "abuse", SEVERE: "severe abuse"}
_AIMS = {
    Aim.PARTICIPANT: "a participant",
    Aim.YOU: "somebody unidentified",
    Aim.PRIVATE: "a private person outside the thread",
    Aim.FIGURE: "a public figure",
    Aim.GROUP: "a group",
}


def people(incident: Incident) -> dict[str, list[str]]:
    """Names by the part that they have. Users choose them, so the caller must make them safe to show."""
    everyone = incident.participants
    parts = {
        "at risk": [_name(p) for p in everyone if p.at_risk],
        **{
            role.value: [_name(p) for p in everyone if p.role == role]
            for role in Role
            if role != Role.BYSTANDER
        },
        "provoked": [_name(p) for p in everyone if p.provoked],
        "unclear": [_name(p) for p in everyone if p.unclear],
    }
    if incident.outside_victim:
        parts[Role.VICTIM].insert(0, "somebody outside the thread")
    return {part: names for part, names in parts.items() if names}


def posts(incident: Incident) -> list[str]:
    """How many posts there are of each describe_post, the commonest first."""
    counts = Counter(filter(None, map(describe_post, incident.posts)))
    return [f"{count} × {what}" for what, count in counts.most_common()]


def describe_post(post: Evidence) -> str | None:
    """Such as "jab at a group", or None for a harmless post."""
    if post.distress:
        return "distress"
    level = _LEVELS.get(post.hostility or ABUSE * bool(post.flagged))
    return f"{level} at {_AIMS[post.aim]}" if level and post.aim else level


def _name(person: Participant) -> str:
    return person.author_name or person.author_id or "anonymous"
