"""Keeping the messages that could not be read or scored."""

from collections.abc import AsyncIterator, Collection
from typing import Any

from sqlalchemy import Row, delete, func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import lock
from storage.privacy import tombstones
from storage.tables import dead_letters
from upstander.core.errors import NotFoundError
from upstander.core.record import Record
from upstander.core.redaction import Redaction, claimed_author

BLANK: dict[str, Any] = {"key": None, "value": None, "reason": "erased on request"}


async def add(connection: AsyncConnection, rejects: Collection[tuple[Record, str]]) -> None:
    if not rejects:
        return
    await lock(connection, "dead letters")  # an erasure sees these, or these see its tombstone
    authors = [claimed_author(record.value or b"") for record, _ in rejects]
    erased = await tombstones.find(connection, filter(None, authors))
    rows = [
        vars(record)
        | {"reason": reason}
        | (BLANK if author in erased and record.sent_at <= erased[author].erased_at else {})
        for (record, reason), author in zip(rejects, authors, strict=True)
    ]
    await connection.execute(insert(dead_letters).on_conflict_do_nothing(), rows)


async def read(connection: AsyncConnection, ids: Collection[int]) -> AsyncIterator[Row[*tuple[Any, ...]]]:
    """Those with these ids, or with none given all that there are now, oldest first."""
    last = await connection.scalar(select(func.max(dead_letters.c.id)))
    query = select(dead_letters).where(dead_letters.c.id <= (last or 0))
    if ids:
        query = query.where(dead_letters.c.id.in_(ids))
        if missing := set(ids) - set(await connection.scalars(query.with_only_columns(dead_letters.c.id))):
            raise NotFoundError("There is no dead letter %(id)s.", id=min(missing))
    after = 0
    while rows := (
        await connection.execute(
            query.where(dead_letters.c.id > after).order_by(dead_letters.c.id).limit(100)
        )
    ).all():
        for row in rows:
            yield row
        after = rows[-1].id


async def remove(connection: AsyncConnection, letter_id: int) -> None:
    await connection.execute(delete(dead_letters).where(dead_letters.c.id == letter_id))


async def erase(connection: AsyncConnection, platform: str, author_id: str, redaction: Redaction) -> int:
    """Blank the person's own, and take their name out of the rest. The rows stay, so a replay adds none."""
    await lock(connection, "dead letters")
    changed = 0
    async for row in read(connection, ()):
        author = claimed_author(row.value or b"")
        if author is None:
            values = BLANK if redaction.appears_in((row.key or b"") + b" " + (row.value or b"")) else {}
        elif author == (platform, author_id):
            values = BLANK
        else:
            redacted = redaction.in_bytes(row.value) if author[0] == platform else row.value
            values = {"value": redacted} if redacted != row.value else {}
        if values:
            await connection.execute(update(dead_letters).where(dead_letters.c.id == row.id).values(values))
            changed += 1
    return changed
