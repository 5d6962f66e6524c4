"""Noting work before it begins, so that whatever kills or stalls a worker is known after the restart."""

from collections.abc import Mapping
from datetime import timedelta

from sqlalchemy import delete, exists, func, or_, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.tables import attempts

Spans = Mapping[str, tuple[int, int]]  # for each subject, the first and last of its offsets
MOST_ALONE = 2
LIFE = timedelta(days=1)


async def begin(connection: AsyncConnection, spans: Spans) -> bool:
    """Says whether some of this work was begun before, and never finished."""
    overlaps = (
        (attempts.c.subject == subject) & (attempts.c.first <= last) & (attempts.c.last >= first)
        for subject, (first, last) in spans.items()
    )
    # It need only outlast the worker, so Postgres need not wait for its disk.
    found = select(exists().where(or_(*overlaps)), func.set_config("synchronous_commit", "off", True))
    unfinished = bool(await connection.scalar(found))
    rows = [{"subject": subject, "first": first, "last": last} for subject, (first, last) in spans.items()]
    await connection.execute(insert(attempts).on_conflict_do_nothing(), rows)
    return unfinished


async def begin_alone(connection: AsyncConnection, subject: str, offset: int = 0) -> int:
    """Returns how often it was tried alone before."""
    statement = insert(attempts).values(subject=subject, first=offset, last=offset, alone=1)
    counted = statement.on_conflict_do_update(
        index_elements=attempts.primary_key, set_={"alone": attempts.c.alone + 1}
    )
    return int((await connection.execute(counted.returning(attempts.c.alone))).scalar_one()) - 1


async def take_back(connection: AsyncConnection, subject: str) -> None:
    """The latest try did no harm, though the work is still suspect."""
    fewer = func.least(attempts.c.alone, MOST_ALONE)
    await connection.execute(update(attempts).where(attempts.c.subject == subject).values(alone=fewer))


async def finish(connection: AsyncConnection, spans: Spans) -> None:
    """A partition is handled in order, so everything before these spans is finished too."""
    done = (
        (attempts.c.subject == subject) & (attempts.c.last <= last) for subject, (_, last) in spans.items()
    )
    await connection.execute(delete(attempts).where(or_(*done)))


async def expire(connection: AsyncConnection, age: timedelta) -> bool:
    await connection.execute(delete(attempts).where(attempts.c.at < func.now() - age))
    return False


def of_episode(episode_id: str) -> Spans:
    return {episode_id: (0, 0)}
