"""Counting posts by the hour, so that charts need not read them."""

from collections.abc import Collection

from sqlalchemy import func
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.tables import volumes
from upstander.core.post import ScoredPost


async def add(
    connection: AsyncConnection, platform: str, before: Collection[ScoredPost], after: Collection[ScoredPost]
) -> None:
    """Count what filing a batch has changed."""
    old, new = _counts(before), _counts(after)
    if old != new:
        added = {name: new[name] - old[name] for name in new}
        hour = func.date_trunc("hour", func.now(), "UTC")
        await connection.execute(
            insert(volumes)
            .values(hour=hour, platform=platform, **added)
            .on_conflict_do_update(
                index_elements=volumes.primary_key, set_={n: volumes.c[n] + added[n] for n in added}
            )
        )


def _counts(posts: Collection[ScoredPost]) -> dict[str, int]:
    return {
        "posts": len(posts),
        "scored": sum(post.score is not None for post in posts),
        "flagged": sum(bool(post.flagged) for post in posts),
    }
