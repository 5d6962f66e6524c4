"""How long one short text takes to score over HTTP, and how much scoring slows the console's pages."""

import asyncio
import os
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count, islice
from random import Random
from threading import Event

import httpx
import psutil
import typer

from benchmarks.history import fill
from benchmarks.rig import Rig, say, temporary_home
from detectors import examples

_SHORT = 140  # characters
_ROUNDS = 10
_serial = count()
Call = Callable[[], httpx.Response]


def main(requests: int = 300, compact_only: bool = False) -> None:
    with temporary_home() as home, Rig(home) as rig:
        rig.deploy("scoring", workers=0, threads=None, compact_only=compact_only)
        asyncio.run(fill(rig.postgres.url.replace("/upstander?", "/scoring?"), 20_000, 500))
        with rig.console() as (client, console):
            measure(client, psutil.Process(console.pid), requests)


def measure(client: httpx.Client, console: psutil.Process, requests: int) -> None:
    def analyze(text: str) -> httpx.Response:
        body = {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}}
        return client.post("/v1alpha1/comments:analyze", json=body | {"dropUnsupportedAttributes": True})

    def batch(texts: Iterator[str]) -> httpx.Response:
        return client.post("/v1/score", json={"texts": list(islice(texts, 100))})

    def page() -> httpx.Response:
        return client.get("/incidents", params={"status": "open"})

    say("Loading the models")
    batch(_texts("zh", "en")).raise_for_status()
    page().raise_for_status()
    say(f"Measuring, at a load of {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")

    print(
        "| One short text | Median, ms | 95th percentile, ms | CPU in the console, ms | CPU in scoring, ms |"
    )
    print("|---|---|---|---|---|")
    for name, texts in {
        "English, harmless": _texts("en", abusive=False),
        "English, abusive": _texts("en", abusive=True),
        "Chinese, harmless": _texts("zh", abusive=False),
        "Chinese, abusive": _texts("zh", abusive=True),
    }.items():
        before = _cpu_seconds(console)
        row = _row(name, _times(lambda texts=texts: analyze(next(texts)), requests))
        spent = (now - then for now, then in zip(_cpu_seconds(console), before, strict=True))
        print(row, *(f"{1000 * seconds / requests:.1f} |" for seconds in spent))

    mixed = _texts("zh", "en")
    loads: dict[str, Call | None] = {
        "Nothing is scored": None,
        "Short texts, back to back": lambda: analyze(next(mixed)),
        "Batches of 100, back to back": lambda: batch(mixed),
    }
    times: dict[str, list[float]] = {name: [] for name in loads}
    for _ in range(_ROUNDS):  # in turns, so that other work on the machine falls on each alike
        for name, load in loads.items():
            with _repeating(load):
                times[name] += _times(page, max(2, requests // _ROUNDS))
    print("\n| The queue page, while | Median, ms | 95th percentile, ms | Against idle |\n|---|---|---|---|")
    idle = statistics.median(times["Nothing is scored"])
    for name, some in times.items():
        print(f"{_row(name, some)} {statistics.median(some) / idle:.2f} × |")
    say(f"Done, at a load of {os.getloadavg()[0]:.1f}")


def _texts(*languages: str, abusive: bool | None = None) -> Iterator[str]:
    """Bundled examples without end. Each is numbered, so that no answer comes from the cache."""
    rows = [row for language in languages for row in examples.written(language, "dev")]
    texts = [row["text"] for row in rows if len(row["text"]) <= _SHORT and abusive in (None, row["label"])]
    pick = Random(1).choice
    return (f"{pick(texts)} {number}" for number in _serial)


def _times(call: Call, requests: int) -> list[float]:
    times = []
    for _ in range(requests):
        began = time.perf_counter()
        call().raise_for_status()
        times.append(1000 * (time.perf_counter() - began))
    return times


@contextmanager
def _repeating(call: Call | None) -> Iterator[None]:
    stop = Event()

    def repeat() -> None:
        while call and not stop.is_set():
            call().raise_for_status()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(repeat)
        try:
            yield
        finally:
            stop.set()
            running.result()


def _cpu_seconds(console: psutil.Process) -> tuple[float, float]:
    """The console's own, and its children's. Other work on the machine hardly changes these."""
    own, *children = (sum(each.cpu_times()[:2]) for each in (console, *console.children()))
    return own, sum(children)


def _row(name: str, times: list[float]) -> str:
    return f"| {name} | {statistics.median(times):.1f} | {statistics.quantiles(times, n=20)[-1]:.1f} |"


if __name__ == "__main__":
    typer.run(main)
