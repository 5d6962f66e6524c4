"""From a post's signals to its verdict."""

import numpy as np

from detectors.models.outputs import Floats
from upstander.core import policy
from upstander.core.policy import Harm
from upstander.core.post import Verdict
from upstander.core.signals import CERTAIN, Signal

_HARMS = [Signal[harm.name] for harm in Harm]
_NAMES = np.array([harm.value for harm in Harm])


def decide(chances: Floats, thresholds: Floats, language: str, model: str) -> list[Verdict]:
    """A verdict for each row. Its fields agree with each other, which separate outputs need not."""
    scores = chances[:, Signal.ABUSE].round(4)
    said = chances >= thresholds
    flagged = scores >= thresholds[Signal.ABUSE]
    # Two weak signs of violence are as good as one clear sign, and the likelier of the two is named.
    margins = (chances / thresholds)[:, [Signal.THREAT, Signal.DEATH]]
    threat = flagged & said[:, Signal.SEVERE_THREAT]
    violent = np.flatnonzero(threat | (margins.sum(1) >= 1))
    said[violent, Signal.THREAT + margins[violent].argmax(1)] = True
    hostile = flagged | said[:, Signal.HOSTILE]
    severe = threat | (flagged & said[:, Signal.SEVERE])
    threat |= severe & (said[:, Signal.THREAT] | said[:, Signal.DEATH])
    hostility = np.select([severe, flagged, hostile], [policy.SEVERE, policy.ABUSE, policy.JAB], policy.NONE)
    harms = {i: tuple(_NAMES[said[i, _HARMS]].tolist()) for i in np.flatnonzero(hostile).tolist()}
    columns = (
        scores,
        flagged,
        threat,
        hostility,
        said[:, Signal.DISTRESS],
        (chances * CERTAIN).round().astype(int),
    )
    return [
        Verdict(
            language, score, flag, menace, (), model, level, harms.get(i, ()), distress, False, tuple(signals)
        )
        for i, (score, flag, menace, level, distress, signals) in enumerate(
            zip(*(column.tolist() for column in columns), strict=True)
        )
    ]
