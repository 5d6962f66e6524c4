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

from detectors import examples as bundled
from detectors.models.description import Calibration, Description, Referral
from detectors.models.model import Model
from detectors.models.outputs import ABUSE, OUTPUTS, Floats
from detectors.research.corpora import Row
from detectors.research.training.labels import labels_of
from detectors.text.preparation import prepare
from upstander.core.signals import Signal

log = logging.getLogger(__name__)
Booleans = NDArray[np.bool_]
Run = Callable[[Model, Sequence[str]], Floats]
_FEWEST = 5  # rows of each class, without which a signal is left as it is
_LEAST_THRESHOLD = 0.2
_LOWS = np.arange(0.01, 0.3, 0.01)
_NEIGHBOURS = 5  # edges over which F1 is averaged, so that the choice does not chase a lucky post
_AFFORDABLE_F1 = 0.005  # lost against a second opinion on every post
_MAYBE_GRAVE = 0.03  # a chance of severe harm or distress that is worth a second opinion
_TEMPERED_ROWS, _LEAST_SCALE = 500, 0.05


def calibrate(model: Model, dev: list[Row], teacher: Model | None, run: Run) -> Description:
    """Give each signal its scale and threshold, on the dev rows and the held-out written examples."""
    language = model.description.language
    rows = [*dev, *bundled.written(language, "dev")]
    texts = [prepare(row["text"], language) for row in rows]
    truth = np.array([[labels.get(signal, np.nan) for signal in Signal] for labels in map(labels_of, rows)])
    logits = run(model, texts)[:, :OUTPUTS]

    fitted = {}
    for signal in list(Signal)[: model.description.architecture.answered]:
        known = ~np.isnan(truth[:, signal])
        if signal in (ABUSE, Signal.HOSTILE):
            known[len(dev) :] = False  # written posts are easier than real ones, and dev has enough
        fitted[signal] = calibration_of(logits[known, signal], truth[known, signal] == 1)
    labels = truth[: len(dev), ABUSE] == 1
    precision = average_precision_score(labels, logits[: len(dev), ABUSE])
    log.info("On dev, its average precision is %.3f, where guessing gives %.3f", precision, labels.mean())

    update: dict[str, Any] = {
        "abuse": fitted.pop(ABUSE),
        "threat": fitted.pop(Signal.SEVERE_THREAT),
        "others": {signal.name.lower(): calibration for signal, calibration in fitted.items()},
    }
    if teacher:
        first = logits[: len(dev), ABUSE] * update["abuse"].scale + update["abuse"].shift
        second = teacher.calibrated(run(teacher, texts)[:, :OUTPUTS])[: len(dev), ABUSE]
        update["referral"] = _referral(first, second, teacher.description.abuse.threshold, labels)
    return model.description.model_copy(update=update)


def calibrate_jabs(model: Model, rude: list[Row], run: Run) -> Description:
    """Where a jab begins is a matter of taste, so people's labels set that threshold."""
    description = model.description
    logits = run(model, [prepare(row["text"], description.language) for row in rude])[:, :OUTPUTS]
    scores = expit(model.calibrated(logits)[:, Signal.HOSTILE])
    threshold = best_threshold(scores, np.array([row["label"] == 1 for row in rude]))
    jabs = description.calibrations()[Signal.HOSTILE].model_copy(update={"threshold": threshold})
    return description.model_copy(update={"others": description.others | {Signal.HOSTILE.name.lower(): jabs}})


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


def calibration_of(logits: Floats, labels: Booleans) -> Calibration:
    if min(labels.sum(), (~labels).sum()) < _FEWEST:
        return Calibration()
    fitted = _platt(logits, labels)
    scores = expit(logits * fitted.scale + fitted.shift)
    # For calibrated chances the best threshold is half the best F1, which is steadier than where it falls.
    f1 = f1_score(labels, scores >= best_threshold(scores, labels))
    return fitted.model_copy(update={"threshold": max(round(f1 / 2, 2), _LEAST_THRESHOLD)})


def _referral(first: Floats, second: Floats, threshold: float, labels: Booleans) -> Referral:
    """A confident flag is referred too, because the second stage reads its harms and aim better."""

    def blend(weight: float) -> Floats:
        return np.asarray(expit(weight * second + (1 - weight) * first))

    weight = min((0.5, 0.6, 0.7, 0.8, 0.9, 1.0), key=lambda weight: log_loss(labels, blend(weight)))
    flagged, scores = blend(weight) >= threshold, expit(first)
    # Most posts score just above zero, so this edge sets the cost of scoring. It is as high as may be.
    f1 = uniform_filter1d([f1_score(labels, flagged & (scores >= low)) for low in _LOWS], _NEIGHBOURS)
    low = max(_LOWS[f1 >= f1_score(labels, flagged) - _AFFORDABLE_F1], default=_LOWS[0])
    return Referral(low=round(float(low), 3), high=1.0, threat=_MAYBE_GRAVE, weight=weight)
