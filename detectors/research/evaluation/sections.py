"""What each part of the evaluation adds to its results."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sklearn.metrics import precision_recall_fscore_support

from detectors.learning.figures import Array, Figure, table


@dataclass
class Section:
    figures: list[Figure] = field(default_factory=list)
    tables: dict[str, str] = field(default_factory=dict)
    curves: dict[str, tuple[Array, Array]] = field(default_factory=dict)  # labels and scores, to plot


def per_class(truth: Sequence[object], given: Sequence[object], names: dict[Any, str]) -> str:
    columns = precision_recall_fscore_support(truth, given, labels=list(names), zero_division=0)
    rows = [(name, *scores, int(size)) for name, *scores, size in zip(names.values(), *columns, strict=True)]
    return table(["Class", "Precision", "Recall", "F1", "Size"], rows)
