"""How long each way in and out takes, on a small input and on a large one, with default settings."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import httpx

from benchmarks.rig import Rig
from benchmarks.speed.throughput import deploy, drain
from benchmarks.speed.traffic import messages
from detectors.research.corpora import Row

SMALL = 10  # posts
_SENT_AT_ONCE, _SCORED_AT_ONCE = 1000, 100
_COLD = "from upstander import Detector; Detector().score_texts(['今天天气真好'])"


def times(rig: Rig, rows: Sequence[Row]) -> list[tuple[object, ...]]:
    """Each interface, with its seconds on the first few rows and on all of them."""
    small, large = (dict(_measure(rig, some)) for some in (rows[:SMALL], rows))
    cold = _seconds(partial(subprocess.run, [sys.executable, "-c", _COLD], check=True))
    return [*((name, small[name], large[name]) for name in small), ("Python, one text, from cold", cold, "")]


def _measure(rig: Rig, rows: Sequence[Row]) -> Iterator[tuple[str, float]]:
    def command(*words: str) -> float:
        argv = [sys.executable, "-P", "-m", "upstander.cli", *words]
        return _seconds(partial(subprocess.run, argv, env=rig.env, check=True, capture_output=True))

    def request(send: Callable[[], httpx.Response]) -> float:
        return _seconds(lambda: send().raise_for_status())

    deploy(rig, compact_only=False)
    drain(rig, rows)
    rig.stop_workers()
    lines, file = [value for _, value in messages(rows)], rig.home.path / "posts.jsonl"
    file.write_bytes(b"\n".join(lines))
    for name in ("score", "scan", "ingest"):
        yield f"`{name}`", command(name, str(file))
    posts = [*map(json.loads, lines)]
    with rig.console() as (client, _):
        client.post("/v1/score", json={"texts": ["你好"]}).raise_for_status()
        client.post("/v1/posts", json=posts[:1]).raise_for_status()
        sends = (partial(client.post, "/v1/posts", json=some) for some in _pieces(posts, _SENT_AT_ONCE))
        yield "`/v1/posts`", sum(map(request, sends))
        texts = _pieces([post["text"] for post in posts], _SCORED_AT_ONCE)
        yield "`/v1/score`", sum(request(partial(client.post, "/v1/score", json={"texts": t})) for t in texts)
        for name in ("incidents.csv", "incidents.json"):
            yield f"`{name}`", request(partial(client.get, f"/v1/exports/{name}"))
    yield "`status`", command("status")
    yield "`erase`", command("erase", rows[1]["author_id"])


def _pieces(items: list[object], size: int) -> list[list[object]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
