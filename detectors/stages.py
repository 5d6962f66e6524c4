"""One language's two stages: a compact model for every post, a base-size one where it is unsure."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from detectors.models.model import Model
from detectors.models.outputs import ABUSE, THREAT, Floats

_REFERRED_WINDOWS = 3  # of one long post


@dataclass(frozen=True, slots=True)
class Opinion:
    score: float
    flagged: bool
    threat: bool
    window: str  # of a flagged post, the part that scored highest
    model: str


@dataclass(frozen=True)
class Stages:
    first: Model
    second: Model | None
    lookout: Model  # what suspects threats: the first stage, unless that has only two classes
    refer_all: bool = False

    def judge(self, texts: Sequence[str]) -> list[Opinion]:
        windows: list[str] = []
        spans = []
        for text in texts:
            start = len(windows)
            windows += self.first.windows(text)
            spans.append(range(start, len(windows)))
        logits = self.first.logits(windows)
        if self.lookout is not self.first:
            logits[:, THREAT] = _read_whole(self.lookout, windows)[:, THREAT]

        scores = expit(logits).tolist()
        referred = [self._refer(span, scores) if self.second else [] for span in spans]
        if self.second and (asked := [index for indices in referred for index in indices]):
            weight = self.first.description.referral.weight
            second = _read_whole(self.second, [windows[index] for index in asked])
            logits[asked, ABUSE] = weight * second[:, ABUSE] + (1 - weight) * logits[asked, ABUSE]
            # The compact model can suspect a threat, not rule one out.
            if self.second.description.architecture.knows_threats:
                logits[asked, THREAT] = second[:, THREAT]

        scores = expit(logits).round(4).tolist()
        alone, together = self._panel(None), self._panel(self.second)
        return [
            (together if indices else alone).opinion([(windows[i], scores[i]) for i in indices or span])
            for span, indices in zip(spans, referred, strict=True)
        ]

    def _refer(self, span: range, scores: list[list[float]]) -> list[int]:
        """The windows on which a second opinion could change the flag, or confirm or dismiss a threat."""
        referral = self.first.description.referral
        low, high = (0.0, 1.0) if self.refer_all else (referral.low, referral.high)
        worst = sorted(span, key=lambda i: -scores[i][ABUSE])[:_REFERRED_WINDOWS]
        gravest = max(span, key=lambda i: scores[i][THREAT])
        suspected = [gravest] if scores[gravest][THREAT] >= referral.threat else []
        if not suspected and not low <= scores[worst[0]][ABUSE] <= high:
            return []
        return list(dict.fromkeys([*(i for i in worst if scores[i][ABUSE] >= low), *suspected]))

    def _panel(self, second: Model | None) -> "_Panel":
        on_threats = second if second and second.description.architecture.knows_threats else self.lookout
        judges = dict.fromkeys(m.description.version for m in (self.first, second, on_threats) if m)
        return _Panel(
            (second or self.first).description.abuse.threshold,
            on_threats.description.threat.threshold,
            "+".join(judges),
        )


def _read_whole(model: Model, texts: Sequence[str]) -> Floats:
    """The highest logits among each text's windows. This model may read less at once than the first stage."""
    windows = [model.windows(text) for text in texts]
    logits = model.logits([window for some in windows for window in some])
    return np.asarray(np.maximum.reduceat(logits, np.cumsum([0, *map(len, windows[:-1])])))


@dataclass(frozen=True)
class _Panel:
    """The thresholds of the models that decide, and the versions of all that were asked."""

    abuse: float
    threat: float
    version: str

    def opinion(self, windows: list[tuple[str, list[float]]]) -> Opinion:
        window, worst = max(windows, key=lambda pair: pair[1][ABUSE])
        flagged = worst[ABUSE] >= self.abuse
        threat = any(scores[ABUSE] >= self.abuse and scores[THREAT] >= self.threat for _, scores in windows)
        return Opinion(worst[ABUSE], flagged, threat, window if flagged else "", self.version)
