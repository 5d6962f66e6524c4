"""Whether a post costs more when there are more. The compact models alone leave any growth in plain view."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import aclosing
from functools import partial

from benchmarks.rig import Rig
from benchmarks.speed.throughput import deploy, drain
from benchmarks.speed.traffic import as_incidents
from detectors.detector import Detector
from detectors.research.corpora import Row
from storage.database import Database
from streams.agents.detect import commit
from upstander.core.post import Post

_FILL = """INSERT INTO posts
    (platform, id, thread_id, parent_id, author_id, text, created_at, deleted, language, threat, words)
    SELECT '{platform}', md5(n::text), md5('t' || n / 500), md5('t' || n / 500), md5('a' || n),
        repeat('字', 18), now(), false, 'zh', false, '{{}}' FROM generate_series(1, {rows}) n"""


def tenfold(rig: Rig, rows: Sequence[Row], posts: int) -> Iterator[tuple[str, float, float]]:
    """What grows, and the processor time a post before and after, in milliseconds over all three parts."""

    def cost(traffic: Sequence[Row], stored: int = 0) -> float:
        deploy(rig, compact_only=True)
        rig.value(_FILL.format(platform=rows[0]["platform"], rows=stored))
        rig.value("VACUUM ANALYZE posts")
        rig.value("CHECKPOINT")
        return sum(drain(rig, traffic).cpu.values())

    few = rows[:posts]
    yield f"Posts, from {posts:,}", cost(few), cost(rows[: 10 * posts])
    length = posts // 20
    yield (
        f"Thread length, from {length:,}",
        cost(as_incidents(few, length)),
        cost(as_incidents(few, 10 * length)),
    )
    yield f"Stored rows, from {10 * posts:,}", cost(few, 10 * posts), cost(few, 100 * posts)


def platform_limit(rig: Rig, rows: Sequence[Row]) -> float:
    """Posts a second through the commit alone, in which the workers take turns for each platform."""
    rig.deploy(f"turns{time.monotonic_ns()}", workers=0)
    scored = list(Detector(rig.settings).score(map(Post.model_validate, rows), "Scoring"))
    size = rig.settings.batch_size

    async def write() -> float:
        async with aclosing(Database(rig.settings.database_address())) as database:
            began = time.perf_counter()
            for start in range(0, len(scored), size):
                await database.run_with_retry(partial(commit, scored=scored[start : start + size], sent={}))
            return len(scored) / (time.perf_counter() - began)

    return asyncio.run(write())
