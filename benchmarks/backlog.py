"""A worker's memory while it drains a backlog."""

import asyncio
import time
from itertools import islice

import psutil
import typer

from benchmarks.feed import invent, produce
from benchmarks.rig import Rig, say, temporary_home
from streams.kafka.cluster import Cluster

_FLAT = 1.1


def main(posts: int = 1_000_000) -> None:
    with temporary_home() as home, Rig(home) as rig:
        rig.deploy("backlog", workers=1)
        rows = invent(posts, 0, 0.01)
        while share := list(islice(rows, 50_000)):
            asyncio.run(produce(Cluster(rig.settings), share, "plain"))
        say(f"Kafka holds {posts:,} posts")
        rig.until(rig.stored, "the first batch")
        worker, sizes = psutil.Process(rig.workers[0].pid), []
        print(f"{'posts':>10}{'MB':>8}{'posts/s':>10}")
        for tenth in range(1, 11):
            began, before = time.monotonic(), rig.stored()
            rig.until(lambda tenth=tenth: rig.stored() >= posts * tenth // 10, "the next tenth", pause=2)  # type: ignore[misc]
            sizes.append(worker.memory_info().rss / 1e6)  # fails if the worker has been restarted
            speed = (rig.stored() - before) / (time.monotonic() - began)
            print(f"{rig.stored():>10,}{sizes[-1]:>8.0f}{speed:>10.0f}", flush=True)
        print(f"Most memory, against that after the first tenth: {max(sizes) / sizes[0]:.3f}")
        if max(sizes) / sizes[0] > _FLAT:
            raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
