"""Counting posts by the hour, so that charts need not read them."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, func, literal, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.tables import volumes
from upstander.core.post import ScoredPost

HOURLY_LIFE = timedelta(days=370)  # longer than the overview looks back
_COUNTED = ("posts", "scored", "flagged")
_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)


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


async def roll_up(connection: AsyncConnection, age: timedelta) -> bool:
    """Add old hours to one row for each platform, so that the lifetime totals stay."""
    old = (
        delete(volumes)
        .where(volumes.c.hour > _LONG_AGO, volumes.c.hour < func.now() - age)
        .returning(volumes)
        .cte()
    )
    sums = select(literal(_LONG_AGO), old.c.platform, *(func.sum(old.c[name]) for name in _COUNTED))
    statement = insert(volumes).from_select(["hour", "platform", *_COUNTED], sums.group_by(old.c.platform))
    added = {name: volumes.c[name] + statement.excluded[name] for name in _COUNTED}
    await connection.execute(
        statement.on_conflict_do_update(index_elements=volumes.primary_key, set_=added).add_cte(old)
    )
    return False


def _counts(posts: Collection[ScoredPost]) -> dict[str, int]:
    return {
        "posts": len(posts),
        "scored": sum(post.score is not None for post in posts),
        "flagged": sum(bool(post.flagged) for post in posts),
    }
