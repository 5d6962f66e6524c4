"""From a corpus row's labels to what each of a network's outputs should say."""

from collections.abc import Mapping

from detectors.research.corpora import Row
from upstander.core import policy
from upstander.core.policy import Aim, Harm, Stance
from upstander.core.signals import AIMS, STANCES, Signal

Labels = Mapping[Signal, float]  # a signal that is left out is unknown
_AIMS = dict(zip(Aim, (Signal.AT_ADDRESSEE, *AIMS), strict=True))
_NOBODY = "nobody"
_HARMS = [Signal[harm.name] for harm in Harm]
_ABUSIVE = [Signal.ABUSE, Signal.SEVERE, Signal.SEVERE_THREAT]
NO_THREAT: Labels = {Signal.SEVERE_THREAT: 0.0}
NOT_HOSTILE: Labels = dict.fromkeys([Signal.HOSTILE, *_ABUSIVE, *_HARMS], 0.0)


def labels_of(row: Row) -> Labels:
    """The policy's labels if the row has `hostility`. Otherwise its `label` says whether it is abuse."""
    if row.get("hostility") is None:
        if row.get("label") is None:
            return {}
        abusive = {Signal.ABUSE: 1.0, Signal.HOSTILE: 1.0}
        return abusive if row["label"] else dict.fromkeys(_ABUSIVE, 0.0)
    level, harms = int(row["hostility"]), set(row.get("harms") or ())
    labels = {
        Signal.HOSTILE: level >= policy.JAB,
        Signal.ABUSE: level >= policy.ABUSE,
        Signal.SEVERE: level >= policy.SEVERE,
        Signal.SEVERE_THREAT: level >= policy.SEVERE and bool(harms & policy.VIOLENT),
        Signal.DISTRESS: bool(row.get("distress")),
        **{Signal[harm.name]: harm in harms for harm in Harm},
        **{Signal[stance.name]: stance == row.get("stance") for stance in Stance},
    }
    # An opening post is `about` whoever would take the harsh words in its replies, or about nobody.
    if (aim := row.get("aim" if level else "about")) in _AIMS or aim == _NOBODY:
        labels |= {signal: signal == _AIMS.get(aim) for signal in AIMS}
    return {
        signal: float(label) for signal, label in labels.items() if signal.name not in row.get("unknown", ())
    }


def rudeness_of(row: Row) -> Labels:
    """For a corpus that asks only whether a post is rude, which cannot tell a jab from abuse."""
    return {Signal.HOSTILE: 1.0} if row["label"] else NOT_HOSTILE


def lacking(labels: Labels) -> Labels:
    """The labels of a piece of a post: it lacks what the whole lacks, and the rest is unknown."""
    return {signal: 0.0 for signal, label in labels.items() if not label and signal not in AIMS}


def together(first: Labels, second: Labels) -> Labels:
    """The labels of two texts written as one post."""
    shared = first.keys() & second.keys() - set(AIMS)
    return {signal: max(first[signal], second[signal]) for signal in shared}


def without_stance(labels: Labels) -> Labels:
    return {signal: label for signal, label in labels.items() if signal not in STANCES}
