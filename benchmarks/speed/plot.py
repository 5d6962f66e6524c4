"""Throughput against latency."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.speed.latency import Delays


def plot(curves: Mapping[str, Sequence[Delays]], path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, points in curves.items():
        rates = [point.rate for point in points]
        [line] = axes.plot(rates, [point.p99 for point in points], "o-", label=f"{name}, 99th percentile")
        axes.plot(
            rates, [point.median for point in points], "o--", color=line.get_color(), label=f"{name}, median"
        )
    axes.axhline(2, color="grey", linestyle=":", label="Target at half load")
    axes.set(xlabel="Posts a second", ylabel="Seconds from post to alert", xlim=0, ylim=0)
    axes.legend()
    figure.savefig(path, dpi=100)
