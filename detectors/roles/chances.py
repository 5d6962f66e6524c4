"""A stored post's signals, as the gate and the cascade read them."""

from operator import ge, itemgetter

from upstander.core.policy import ABUSE
from upstander.core.post import ScoredPost
from upstander.core.signals import CERTAIN, STANCES, Signal, Signals, with_abuse

# What people say back shows what a veiled attack meant, so a clear stance is notable too.
_NOTABLE = {Signal.HOSTILE: 0.3, Signal.ABUSE: 0.12, **dict.fromkeys(STANCES, 0.4)}
_NOTED, _LEAST = itemgetter(*_NOTABLE), [least * CERTAIN for least in _NOTABLE.values()]
_FAINT = 0.03
_USUAL_AIMS = {Signal.AT_ADDRESSEE: 0.7, Signal.AT_PRIVATE: 0.1, Signal.AT_FIGURE: 0.1, Signal.AT_GROUP: 0.1}
# Before there were signals, an attack was taken to be aimed at its addressee. Its victim must stay one.
_OLD_AIMS = dict.fromkeys(_USUAL_AIMS, 0.04) | {Signal.AT_ADDRESSEE: 0.88}
# For a post that has no words or is set aside. With no aim at all, it would read as one about a pest.
_SILENT = tuple(round(CERTAIN * _USUAL_AIMS.get(signal, 0.0)) for signal in Signal)


def signals_of(post: ScoredPost) -> Signals:
    """An unread post has none, and one stored before there were signals has only its score and `threat`."""
    if post.signals:
        return post.signals if any(post.signals) else _SILENT
    score = max(post.score or 0.0, 0.6 * bool(post.flagged))
    hostile = 1 - (1 - score) ** 2 if post.flagged else score  # what may be abuse is surely at least a jab
    known = {Signal.ABUSE: score, Signal.HOSTILE: hostile, **_OLD_AIMS}
    known |= dict.fromkeys((Signal.SEVERE_THREAT, Signal.SEVERE, Signal.THREAT), score * post.threat)
    # The cascade has never seen an attack with no chance at all of each harm.
    return tuple(round(CERTAIN * max(known.get(signal, 0.0), _FAINT * score)) for signal in Signal)


def chance(post: ScoredPost, signal: Signal) -> float:
    return signals_of(post)[signal] / CERTAIN


def as_abuse(post: ScoredPost) -> ScoredPost:
    """The post as it reads once a moderator has called it abusive."""
    signals = with_abuse(signals_of(post))
    return post.replace(flagged=True, hostility=max(post.hostility or 0, ABUSE), signals=signals)


def is_notable(post: ScoredPost) -> bool:
    """Whether a post might help to open an incident. The others are only context."""
    if post.flagged or post.distress or post.hostility:
        return True
    return any(map(ge, _NOTED(signals_of(post)), _LEAST))
