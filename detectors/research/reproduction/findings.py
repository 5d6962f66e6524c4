"""A reproduced table: its Markdown, and the marks on its chart."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure


@dataclass
class Findings:
    measure: str
    sections: list[str] = field(default_factory=list)
    marks: dict[str, dict[str, Sequence[float]]] = field(
        default_factory=dict
    )  # by series and row, each repeat's
    ran: bool = True

    def mark(self, series: str, row: str, values: Sequence[float]) -> None:
        self.marks.setdefault(series, {})[row] = values

    def draw(self, title: str, path: Path) -> None:
        """As dots, since the differences are too small to see on bars that start at zero."""
        rows = list(dict.fromkeys(row for series in self.marks.values() for row in series))
        figure = Figure(figsize=(8, 1.6 + 0.28 * len(rows)), layout="constrained")
        axes = figure.subplots()
        for (name, series), marker in zip(self.marks.items(), "Dos^v", strict=False):
            means, spreads = np.transpose([(np.mean(values), _spread(values)) for values in series.values()])
            axes.errorbar(means, [rows.index(row) for row in series], xerr=spreads, fmt=marker, label=name)
        axes.set(title=title, xlabel=self.measure, ylim=(len(rows) - 0.5, -0.5))
        axes.set_yticks(range(len(rows)), rows)
        axes.grid(color="0.9")
        figure.legend(loc="outside lower center", ncols=3)
        figure.savefig(path, dpi=90)


def summary(values: Sequence[float], digits: int = 4) -> str:
    """The mean of the repeats and, if there are several, their standard deviation."""
    return f"{np.mean(values):.{digits}f}" + (f" ± {_spread(values):.{digits}f}" if len(values) > 1 else "")


def _spread(values: Sequence[float]) -> float:
    return float(np.std(values, ddof=1)) if len(values) > 1 else 0.0
