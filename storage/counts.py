"""The totals that `upstander status` reports."""

from sqlalchemy import ColumnElement, FromClause, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.episodes import UNREPORTED
from storage.incidents import STANDING
from storage.outbox import ALERTS
from storage.tables import dead_letters, episodes, incidents, outbox, posts


async def totals(connection: AsyncConnection) -> dict[str, int]:
    """`lag` here is the work after detection: roles not yet decided, and alerts not yet published."""

    def count(source: FromClause, *conditions: ColumnElement[bool]) -> ColumnElement[int]:
        return select(func.count()).select_from(source).where(*conditions).scalar_subquery()

    reports = episodes.outerjoin(incidents)
    query = select(
        func.count().label("received"),
        func.count().filter(posts.c.flagged).label("flagged"),
        func.count().filter(posts.c.score.is_(None)).label("unsupported"),
        count(reports, STANDING).label("incidents"),
        count(dead_letters).label("dead_letters"),
        (count(reports, UNREPORTED) + count(outbox, outbox.c.channel == ALERTS)).label("lag"),
    ).select_from(posts)
    return (await connection.execute(query)).one()._asdict()
