"""The totals that `upstander status` and monitoring report."""

from sqlalchemy import BigInteger, ColumnElement, FromClause, cast, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.pipeline import expiries
from storage.pipeline.episodes import UNASSESSED
from storage.pipeline.outbox import ALERTS
from storage.pipeline.user_reports import READY
from storage.review.incidents import STANDING
from storage.tables import (
    dead_letters,
    deliveries,
    episodes,
    incidents,
    outbox,
    subscriptions,
    user_reports,
    volumes,
)

_ASSESSMENTS = episodes.outerjoin(incidents)


async def totals(connection: AsyncConnection) -> dict[str, int]:
    """`lag` here is the work after detection: reports not filed, roles not decided, alerts not published."""
    query = select(
        _sum(volumes.c.posts).label("received"),
        _sum(volumes.c.flagged).label("flagged"),
        _sum(volumes.c.posts - volumes.c.scored).label("unsupported"),
        _count(_ASSESSMENTS, STANDING).label("incidents"),
        _count(dead_letters).label("dead_letters"),
        cast(expiries.TOTAL, BigInteger).label("expired"),
        (
            _count(user_reports, READY)
            + _count(_ASSESSMENTS, UNASSESSED)
            + _count(outbox, outbox.c.channel == ALERTS)
        ).label("lag"),
    ).select_from(volumes)
    return (await connection.execute(query)).one()._asdict()


async def gauges(connection: AsyncConnection) -> dict[str, float]:
    """What monitoring reads every few seconds."""
    pending = (deliveries.c.state == "pending") & deliveries.c.subscription_id.in_(
        select(subscriptions.c.id).where(~subscriptions.c.paused)
    )
    failed = (deliveries.c.state == "failed") & (deliveries.c.type != "subscription.test")
    unpublished = outbox.c.channel == ALERTS
    oldest = func.least(
        select(func.min(deliveries.c.created_at)).where(pending).scalar_subquery(),
        select(func.min(outbox.c.due_at)).where(unpublished).scalar_subquery(),
    )
    query = select(
        *(func.sum(volumes.c[name]).label(name) for name in ("posts", "scored", "flagged")),
        _count(_ASSESSMENTS, UNASSESSED).label("unassessed"),
        _count(dead_letters).label("dead_letters"),
        cast(expiries.TOTAL, BigInteger).label("expired"),
        _count(outbox, unpublished).label("topic"),
        _count(deliveries, pending).label("subscriptions"),
        _count(deliveries, failed).label("failed"),
        func.date_part("epoch", func.now() - oldest).label("oldest"),
    )
    return {
        name: float(value or 0) for name, value in (await connection.execute(query)).one()._asdict().items()
    }


def _sum(counts: ColumnElement[int]) -> ColumnElement[int]:
    return cast(func.coalesce(func.sum(counts), 0), BigInteger)


def _count(source: FromClause, *conditions: ColumnElement[bool]) -> ColumnElement[int]:
    return select(func.count()).select_from(source).where(*conditions).scalar_subquery()
