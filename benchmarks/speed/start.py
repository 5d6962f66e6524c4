"""How long `upstander up` takes to be ready, against what it cannot avoid."""

import os
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack

from benchmarks.rig import temporary_home
from upstander.core.home import Home
from upstander.core.settings import Settings
from upstander.local.kafka import LocalKafka
from upstander.local.processes import Child


def start_times() -> dict[str, float]:
    """Each in seconds, in a home that has run before."""
    with temporary_home() as home:
        _up(home)
        kafka = LocalKafka(home, Settings().cache)
        try:
            times = {"Kafka's start": _seconds(kafka.start)}
        finally:
            kafka.stop()
        times["Importing torch"] = _seconds(
            lambda: subprocess.run([sys.executable, "-c", "import torch"], check=True)
        )
        return times | {"`up` to ready": _up(home)}


def _up(home: Home) -> float:
    """Ready means that the worker has its partitions and the console answers."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("UPSTANDER_")}
    env |= {
        "UPSTANDER_HOME": str(home.path),
        "UPSTANDER_CACHE": str(Settings().cache),
        "UPSTANDER_CONFIG": os.devnull,
    }
    up = Child(
        home, "up", [sys.executable, "-P", "-m", "upstander.cli", "up"], env=env, log=True, grace_seconds=90
    )

    def start() -> None:
        up.start()
        up.wait_until(lambda: "The worker is reading" in (home.folder("logs") / "up.log").read_text(), 900)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(f"{home.addresses()['console']}/healthz", timeout=60).close()

    with ExitStack() as stack:
        stack.callback(up.stop)
        return _seconds(start)


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
