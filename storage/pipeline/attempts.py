"""Noting work before it begins, so that whatever kills or stalls a worker is known after the restart."""

from collections.abc import Iterable, Mapping
from datetime import timedelta

from sqlalchemy import delete, exists, func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.bulk import as_rows, records
from storage.tables import attempts

Spans = Mapping[str, tuple[int, int]]  # for each subject, the first and last of its offsets
MOST_ALONE = 2
LIFE = timedelta(days=1)
_GIVEN = records(attempts, ("subject", "first", "last"))
_SAME = attempts.c.subject == _GIVEN.c.subject
# One statement does not see its own rows. They need only outlast the worker, so Postgres need not wait for
# its disk.
_BEGIN = select(
    exists().where(_SAME, attempts.c.first <= _GIVEN.c.last, attempts.c.last >= _GIVEN.c.first),
    func.set_config("synchronous_commit", "off", True),
).add_cte(insert(attempts).from_select(_GIVEN.c.keys(), select(*_GIVEN.c)).on_conflict_do_nothing().cte())
_FINISH = delete(attempts).where(_SAME, attempts.c.last <= _GIVEN.c.last)


async def begin(connection: AsyncConnection, spans: Spans) -> bool:
    """Says whether some of this work was begun before, and never finished."""
    return bool(await connection.scalar(_BEGIN, _rows(spans)))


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
    await connection.execute(_FINISH, _rows(spans))


def _rows(spans: Spans) -> dict[str, str]:
    return as_rows({"subject": name, "first": first, "last": last} for name, (first, last) in spans.items())


async def expire(connection: AsyncConnection, age: timedelta) -> bool:
    await connection.execute(delete(attempts).where(attempts.c.at < func.now() - age))
    return False


def of_episodes(ids: Iterable[str]) -> Spans:
    return dict.fromkeys(ids, (0, 0))
