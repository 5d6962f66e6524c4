"""Keeping the messages that could not be read or scored."""

from collections.abc import Collection

from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.tables import dead_letters
from upstander.record import Record


async def add(connection: AsyncConnection, rejects: Collection[tuple[Record, str]]) -> None:
    if rejects:
        rows = [vars(record) | {"reason": reason} for record, reason in rejects]
        await connection.execute(insert(dead_letters).on_conflict_do_nothing(), rows)
