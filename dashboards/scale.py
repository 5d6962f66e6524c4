"""Perspective's attributes, on a scale where its usual thresholds work.

A model flags from a chance of its own, often about 0.3, and Perspective's clients act from about 0.8.
So each chance is stretched until its model's threshold lies at 0.8.
"""

from upstander.core.policy import JAB, SEVERE, VIOLENT, Harm
from upstander.core.post import Verdict
from upstander.core.signals import CERTAIN, Signal

Thresholds = tuple[float, ...]  # for each Signal, the chance from which it counts
ATTRIBUTES = ("TOXICITY", "SEVERE_TOXICITY", "INSULT", "THREAT", "IDENTITY_ATTACK", "SEXUALLY_EXPLICIT")
USUAL_THRESHOLD = 0.8
_JAB_CEILING = 0.7  # a jab needs no moderator, so it stays under the lowest of the usual thresholds
_DIGITS = 4


def rescale(chance: float, threshold: float, found: bool) -> float:
    """Map 0, `threshold` and 1 to 0, 0.8 and 1, in two straight lines.

    The result is above 0.8 if `found`, and below it if not. A verdict weighs several outputs and rounds
    its chances, so its finding can differ from what one chance says.
    """
    if chance < threshold:
        score = USUAL_THRESHOLD * chance / threshold
    else:
        score = 1 - (1 - USUAL_THRESHOLD) * (1 - chance) / (1 - threshold or 1)
    step = 10**-_DIGITS
    return max(score, USUAL_THRESHOLD + step) if found else min(score, USUAL_THRESHOLD - step)


def attribute_scores(verdict: Verdict, thresholds: Thresholds) -> dict[str, float]:
    """A score for each of ATTRIBUTES, from a verdict that has a score. None exceeds 0.8 without a flag."""

    def score(found: bool, *signals: Signal) -> float:
        return max(rescale(verdict.signals[each] / CERTAIN, thresholds[each], found) for each in signals)

    hostility = verdict.hostility or 0
    toxicity = score(bool(verdict.flagged), Signal.ABUSE)
    scores = (
        toxicity,
        min(toxicity, score(hostility == SEVERE, Signal.SEVERE, Signal.SEVERE_THREAT)),
        max(toxicity, _JAB_CEILING * score(True, Signal.HOSTILE)) if hostility >= JAB else toxicity,
        min(toxicity, score(not VIOLENT.isdisjoint(verdict.harms), Signal.THREAT, Signal.DEATH)),
        min(toxicity, score(Harm.IDENTITY in verdict.harms, Signal.IDENTITY)),
        min(toxicity, score(Harm.SEXUAL in verdict.harms, Signal.SEXUAL)),
    )
    return {name: round(value, _DIGITS) for name, value in zip(ATTRIBUTES, scores, strict=True)}
