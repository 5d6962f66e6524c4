"""Fitting an adapter's weights for one language."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse
from scipy.special import expit, logit

from detectors.models.adapter import Weights, digest_of, grams_of, log_odds, signal_features
from detectors.models.outputs import ABUSE, Floats
from upstander.core.signals import Signals

_LEAST_EXAMPLES = 3  # that hold a word, before it gets a weight
_SPARSITY, _GRAM_PENALTY, _SIGNAL_PENALTY = 1.2, 0.05, 3.0
_CLEARLY = 1.0  # log-odds past the threshold


@dataclass(frozen=True)
class Case:
    """A prepared text with what the models made of it."""

    text: str
    signals: Signals
    threshold: float
    abusive: bool | None  # None keeps its score as it is, so that nothing is forgotten
    weight: float = 1.0
    explicit: bool = False


def margins(cases: Sequence[Case], weights: Weights) -> Floats:
    """Log-odds above each case's threshold."""
    signals = [case.signals for case in cases]
    scores = log_odds(signals)[:, ABUSE] + weights.shifts([case.text for case in cases], signals)
    return np.asarray(scores - logit([case.threshold for case in cases]))


def fit(cases: Sequence[Case], start: Weights) -> Weights:
    """Logistic regression on what the scores get wrong. An L1 penalty leaves most words with no weight."""
    grams = [grams_of(case.text) for case in cases]
    counts = Counter(
        gram for case, some in zip(cases, grams, strict=True) if case.abusive is not None for gram in some
    )
    columns = {gram: i for i, gram in enumerate(sorted(g for g, n in counts.items() if n >= _LEAST_EXAMPLES))}
    places = np.array(
        [(i, columns[g]) for i, some in enumerate(grams) for g in some if g in columns], int
    ).reshape(-1, 2)
    words = sparse.csr_array((np.ones(len(places)), places.T), shape=(len(cases), len(columns)))
    dense = signal_features([case.signals for case in cases])
    offsets = margins(cases, start) + logit([case.threshold for case in cases])
    given = np.array([np.nan if case.abusive is None else case.abusive for case in cases], float)
    targets, importance = (
        np.where(np.isnan(given), expit(offsets), given),
        np.array([case.weight for case in cases]),
    )
    size = len(columns)

    def loss(values: Floats) -> tuple[float, Floats]:
        """Each word's weight is the difference of two that cannot be negative, which makes L1 smooth."""
        own, shared = values[:size] - values[size : 2 * size], values[2 * size :]
        scores = offsets + words @ own + dense @ shared
        errors = importance * (expit(scores) - targets)
        total = (
            importance @ (np.logaddexp(0, scores) - targets * scores) + _SPARSITY * values[: 2 * size].sum()
        )
        total += (_GRAM_PENALTY * own @ own + _SIGNAL_PENALTY * shared @ shared) / 2
        slope = words.T @ errors + _GRAM_PENALTY * own
        return total, np.concatenate(
            [_SPARSITY + slope, _SPARSITY - slope, dense.T @ errors + _SIGNAL_PENALTY * shared]
        )

    bounds = [(0, None)] * (2 * size) + [(None, None)] * dense.shape[1]
    best = optimize.minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x
    own = (best[:size] - best[size : 2 * size]).round(3)
    learnt = {gram: float(own[i]) for gram, i in columns.items() if own[i]}
    return _with_texts(cases, start.plus(Weights(signals=tuple(best[2 * size :].round(3)), grams=learnt)))


def _with_texts(cases: Sequence[Case], weights: Weights) -> Weights:
    """A text that people have judged, and agreed on, is judged their way from then on."""
    labels = {(case.text, case.abusive) for case in cases if case.explicit}
    agreed = [case for case in cases if case.explicit and (case.text, not case.abusive) not in labels]
    texts = {
        digest_of(case.text): round((_CLEARLY if case.abusive else -_CLEARLY) - margin, 3)
        for case, margin in zip(agreed, margins(agreed, weights).tolist(), strict=True)
        if (margin >= 0) != case.abusive
    }
    return weights.plus(Weights(texts=texts))
