"""The most memory that `upstander ingest` takes for a large file in each streaming format."""

import csv
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random

import psutil
import typer

from benchmarks.rig import Rig, temporary_home

_SENTENCE = "今天的晚霞真好看, and what time does it start? "
_MOST_MB = 300


def main(megabytes: int = 1000, formats: str = "csv,json") -> None:
    with temporary_home() as home, Rig(home) as rig:
        rig.deploy("ingest", workers=0)
        env = os.environ | {"UPSTANDER_KAFKA": rig.kafka.address, "UPSTANDER_TOPIC_PREFIX": "ingest"}
        for kind in formats.split(","):
            _write(path := home.path / f"posts.{kind}", megabytes * 10**6)
            began, peak = time.monotonic(), 0.0
            with subprocess.Popen([sys.executable, "-m", "upstander.cli", "ingest", path], env=env) as ingest:
                while ingest.poll() is None:
                    peak = max(peak, psutil.Process(ingest.pid).memory_info().rss / 1e6)
                    time.sleep(0.1)
            megabytes_read, seconds = path.stat().st_size / 1e6, time.monotonic() - began
            print(
                f"{kind}: {megabytes_read:,.0f} MB in {seconds:.0f} s, with at most {peak:.0f} MB of memory"
            )
            path.unlink()
            if ingest.returncode or peak > _MOST_MB:
                raise typer.Exit(1)


def _write(path: Path, size: int) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, ["id", "thread_id", "text", "created_at"])
            writer.writeheader()
            writer.writerows(_rows(size))
        else:
            start, between, end = ("[", ",", "]") if path.suffix == ".json" else ("", "\n", "\n")
            file.writelines(
                (between if n else start) + json.dumps(row, ensure_ascii=False)
                for n, row in enumerate(_rows(size))
            )
            file.write(end)


def _rows(size: int) -> Iterator[dict[str, str]]:
    """From one sentence to a hundred."""
    random, n = Random(0), 5_100_000_000_000_000
    while size > 0:
        text, n = _SENTENCE * random.randint(1, 100), n + 1
        size -= len(text.encode())
        yield {"id": str(n), "thread_id": str(n // 50), "text": text, "created_at": "2024-03-05 20:14:07"}


if __name__ == "__main__":
    typer.run(main)
