"""Histograms that all workers add to."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.tables import measurements


@dataclass(frozen=True)
class Histogram:
    name: str
    meaning: str
    bounds: tuple[float, ...]


BATCH_SIZE = Histogram(
    "batch_size", "Messages in each batch of the detect agent", (1, 4, 16, 64, 128, 256, math.inf)
)
ALERT_SECONDS = Histogram(
    "post_to_alert_seconds",
    "From Kafka's timestamp on the post that opened an incident to its alert on the topic",
    (0.5, 1, 2, 5, 10, 30, 60, 300, 1800, math.inf),
)
_NEW = insert(measurements)
_OBSERVE = _NEW.on_conflict_do_update(
    index_elements=measurements.primary_key,
    set_={name: measurements.c[name] + _NEW.excluded[name] for name in ("observations", "total")},
)


async def observe(connection: AsyncConnection, histogram: Histogram, values: Iterable[float]) -> None:
    """Call it last in a transaction: other workers wait for its rows."""
    buckets = defaultdict(list)
    for value in values:
        buckets[histogram.bounds[bisect_left(histogram.bounds, value)]].append(max(value, 0))
    if rows := [
        {"name": histogram.name, "bound": bound, "observations": len(seen), "total": sum(seen)}
        for bound, seen in sorted(buckets.items())
    ]:
        await connection.execute(_OBSERVE, rows)


async def read(connection: AsyncConnection, histogram: Histogram) -> tuple[list[int], float]:
    """How many values were within each bound, and the sum of them all."""
    rows = (await connection.execute(select(measurements).where(measurements.c.name == histogram.name))).all()
    counts = {row.bound: row.observations for row in rows}
    return list(accumulate(counts.get(bound, 0) for bound in histogram.bounds)), sum(
        row.total for row in rows
    )
