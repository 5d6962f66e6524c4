"""Figures with bootstrap intervals, and the tables that show them."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Metric = Callable[[Array, Array], float]
RESAMPLES = 1000


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    low: float
    high: float
    size: int
    at_least: float | None = None
    at_most: float | None = None

    def row(self) -> list[object]:
        if not self.size:
            return [self.name, "nothing to measure", "", 0, "", ""]
        target, met = "", ""
        if self.at_least is not None:
            target, met = f"≥ {self.at_least:.3g}", "yes" if self.value >= self.at_least else "**no**"
        if self.at_most is not None:
            target, met = f"≤ {self.at_most:.3g}", "yes" if self.value <= self.at_most else "**no**"
        return [self.name, self.value, f"{self.low:.3f} to {self.high:.3f}", self.size, target, met]


def measure(
    name: str,
    metric: Metric,
    truth: Sequence[object],
    given: Sequence[object],
    groups: Sequence[Hashable] | None = None,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
) -> Figure:
    """With a 95% interval. Items in one group, such as a thread, are resampled together.

    With no items, the value and its interval are NaN.
    """
    if not len(truth):
        return Figure(name, np.nan, np.nan, np.nan, 0, at_least, at_most)
    expected, actual = np.array(truth), np.array(given)
    members: dict[Hashable, list[int]] = {}
    for index, group in enumerate(groups or range(len(truth))):
        members.setdefault(group, []).append(index)
    clusters = [np.array(indices) for indices in members.values()]
    random = np.random.default_rng(0)
    samples = []
    for _ in range(RESAMPLES):
        drawn = np.concatenate([clusters[i] for i in random.integers(len(clusters), size=len(clusters))])
        samples.append(metric(expected[drawn], actual[drawn]))
    low, high = np.quantile(samples, [0.025, 0.975])
    return Figure(name, metric(expected, actual), float(low), float(high), len(truth), at_least, at_most)


def f1_of(*classes: object) -> Metric:
    """The mean F1 of these classes."""

    def f1(truth: Array, given: Array) -> float:
        hits = [
            2 * ((truth == c) & (given == c)).sum() / max(1, (truth == c).sum() + (given == c).sum())
            for c in classes
        ]
        return float(np.mean(hits))

    return f1


def agreement(truth: Array, given: Array) -> float:
    return float((truth == given).mean())


def disagreement(truth: Array, given: Array) -> float:
    return 1 - agreement(truth, given)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [[f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *cells])
