"""The policy's words for what a post does and what a thread is. docs/policy.md defines each."""

from enum import StrEnum

NONE, JAB, ABUSE, SEVERE = range(4)  # the levels of hostility


class Harm(StrEnum):
    THREAT = "threat"
    DEATH = "death"
    SEXUAL = "sexual"
    EXPOSURE = "exposure"
    EXCLUSION = "exclusion"
    RUMOUR = "rumour"
    IDENTITY = "identity"


class Aim(StrEnum):
    PARTICIPANT = "participant"
    YOU = "you"
    PRIVATE = "private"
    FIGURE = "figure"
    GROUP = "group"


class Stance(StrEnum):
    CHEER = "cheer"
    DEFEND = "defend"
    PROTEST = "protest"


class Kind(StrEnum):
    BULLYING = "bullying"
    QUARREL = "quarrel"
    HATE = "hate"
    OUTRAGE = "outrage"
    WELFARE = "welfare"


VIOLENT = frozenset({Harm.THREAT, Harm.DEATH})
QUIET_KINDS = frozenset({Kind.QUARREL, Kind.OUTRAGE})  # alone, they are low and send no alert
