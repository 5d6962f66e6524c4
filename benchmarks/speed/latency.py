"""From post to alert, under a steady load."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass

import asyncpg
import numpy as np

from benchmarks.rig import Rig, say
from benchmarks.speed.traffic import messages, threat
from detectors.research.corpora import Row
from streams.kafka.alerts import new_alerts
from streams.kafka.cluster import POSTS, Cluster

_TICK = 0.05
_THREATS_A_SECOND = 4  # ordinary traffic alone opens too few incidents for a percentile
_PATIENCE = 120
# Candidates and quiet incidents send no alert, and one that was quiet at first sent none when it opened.
_OPENED = """SELECT id, sent_at FROM episodes JOIN incidents USING (id)
    WHERE sent_at >= to_timestamp($1) AND merged_into IS NULL AND announced_severity IS NOT NULL
    AND NOT kinds && ARRAY['quarrel', 'outrage']"""
_OWED = """SELECT count(*) FROM episodes e LEFT JOIN incidents i USING (id)
    WHERE i.severity IS NULL AND coalesce(i.revision, 0) < e.notable_revision"""


@dataclass(frozen=True)
class Delays:
    rate: float
    alerts: int
    median: float
    p99: float


def under_load(rig: Rig, rows: Sequence[Row], rate: float) -> Delays:
    """For every incident that opens: from sending the post that opens it until a consumer has its alert."""
    seconds = asyncio.run(_run(rig, rows, rate))
    delays = Delays(rate, len(seconds), *map(float, np.quantile(seconds, [0.5, 0.99])))
    say(str(delays))
    return delays


async def _run(rig: Rig, rows: Sequence[Row], rate: float) -> list[float]:
    cluster, gap, heard = Cluster(rig.settings), max(1, round(rate / _THREATS_A_SECOND)), {}
    mixed = [row if i % gap else threat(f"threat-{row['id']}") for i, row in enumerate(rows)]
    batch, wanted = messages(mixed), await asyncio.to_thread(rig.stored) + len(mixed)
    connection = await asyncpg.connect(rig.settings.database_address().replace("+asyncpg", ""))
    async with new_alerts(cluster) as alerts, cluster.producer() as producer:

        async def listen() -> None:
            async for alert in alerts:
                if alert.type == "incident.opened":
                    heard[alert.incident_id] = time.time()

        listening, began, sent = asyncio.create_task(listen()), time.time(), 0
        while sent < len(batch):
            await asyncio.sleep(_TICK)
            for key, value in batch[sent : (sent := int((time.time() - began) * rate))]:
                await producer.send(cluster.topic(POSTS), value, key)

        async with asyncio.timeout(_PATIENCE):
            while True:
                await asyncio.sleep(0.5)
                stored = await connection.fetchval("SELECT sum(posts) FROM volumes")
                owed = await connection.fetchval(_OWED)
                opened = await connection.fetch(_OPENED, began)
                if stored >= wanted and not owed and all(name in heard for name, _ in opened):
                    break
        listening.cancel()
    await connection.close()
    return [heard[name] - sent_at.timestamp() for name, sent_at in opened]
