"""Digests of the posts that have been deleted, so that a replay counts none of them again.

The table has a partition for each week, which is dropped whole.
"""

import hashlib
from collections.abc import Collection, Container, Sequence
from datetime import date, timedelta
from typing import Any

from sqlalchemy import BigInteger, any_, func, literal, select, text
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.bulk import as_rows, inserter
from storage.database import among, lock
from storage.tables import seen, user_reports
from upstander.core.post import ScoredPost
from upstander.core.versions import gravity

PREFIX = "seen_"
REMEMBERED = ("platform", "id", "threat", "hostility", "flagged", "distress")
_WEEK = timedelta(weeks=1)
_PARTITIONS = text("SELECT inhrelid::regclass::text FROM pg_inherits WHERE inhparent = 'seen'::regclass")
# Changing the partitions waits for every reader, and readers then wait behind it.
_IMPATIENT = text("SET LOCAL lock_timeout = '2s'")


async def add(connection: AsyncConnection, deleted: Collection[Any]) -> None:
    """Each is a post, or a row with the columns in REMEMBERED."""
    week = await _this_week(connection)
    rows = ({"week": week, "digest": _digest(post), "gravity": gravity(post)} for post in deleted)
    await connection.execute(inserter(seen, seen.c.keys()), as_rows(rows))


async def without_replays(
    connection: AsyncConnection, platform: str, batch: Sequence[ScoredPost], stored: Container[str]
) -> tuple[list[ScoredPost], set[str]]:
    """The batch without the deleted posts that it brings again, and the ids of those that stay in it.

    One stays if it is graver than it was, or if a user's report is waiting for it.
    """
    digests = {post.id: _digest(post) for post in batch if post.id not in stored}
    wanted = seen.c.digest == any_(literal([*digests.values()], ARRAY(BigInteger)))
    gravest = select(seen.c.digest, func.max(seen.c.gravity)).where(wanted).group_by(seen.c.digest)
    known = dict((await connection.execute(gravest)).all())
    if not (again := {name: known[digest] for name, digest in digests.items() if digest in known}):
        return list(batch), set()
    waiting = select(user_reports.c.post_id).where(user_reports.c.platform == platform, ~user_reports.c.filed)
    back = set(await connection.scalars(waiting.where(among(user_reports.c.post_id, again))))
    back |= {post.id for post in batch if post.id in again and gravity(post) > again[post.id]}
    return [post for post in batch if post.id not in again or post.id in back], back


async def rotate(connection: AsyncConnection, age: timedelta) -> bool:
    """Make the partitions for this week and the next, and drop those that ended `age` ago."""
    await lock(connection, "seen")
    await connection.execute(_IMPATIENT)
    today, week = await _today(connection), await _this_week(connection)
    present = {
        date.fromisoformat(name.rpartition(PREFIX)[2]) for name in await connection.scalars(_PARTITIONS)
    }
    for start in {week, week + _WEEK} - present:
        bounds = f"FROM ('{start}') TO ('{start + _WEEK}')"
        await connection.execute(
            text(f"CREATE TABLE {PREFIX}{start:%Y%m%d} PARTITION OF seen FOR VALUES {bounds}")
        )
    for start in (start for start in present if today - (start + _WEEK) >= age):
        await connection.execute(text(f"DROP TABLE {PREFIX}{start:%Y%m%d}"))
    return False


async def _today(connection: AsyncConnection) -> date:
    today: date = (await connection.execute(select(func.now()))).scalar_one().date()
    return today


async def _this_week(connection: AsyncConnection) -> date:
    today = await _today(connection)
    return today - timedelta(days=today.weekday())


def _digest(post: ScoredPost) -> int:
    return int.from_bytes(
        hashlib.blake2b(f"{post.platform}\0{post.id}".encode(), digest_size=8).digest(), signed=True
    )
