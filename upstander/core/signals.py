"""Signals: a post model's chances for everything that the policy asks of a post read alone."""

from enum import IntEnum

CERTAIN = 1000  # chances are whole thousandths, so that a stored post reads exactly as a fresh one does
Signals = tuple[int, ...]  # a chance for each Signal, or none for a post that was not read


class Signal(IntEnum):
    """Model folders and stored posts depend on this order. Add new signals at the end."""

    ABUSE = 0  # hostility 2 or more
    SEVERE_THREAT = 1  # a threat or a death wish, at hostility 3
    DEFEND = 2
    PROTEST = 3
    CHEER = 4
    HOSTILE = 5  # hostility 1 or more
    SEVERE = 6
    DISTRESS = 7
    THREAT = 8
    DEATH = 9
    SEXUAL = 10
    EXPOSURE = 11
    EXCLUSION = 12
    RUMOUR = 13
    IDENTITY = 14
    # Whom it is aimed at, supposing that it is hostile. Alone, a post cannot show which participant.
    # For a harmless opening post they say whom it is about, and all are low if that is a pest or a thing.
    AT_ADDRESSEE = 15
    AT_PRIVATE = 16
    AT_FIGURE = 17
    AT_GROUP = 18


AIMS = (Signal.AT_ADDRESSEE, Signal.AT_PRIVATE, Signal.AT_FIGURE, Signal.AT_GROUP)
STANCES = (Signal.DEFEND, Signal.PROTEST, Signal.CHEER)
GRAVE = (Signal.SEVERE_THREAT, Signal.SEVERE, Signal.THREAT, Signal.DEATH, Signal.EXPOSURE, Signal.DISTRESS)
_RULED = 950  # the chance that stands for a person's word


def with_abuse(signals: Signals, *others: Signal) -> Signals:
    """The signals of a post that people have ruled to be abuse, and to hold these others."""
    sure = {Signal.ABUSE, Signal.HOSTILE, *others}
    return tuple(max(chance, _RULED) if signal in sure else chance for signal, chance in enumerate(signals))
