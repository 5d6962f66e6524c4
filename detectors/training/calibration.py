"""Choosing, on dev data, how a model's outputs become probabilities, flags and referrals."""

import logging
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, log_loss

from detectors import corpora
from detectors.corpora import Row
from detectors.models.description import Calibration, Description, Referral
from detectors.models.model import Model
from detectors.models.outputs import ABUSE, THREAT, Floats
from detectors.text.preparation import prepare

log = logging.getLogger(__name__)
Booleans = NDArray[np.bool_]
RawLogits = Callable[[Model, Sequence[str]], Floats]
_FALSE_THREATS = 0.002  # one threat opens an incident, so at most this share of harmless posts may seem one
_LOWS = np.arange(0.01, 0.5, 0.01)
_NEIGHBOURS = 5  # edges over which F1 is averaged, so that the choice does not chase a lucky post
_AFFORDABLE_F1 = 0.005  # lost against the second stage on every post
_UNASKED_CHANGES = 0.02  # the share of its dismissals that the second stage is not asked for
_LOWEST_CERTAINTY = 0.9  # a wrong flag can blame somebody, so anything less gets a second opinion
_TEMPERED_ROWS, _LEAST_SCALE = 500, 0.05


def calibrate(model: Model, dev: list[Row], teacher: Model | None, raw_logits: RawLogits) -> Description:
    """Abuse is calibrated on the dev corpus; threats on its harmless rows and held-out written examples."""
    language = model.description.language
    written = list(corpora.written(language, "dev"))
    texts = [prepare(row["text"], language) for row in dev + written]
    logits = raw_logits(model, texts)
    truth = np.array([row["label"] == 1 for row in dev + written])
    labels = truth[: len(dev)]
    abuse = _platt(logits[: len(dev), ABUSE], labels)
    precision = average_precision_score(labels, logits[: len(dev), ABUSE])
    log.info("On dev, its average precision is %.3f, where guessing gives %.3f", precision, labels.mean())
    own = _apply(abuse, logits[:, ABUSE])

    is_threat = np.array([False] * len(dev) + [row["kind"] in corpora.THREAT_KINDS for row in written])
    known = np.concatenate([~labels, np.ones(len(written), dtype=bool)])
    threat = _platt(logits[known, THREAT], is_threat[known])
    harmless = expit(_apply(threat, logits[: len(dev), THREAT][~labels]))
    threat_threshold = float(np.clip(np.quantile(harmless, 1 - _FALSE_THREATS), 0.5, 0.95))

    update: dict[str, Any] = {
        "abuse": abuse.model_copy(update={"threshold": best_threshold(expit(own[: len(dev)]), labels)}),
        "threat": threat.model_copy(update={"threshold": round(threat_threshold, 3)}),
    }
    if teacher:
        second = _apply(teacher.description.abuse, raw_logits(teacher, texts)[:, ABUSE])
        parts = (slice(len(dev)), slice(len(dev), None))
        update["referral"] = _referral(
            own, second, update["abuse"].threshold, teacher.description.abuse.threshold, truth, parts
        )
    return model.description.model_copy(update=update)


def temper(model: Model, dev: list[Row]) -> Description:
    """A two-class model keeps the papers' decision, its likelier class. Only its confidence is scaled."""
    rows = Random(0).sample(dev, min(len(dev), _TEMPERED_ROWS))
    logits = model.raw_logits([prepare(row["text"], model.description.language) for row in rows])[:, [ABUSE]]
    labels = np.array([row["label"] == 1 for row in rows])
    # Mirrored, so that the fit needs no shift.
    scale = _platt(np.concatenate([logits, -logits])[:, 0], np.concatenate([labels, ~labels])).scale
    return model.description.model_copy(update={"abuse": Calibration(scale=max(scale, _LEAST_SCALE))})


def best_threshold(scores: Floats, labels: Booleans) -> float:
    """The threshold with the best F1, smoothed over its neighbours so that it does not chase a lucky post."""
    candidates = np.arange(0.05, 0.955, 0.01)
    flagged = scores >= candidates[:, None]
    f1 = 2 * (flagged & labels).sum(1) / (flagged.sum(1) + labels.sum())
    return round(float(candidates[np.convolve(f1, np.ones(11), "same").argmax()]), 2)


def _platt(logits: Floats, labels: Booleans) -> Calibration:
    fitted = LogisticRegression().fit(logits[:, None], labels)
    return Calibration(scale=round(fitted.coef_[0, 0], 4), shift=round(fitted.intercept_[0], 4))


def _apply(calibration: Calibration, logits: Floats) -> Floats:
    return logits * calibration.scale + calibration.shift


def _referral(
    first: Floats,
    second: Floats,
    own_threshold: float,
    threshold: float,
    labels: Booleans,
    parts: Sequence[slice],
) -> Referral:
    """Corpus and written examples count alike: the second stage matters most for what corpora lack."""

    def blend(weight: float) -> Floats:
        return np.asarray(expit(weight * second + (1 - weight) * first))

    def loss(weight: float) -> float:
        return float(sum(log_loss(labels[part], blend(weight)[part]) for part in parts))

    weight = min((0.5, 0.6, 0.7, 0.8, 0.9, 1.0), key=loss)
    flagged, scores = blend(weight) >= threshold, expit(first)
    corpus = parts[0]
    enough = f1_score(labels[corpus], expit(second[corpus]) >= threshold) - _AFFORDABLE_F1
    # Most posts score just above zero, so this edge sets the cost of scoring. It is as high as may be.
    f1 = np.array([f1_score(labels[corpus], (flagged & (scores >= low))[corpus]) for low in _LOWS])
    smoothed = uniform_filter1d(f1, _NEIGHBOURS)
    low = max(_LOWS[(smoothed >= enough) & (own_threshold > _LOWS)], default=_LOWS[0])
    high = max(
        np.quantile([threshold, *scores[part][~flagged[part]]], 1 - _UNASKED_CHANGES) for part in parts
    )
    return Referral(
        low=round(float(low), 3), high=round(max(float(high), _LOWEST_CERTAINTY), 3), weight=weight
    )
