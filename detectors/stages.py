"""One language's two stages: a compact model for every post, a base-size one where it is unsure."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from detectors.models.description import ABUSE, THREAT, Description
from detectors.models.model import Floats, Model

_REFERRED_WINDOWS = 3  # of one long post


@dataclass(frozen=True)
class Opinion:
    score: float
    flagged: bool
    threat: bool
    window: str  # the part of the post that scored highest
    model: str


@dataclass(frozen=True)
class Stages:
    first: Model
    second: Model | None

    def judge(self, texts: Sequence[str]) -> list[Opinion]:
        windows: list[str] = []
        spans = []
        for text in texts:
            start = len(windows)
            windows += self.first.windows(text)
            spans.append(range(start, len(windows)))
        logits = self.first.logits(windows)

        referred = [self._refer(span, logits) if self.second else [] for span in spans]
        if self.second and (asked := [index for indices in referred for index in indices]):
            weight = self.first.description.referral.weight
            second = self.second.logits([windows[index] for index in asked])
            logits[asked, ABUSE] = weight * second[:, ABUSE] + (1 - weight) * logits[asked, ABUSE]
            # The compact model can suspect a threat, not rule one out.
            logits[asked, THREAT] = second[:, THREAT]

        opinions = []
        for span, indices in zip(spans, referred, strict=True):
            judges = [self.first, self.second] if indices and self.second else [self.first]
            version = "+".join(judge.description.version for judge in judges)
            chosen = indices or list(span)
            opinions.append(
                _opinion([windows[i] for i in chosen], logits[chosen], judges[-1].description, version)
            )
        return opinions

    def _refer(self, span: range, logits: Floats) -> list[int]:
        """The windows on which a second opinion could change the flag, or confirm or dismiss a threat."""
        referral = self.first.description.referral
        abuse, threat = expit(logits[span, ABUSE]), expit(logits[span, THREAT])
        if threat.max() < referral.threat and not referral.low <= abuse.max() <= referral.high:
            return []
        worst = [i for i in np.argsort(-abuse)[:_REFERRED_WINDOWS] if abuse[i] >= referral.low]
        if threat.max() >= referral.threat:
            worst.append(threat.argmax())
        return [span[i] for i in dict.fromkeys(worst)]


def _opinion(windows: list[str], logits: Floats, decider: Description, version: str) -> Opinion:
    scores = expit(logits).round(4)
    flagged = scores[:, ABUSE] >= decider.abuse.threshold
    threats = flagged & (scores[:, THREAT] >= decider.threat.threshold)
    worst = scores[:, ABUSE].argmax()
    return Opinion(
        float(scores[worst, ABUSE]), bool(flagged.any()), bool(threats.any()), windows[worst], version
    )
