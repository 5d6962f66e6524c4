"""One language's two stages: a compact model for every post, a base-size one where it could matter."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy.special import expit

from detectors.models.homophones import Homophones
from detectors.models.model import Model
from detectors.models.outputs import ABUSE, OUTPUTS, Floats, Indices
from detectors.models.rereading import Rereading
from detectors.models.verdicts import decide
from upstander.core.post import Verdict
from upstander.core.signals import AIMS, GRAVE

_NOTHING_SAID = -10.0  # log-odds for a post with no words, such as a bare link, at which a model only guesses
_REFERRED_WINDOWS = 3  # of one long post


@dataclass(frozen=True, slots=True)
class StageResult:
    verdict: Verdict
    window: str  # of a flagged post, the part that scored highest
    thresholds: Floats = field(default_factory=lambda: np.zeros(0), compare=False)
    text: str = ""  # as it was prepared; a cached result has none


@dataclass(frozen=True)
class Stages:
    first: Model
    second: Model | None
    policy_model: Model  # gives the signals that the first stage lacks; usually it is the first stage
    refer_all: bool = False
    homophones: Homophones | None = None

    def judge(self, texts: Sequence[str]) -> list[StageResult]:
        pieces = [self.first.windows(text) for text in texts]
        windows = [window for some in pieces for window in some]
        starts = np.cumsum([0, *map(len, pieces)])
        rereading = Rereading(
            self.policy_model, windows, self._read_first(windows), self._read_first, self.homophones
        )
        logits = rereading.logits
        logits[[not window for window in windows]] = _NOTHING_SAID

        doubted = self._refer(expit(logits), starts) if self.second else []
        asked = np.array([i for i in doubted if windows[i]], np.intp)
        referred = np.isin(np.arange(len(texts)), np.searchsorted(starts, asked, "right") - 1)
        if self.second and len(asked):
            weight, known = (
                self.first.description.referral.weight,
                self.second.description.architecture.answered,
            )
            second = rereading.second_opinions(asked.tolist(), partial(_read_whole, self.second))
            # Of a referred post, only the windows that both have read count.
            unread = np.repeat(referred, np.diff(starts))
            unread[asked] = False
            logits[unread] = -np.inf
            logits[asked, :known] = weight * second[:, :known] + (1 - weight) * logits[asked, :known]

        chances, worst = _gravest(logits, starts)
        language, results = self.first.description.language, {}
        for second_stage, chosen in ((None, ~referred), (self.second, referred)):
            judges = [model for model in (self.policy_model, self.first, second_stage) if model]
            version = "+".join(dict.fromkeys(model.description.version for model in [*judges[1:], judges[0]]))
            verdicts = decide(expit(chances[chosen]), thresholds := _thresholds(judges), language, version)
            for i, verdict in zip(np.flatnonzero(chosen).tolist(), verdicts, strict=True):
                results[i] = StageResult(verdict, windows[worst[i]] if verdict.flagged else "", thresholds)
        return [results[i] for i in range(len(texts))]

    def _read_first(self, windows: Sequence[str]) -> Floats:
        logits = self.first.logits(windows)
        if (answered := self.first.description.architecture.answered) < OUTPUTS:
            logits[:, answered:] = _read_whole(self.policy_model, windows)[:, answered:]
        return logits

    def _refer(self, chances: Floats, starts: Indices) -> list[int]:
        """The windows on which a second opinion could change the flag, a severe harm or distress."""
        referral = self.first.description.referral
        low, high = (0.0, 1.0) if self.refer_all else (referral.low, referral.high)
        abuse, grave = chances[:, ABUSE], chances[:, GRAVE].max(1)
        worst, suspected = (
            np.maximum.reduceat(abuse, starts[:-1]),
            np.maximum.reduceat(grave, starts[:-1]) >= referral.threat,
        )
        asked: list[int] = []
        for post in np.flatnonzero(suspected | ((low <= worst) & (worst <= high))):
            span = range(starts[post], starts[post + 1])
            rudest = [i for i in sorted(span, key=lambda i: -abuse[i])[:_REFERRED_WINDOWS] if abuse[i] >= low]
            asked += dict.fromkeys(
                [*rudest, *([max(span, key=grave.__getitem__)] if suspected[post] else [])]
            )
        return asked


def _thresholds(judges: Sequence[Model]) -> Floats:
    """For each signal, the threshold of the last of these models that answers it."""
    thresholds = np.zeros(OUTPUTS)
    for model in judges:
        known = model.description.architecture.answered
        thresholds[:known] = [
            calibration.threshold for calibration in model.description.calibrations()[:known]
        ]
    return thresholds


def _gravest(logits: Floats, starts: Indices) -> tuple[Floats, list[int]]:
    """Each text's highest logits among its windows, with the aim of the most abusive; and that window."""
    highest = np.maximum.reduceat(logits, starts[:-1])
    worst = starts[:-1].copy()
    for text in np.flatnonzero(np.diff(starts) > 1):
        worst[text] += logits[starts[text] : starts[text + 1], ABUSE].argmax()
    highest[:, AIMS] = logits[worst][:, AIMS]
    return highest, worst.tolist()


def _read_whole(model: Model, texts: Sequence[str]) -> Floats:
    """Each text's logits. This model may read less at once than the first stage does."""
    windows = [model.windows(text) for text in texts]
    logits = model.logits([window for some in windows for window in some])
    return _gravest(logits, np.cumsum([0, *map(len, windows)]))[0]
