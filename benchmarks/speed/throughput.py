"""A backlog through the workers, from Kafka to committed rows and published alerts."""

import asyncio
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import asyncpg
import psutil
from aiokafka import AIOKafkaProducer

from benchmarks.rig import Rig, say
from benchmarks.speed.traffic import Message, messages
from detectors.research.corpora import Row
from streams.kafka.cluster import POSTS, Cluster

_OWED = """SELECT (SELECT count(*) FROM episodes e LEFT JOIN incidents i USING (id)
    WHERE coalesce(i.revision, 0) < CASE WHEN i.severity IS NULL THEN e.notable_revision ELSE e.revision END)
    + (SELECT count(*) FROM outbox)"""
_STORED = "SELECT coalesce(sum(posts), 0) FROM volumes"
_SHARES = """SELECT avg((model LIKE '%+%')::int), avg(flagged::int),
    (SELECT count(*) FROM evidence)::float / count(*) FROM posts"""
_POLL_SECONDS = 0.05
_IDLE_SECONDS, _IDLE_PERCENT = 1.0, 10


@dataclass(frozen=True)
class Drained:
    posts: int
    rate: float
    cpu: dict[str, float]  # each part's processor time a post, in milliseconds
    referred: float
    flagged: float
    in_incidents: float
    megabytes: float  # the worker's peak


def deploy(rig: Rig, *, compact_only: bool, workers: int = 1, **others: Any) -> None:
    """An empty database and topics, and workers that have seen no post. A lone one may use every core."""
    threads = None if workers == 1 else 1
    rig.deploy(f"speed{time.monotonic_ns()}", workers, threads=threads, compact_only=compact_only, **others)
    logs = [rig.home.folder("logs") / f"{worker.name}.log" for worker in rig.workers]
    rig.until(lambda: all("The worker is reading" in log.read_text() for log in logs), "the workers")
    for process in (psutil.Process(worker.pid) for worker in rig.workers):
        rig.until(partial(_is_idle, process), "the workers to load their dictionaries")


def _is_idle(process: psutil.Process) -> bool:
    return bool(process.cpu_percent(_IDLE_SECONDS) < _IDLE_PERCENT)


def drain(rig: Rig, rows: Sequence[Row]) -> Drained:
    """Timed from when all the posts appear until nothing is owed, the last pass of roles included."""
    drained = asyncio.run(_drain(rig, messages(rows)))
    say(str(drained))
    return drained


def ceiling(rig: Rig, rows: Sequence[Row], kind: str) -> float:
    rig.deploy(f"ceiling{time.monotonic_ns()}", workers=0)
    asyncio.run(_release(rig, messages(rows)))
    argv = [sys.executable, "-m", "benchmarks.speed.ceiling", kind, str(len(rows))]
    return float(subprocess.run(argv, env=rig.env, stdout=subprocess.PIPE, check=True, timeout=600).stdout)


async def _drain(rig: Rig, batch: list[Message]) -> Drained:
    connection = await asyncpg.connect(rig.settings.database_address().replace("+asyncpg", ""))
    wanted = await connection.fetchval(_STORED) + len(batch)
    await _release(rig, batch)
    began, before = time.perf_counter(), _cpu(rig)
    while await connection.fetchval(_STORED) < wanted or await connection.fetchval(_OWED):
        if not all(w.running() for w in rig.workers) or await connection.fetchval(
            "SELECT count(*) FROM dead_letters"
        ):
            raise SystemExit(f"FAILED: the worker ended, or refused a post. See {rig.home.folder('logs')}")
        await asyncio.sleep(_POLL_SECONDS)
    rate = len(batch) / (time.perf_counter() - began)
    cpu = {part: round(1000 * (spent - before[part]) / len(batch), 3) for part, spent in _cpu(rig).items()}
    shares = map(float, await connection.fetchrow(_SHARES))
    await connection.close()
    return Drained(len(batch), rate, cpu, *shares, _peak_megabytes(rig))  # type: ignore[call-arg]


async def _release(rig: Rig, batch: list[Message]) -> None:
    """In one transaction, so that producing them takes nothing from the worker."""
    cluster = Cluster(rig.settings)
    options = {"transactional_id": cluster.group, "transaction_timeout_ms": 600_000, "linger_ms": 20}
    async with AIOKafkaProducer(**cluster.client_options(), **options) as producer, producer.transaction():
        for key, value in batch:
            await producer.send(cluster.topic(POSTS), value, key)


def _cpu(rig: Rig) -> dict[str, float]:
    def spent(pid: int | None) -> float:
        process, total = psutil.Process(pid), 0.0
        for member in (process, *process.children()):
            with suppress(psutil.NoSuchProcess):
                total += sum(member.cpu_times()[:4])
        return total

    workers = sum(spent(worker.pid) for worker in rig.workers)
    return {"worker": workers, "Postgres": spent(rig.postgres.pid), "Kafka": spent(rig.kafka.pid)}


def _peak_megabytes(rig: Rig) -> float:
    status = Path(f"/proc/{rig.workers[0].pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
