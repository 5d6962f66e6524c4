"""Counting the messages that Kafka deleted before a worker had read them."""

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.tables import expiries

TOTAL = select(func.coalesce(func.sum(expiries.c.messages), 0)).scalar_subquery()


async def add(connection: AsyncConnection, topic: str, partition: int, lost: range) -> None:
    """Every start finds the same loss again, until a later offset is committed. It counts once."""
    statement = insert(expiries).values(
        topic=topic, partition=partition, first=lost.start, messages=len(lost)
    )
    larger = {"messages": func.greatest(expiries.c.messages, statement.excluded.messages)}
    await connection.execute(
        statement.on_conflict_do_update(index_elements=expiries.primary_key, set_=larger)
    )
