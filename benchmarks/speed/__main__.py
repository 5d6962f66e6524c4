"""Every figure of docs/performance.md's first part, as Markdown."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer

from benchmarks.rig import Rig, temporary_home
from benchmarks.speed import interfaces, rivals, scale
from benchmarks.speed.accuracy import accuracy
from benchmarks.speed.latency import Delays, under_load
from benchmarks.speed.plot import plot
from benchmarks.speed.start import start_times
from benchmarks.speed.throughput import Drained, ceiling, deploy, drain
from benchmarks.speed.traffic import BULK, ENGLISH, ORDINARY, WORST, corpus
from detectors.learning.figures import table
from detectors.research.corpora import Row

Part = StrEnum("Part", ["throughput", "latency", "scale", "workers", "interfaces", "accuracy", "start"])
_MODES = {"Both stages": False, "Compact only": True}
_LOADS = {0.25: 10, 0.5: 30, 0.75: 10, 0.9: 10}  # shares of full load, and for how many seconds


@dataclass(eq=False)
class Run:
    rig: Rig
    data: Path
    posts: int

    def rows(self, name: str) -> list[Row]:
        return corpus(self.data, name)[: self.posts]

    @cache  # noqa: B019
    def drained(self, mode: str, name: str) -> Drained:
        deploy(self.rig, compact_only=_MODES[mode])
        return drain(self.rig, self.rows(name))

    def throughput(self) -> None:
        ordinary = self.rows(ORDINARY)
        # A shared machine's speed drifts, so the yardstick is taken on both sides of what it measures.
        before = rivals.paper(ordinary)
        runs = {f"{mode}, {ORDINARY}": self.drained(mode, ORDINARY) for mode in _MODES}
        self.rig.stop_workers()
        paper = fmean([before, rivals.paper(ordinary)])
        runs |= {f"{mode}, {name}": self.drained(mode, name) for name in (WORST, ENGLISH) for mode in _MODES}
        self.rig.stop_workers()
        rates = {"Paper's network": paper}
        peers = {ORDINARY: rivals.BERT, ENGLISH: rivals.DETOXIFY}
        rates |= {f"{model}, {name}": rivals.peer(model, self.rows(name)) for name, model in peers.items()}
        rates |= {f"Empty agent, {kind}": ceiling(self.rig, ordinary, kind) for kind in ("stock", "ours")}
        rates |= {name: run.rate for name, run in runs.items()}
        _show(
            ["", "Posts/s", "× paper"],
            [(name, f"{r:,.1f}", f"{r / paper:,.1f}") for name, r in rates.items()],
        )
        _show(
            [
                "",
                "Referred",
                "Flagged",
                "In incidents",
                "Worker, ms",
                "Postgres, ms",
                "Kafka, ms",
                "Worker, MB",
            ],
            [
                (name, run.referred, run.flagged, run.in_incidents, *run.cpu.values(), round(run.megabytes))
                for name, run in runs.items()
            ],
        )

    def latency(self, chart: Path) -> None:
        curves: dict[str, list[Delays]] = {}
        for mode, compact_only in _MODES.items():
            full, unsent = self.drained(mode, ORDINARY).rate, corpus(self.data, BULK)
            deploy(self.rig, compact_only=compact_only)
            for share, seconds in _LOADS.items():
                count = round(full * share * seconds)
                curves.setdefault(mode, []).append(under_load(self.rig, unsent[:count], full * share))
                unsent = unsent[count:]
        _show(
            ["", "Load", "Posts/s", "Alerts", "Median, s", "99th percentile, s"],
            [
                (mode, f"{share:.0%}", round(d.rate), d.alerts, d.median, d.p99)
                for mode, points in curves.items()
                for share, d in zip(_LOADS, points, strict=True)
            ],
        )
        plot(curves, chart)

    def scale(self) -> None:
        costs = scale.tenfold(self.rig, rows := corpus(self.data, BULK), self.posts // 6)
        _show(["Tenfold", "Before, ms", "After, ms", "Ratio"], [(name, a, b, b / a) for name, a, b in costs])
        _show(["A small incident", "ms"], [*scale.small_incident(self.rig).items()])
        print(f"One more post in an incident of 100,000: {scale.long_incident(self.rig, rows):.2f} s\n")

    def workers(self) -> None:
        rates = {n: scale.side_by_side(self.rig, corpus(self.data, BULK), n) for n in (1, 8)}
        _show(
            ["Workers", "Posts/s", "Ratio"], [(n, round(rate), rate / rates[1]) for n, rate in rates.items()]
        )

    def interfaces(self) -> None:
        rows = self.rows(ORDINARY)
        header = ["", f"{interfaces.SMALL} posts, s", f"{len(rows):,} posts, s"]
        _show(header, interfaces.times(self.rig, rows))


def main(
    data: Annotated[Path, typer.Option(help="The corpora, in zh/ and en/.")] = Path("data"),
    posts: Annotated[int, typer.Option(min=300, help="How many of each corpus's first posts.")] = 30_000,
    only: Annotated[list[Part] | None, typer.Option(help="Run just this part; repeatable.")] = None,
    chart: Path = Path("latency.png"),
) -> None:
    if not (data / ORDINARY).is_file():
        raise SystemExit(f"There is no {data / ORDINARY}. Pass --data; docs/training.md describes it.")
    parts = only or list(Part)
    with temporary_home() as home, Rig(home) as rig:
        run = Run(rig, data, posts)
        if "throughput" in parts:
            run.throughput()
        if "latency" in parts:
            run.latency(chart)
        if "scale" in parts:
            run.scale()
        if "workers" in parts:
            run.workers()
        if "interfaces" in parts:
            run.interfaces()
    if "start" in parts:
        _show(["", "Seconds"], list(start_times().items()))
    if "accuracy" in parts:
        _show(
            [
                "",
                "Plain fp32",
                "Default",
                "All sent on",
                "Flags unlike fp32's",
                "Most that a batch moves a score",
            ],
            [
                (name, *(f"{v:.4f}" for v in vars(accuracy(run.rows(name))).values()))
                for name in (f"threads/{WORST}", f"threads/{ENGLISH}")
            ],
        )


def _show(header: list[str], rows: list[tuple[object, ...]]) -> None:
    print(table(header, rows), end="\n\n", flush=True)


if __name__ == "__main__":
    typer.run(main)
