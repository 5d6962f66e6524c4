"""Fitting an adapter's weights for one language."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize, sparse
from scipy.special import expit, logit

from detectors.models.adapter import Weights, digest_of, grams_of, log_odds, signal_features
from detectors.models.outputs import ABUSE, Floats
from detectors.text.characters import HAN
from upstander.core.signals import Signals

_LEAST_TEXTS = 3  # different ones that hold a word, before it gets a weight
_SPARSITY, _GRAM_PENALTY, _SIGNAL_PENALTY = 1.2, 0.05, 3.0
# By its length, what a run of Chinese costs. A new word then gets the weight, and its characters do not.
_RUN_COSTS = {1: 2.0, 2: 1.1, 3: 1.0, 4: 1.05}
# The models' thresholds favour recall, and a team counts errors, which are fewest at even odds.
_TOWARDS_EVEN = 0.5
_CLEARLY = 1.0  # log-odds past the threshold
_MOST_STEPS = 150


@dataclass(frozen=True)
class Case:
    """A prepared text with what the models made of it."""

    text: str
    signals: Signals
    threshold: float
    abusive: bool | None  # None keeps its score as it is, so that nothing is forgotten
    weight: float = 1.0
    explicit: bool = False

    @cached_property
    def grams(self) -> dict[int, str]:
        return grams_of(self.text)


def margins(cases: Sequence[Case], weights: Weights) -> Floats:
    """Log-odds above each case's threshold."""
    signals = [case.signals for case in cases]
    scores = log_odds(signals)[:, ABUSE] + weights.shifts([case.text for case in cases], signals)
    return np.asarray(scores - logit([case.threshold for case in cases]))


def fit(cases: Sequence[Case], start: Weights, caution: float, names: Set[str]) -> Weights:
    """Logistic regression on what the scores get wrong. An L1 penalty leaves most words with no weight.

    `caution` is how much a case with no label counts, against one that people have judged. Nothing that
    holds one of the `names` gets a weight.
    """
    judged = {case.text: case.grams for case in cases if case.abusive is not None}
    counts = Counter(gram for grams in judged.values() for gram in grams)
    spelt = {key: gram for grams in judged.values() for key, gram in grams.items()}
    usable = (g for g, n in counts.items() if n >= _LEAST_TEXTS and not _names_somebody(spelt[g], names))
    columns = {gram: i for i, gram in enumerate(sorted(usable))}
    places = [(i, columns[gram]) for i, case in enumerate(cases) for gram in case.grams if gram in columns]
    size = len(columns)
    costs = _SPARSITY * np.array([_RUN_COSTS[len(spelt[k])] if HAN.match(spelt[k]) else 1.0 for k in columns])
    words = sparse.csr_array(
        (np.ones(len(places)), np.array(places, int).reshape(-1, 2).T), shape=(len(cases), size)
    )
    dense = signal_features([case.signals for case in cases])
    labelled = np.array([case.abusive is not None for case in cases])
    thresholds = logit([case.threshold for case in cases])
    offsets = margins(cases, start) + thresholds * (1 - _TOWARDS_EVEN * labelled)
    targets = np.where(labelled, [bool(case.abusive) for case in cases], expit(offsets))
    copies = Counter(case.text for case in cases)  # or a flood of one text would outweigh all the rest
    importance = np.where(labelled, 1, caution) * [case.weight / copies[case.text] ** 0.5 for case in cases]

    def loss(values: Floats) -> tuple[float, Floats]:
        """Each word's weight is the difference of two that cannot be negative, which makes L1 smooth."""
        own, shared = values[:size] - values[size : 2 * size], values[2 * size :]
        scores = offsets + words @ own + dense @ shared
        errors = importance * (expit(scores) - targets)
        total = importance @ (np.logaddexp(0, scores) - targets * scores)
        total += costs @ (values[:size] + values[size : 2 * size])
        total += (_GRAM_PENALTY * own @ own + _SIGNAL_PENALTY * shared @ shared) / 2
        slope = words.T @ errors + _GRAM_PENALTY * own
        return total, np.concatenate(
            [costs + slope, costs - slope, dense.T @ errors + _SIGNAL_PENALTY * shared]
        )

    lowest = np.concatenate([np.zeros(2 * size), np.full(dense.shape[1], -np.inf)])
    best = optimize.minimize(
        loss,
        np.zeros(len(lowest)),
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(lowest, np.inf),
        options={"maxiter": _MOST_STEPS},
    ).x
    own = (best[:size] - best[size : 2 * size]).round(3)
    learnt = {gram: float(own[i]) for gram, i in columns.items() if own[i]}
    return _with_texts(cases, start.plus(Weights(signals=tuple(best[2 * size :].round(3)), grams=learnt)))


def _names_somebody(gram: str, names: Set[str]) -> bool:
    return not names.isdisjoint(grams_of(gram).values())


def _with_texts(cases: Sequence[Case], weights: Weights) -> Weights:
    """A text that people have judged, and agreed on, is judged their way from then on.

    An abusive one that the models alone miss is listed even if it needs no weight, so that it is never taken
    for a report.
    """
    labels = {(case.text, case.abusive) for case in cases if case.explicit}
    agreed = [case for case in cases if case.explicit and (case.text, not case.abusive) not in labels]
    texts = {
        digest_of(case.text): round((_CLEARLY if case.abusive else -_CLEARLY) - margin, 3)
        for case, margin in zip(agreed, margins(agreed, weights).tolist(), strict=True)
        if (margin >= 0) != case.abusive
    }
    alone = zip(agreed, margins(agreed, Weights()), strict=True)
    texts = {digest_of(case.text): 0.0 for case, margin in alone if case.abusive and margin < 0} | texts
    return weights.plus(Weights(texts=texts))
