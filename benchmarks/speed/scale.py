"""Whether a post costs more when there are more. The compact models alone leave any growth in plain view."""

import statistics
from collections.abc import Iterator, Sequence

from benchmarks.rig import Rig
from benchmarks.speed.throughput import deploy, drain
from benchmarks.speed.traffic import in_threads, threat
from detectors.research.corpora import Row

_LONGEST, _SMALL_INCIDENTS, _SMALL = 100_000, 1000, 5  # posts, incidents, and the posts in each
_FILL = """INSERT INTO posts
    (platform, id, thread_id, parent_id, author_id, text, created_at, deleted, language, threat, words)
    SELECT '{platform}', md5(n::text), md5('t' || n / 500), md5('t' || n / 500), md5('a' || n),
        repeat('字', 18), now(), false, 'zh', false, '{{}}' FROM generate_series(1, {rows}) n"""


def tenfold(rig: Rig, rows: Sequence[Row], posts: int) -> Iterator[tuple[str, float, float]]:
    """What grows, and the processor time a post before and after, in milliseconds over all three parts."""

    def cost(traffic: Sequence[Row], stored: int = 0) -> float:
        deploy(rig, compact_only=True)
        rig.value(_FILL.format(platform="default", rows=stored))
        rig.value("VACUUM ANALYZE posts")
        rig.value("CHECKPOINT")
        return sum(drain(rig, traffic).cpu.values())

    few = in_threads(rows[:posts], 100, incidents=10)
    yield f"Posts, from {posts:,}", cost(few), cost(in_threads(rows[: 10 * posts], 100, incidents=10))
    length = posts // 20
    yield (
        f"Thread length, from {length:,}",
        cost(in_threads(few, length)),
        cost(in_threads(few, 10 * length)),
    )
    yield f"Stored rows, from {10 * posts:,}", cost(few, 10 * posts), cost(few, 100 * posts)


def long_incident(rig: Rig, rows: Sequence[Row]) -> float:
    """Seconds from one more attack in an incident of 100,000 posts until its roles are stored."""
    deploy(rig, compact_only=True)
    drain(rig, in_threads(rows[:_LONGEST], _LONGEST))
    rig.value("VACUUM ANALYZE")
    place = {"thread_id": "thread-0", "parent_id": "thread-0", "target_id": None}
    return statistics.median(1 / drain(rig, [threat(f"late-{n}") | place]).rate for n in range(7))


def small_incident(rig: Rig) -> dict[str, float]:
    """Each part's processor time in milliseconds, beyond that of the same threads without their threat."""
    deploy(rig, compact_only=True)
    rows = [{"text": "什么时候开始", "author_id": f"u{n}"} for n in range(_SMALL * _SMALL_INCIDENTS)]
    drain(rig, in_threads(rows[:500], _SMALL, name="warm"))
    calm, hostile = (drain(rig, in_threads(rows, _SMALL, incidents=n, name=f"t{n}")).cpu for n in (0, 1))
    return {part: _SMALL * (hostile[part] - calm[part]) for part in calm}


def side_by_side(rig: Rig, rows: Sequence[Row], workers: int) -> float:
    """Posts a second on one platform, where scoring takes time but no processor."""
    deploy(rig, compact_only=True, workers=workers, program="benchmarks.speed.waiting", partitions=24)
    drain(rig, in_threads(rows[: 100 * workers], 4, incidents=0, name="warm"))  # until all have partitions
    return drain(rig, in_threads(rows[: 4000 * workers], 10, incidents=20)).rate
