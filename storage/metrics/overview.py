"""The figures that a team's lead watches."""

from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Integer, case, exists, func, literal, select, true
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.accounts.platforms import within
from storage.review.incidents import OPENED, SET_ASIDE
from storage.tables import Moment, corrections, decisions, episodes, incidents, volumes
from upstander.core.access import Actor
from upstander.core.review import CLOSED, WAITING, Status

CLOSINGS = (
    decisions.c.undone_at.is_(None) & decisions.c.outcome.in_(CLOSED) & decisions.c.previous.in_(WAITING)
)
WAITED = func.date_part("epoch", decisions.c.at - decisions.c.waiting_since)
_LATER = decisions.alias()
# A decision that was changed, with no reopening between, counts as what it became.
FINAL_OUTCOME = (
    select(_LATER.c.outcome)
    .where(
        _LATER.c.incident_id == decisions.c.incident_id, _LATER.c.waiting_since == decisions.c.waiting_since
    )
    .where(_LATER.c.undone_at.is_(None), _LATER.c.outcome.in_(CLOSED))
    .order_by(_LATER.c.id.desc())
    .limit(1)
    .scalar_subquery()
)
_CORRECTED = exists().where(
    corrections.c.incident_id == decisions.c.incident_id, corrections.c.decision_id.is_(None)
)


class Period(BaseModel):
    """A ratio or a time is null where there is nothing to measure."""

    start: datetime
    posts: int = Field(0, description="By their arrival.")
    flag_rate: float | None = Field(None, description="Of the posts that were scored.")
    backlog: int = Field(0, description="Incidents waiting at the period's end, but for the quiet tab's.")
    oldest_wait_seconds: float | None = None
    decisions: int = Field(0, description="Confirmations and dismissals that ended a wait.")
    median_decision_seconds: float | None = None
    share_dismissed: float | None = None
    agreement: float | None = Field(None, description="The share that were confirmed with no correction.")


class Overview(BaseModel):
    total: Period
    periods: list[Period] = Field(description="Hours for one day, else days, in your time zone.")


async def overview(connection: AsyncConnection, actor: Actor, days: int) -> Overview:
    zone = ZoneInfo(actor.account.time_zone)
    now = (await connection.execute(select(func.now()))).scalar_one()
    if days == 1:
        hour = now.replace(minute=0, second=0, microsecond=0)
        starts = [hour - timedelta(hours=back) for back in reversed(range(24))]
    else:
        today = now.astimezone(zone).replace(hour=0, minute=0, second=0, microsecond=0)
        starts = [(today - timedelta(days=back)).astimezone(UTC) for back in reversed(range(days))]
    periods, total = [Period(start=start) for start in starts], Period(start=starts[0])

    def bucket(moment: ColumnElement[Any]) -> ColumnElement[int]:
        """1 for the first period, and 0 for any time before it."""
        return func.width_bucket(moment, literal(starts, ARRAY(Moment)), type_=Integer)

    async def fill(
        moment: ColumnElement[Any], condition: ColumnElement[bool], **figures: ColumnElement[Any]
    ) -> None:
        place = bucket(moment)
        query = (
            select(place, *figures.values())
            .where(moment >= starts[0], condition)
            .group_by(func.rollup(place))
        )
        for number, *values in await connection.execute(query):
            for name, value in zip(figures, values, strict=True):
                if value is not None:
                    setattr(total if number is None else periods[number - 1], name, value)

    await fill(
        volumes.c.hour,
        within(actor, volumes.c.platform),
        posts=func.sum(volumes.c.posts).cast(volumes.c.posts.type),
        flag_rate=func.float8(func.sum(volumes.c.flagged) / func.nullif(func.sum(volumes.c.scored), 0)),
    )

    def mine(incident: ColumnElement[str]) -> ColumnElement[bool]:
        own = exists().where(episodes.c.id == incident, within(actor, episodes.c.platform))
        return own if actor.account.platforms else true()

    # Few decisions are ever changed, and looking for each one's successor would take most of the time.
    changes = select(_LATER.c.incident_id).where(_LATER.c.previous.in_(CLOSED), _LATER.c.at >= starts[0])
    changed = changes.distinct().subquery()
    outcome = case((changed.c.incident_id.is_(None), decisions.c.outcome), else_=FINAL_OUTCOME)
    closings = (
        select(
            decisions.c.at,
            WAITED.label("waited"),
            outcome.label("outcome"),
            _CORRECTED.label("corrected"),
        )
        .outerjoin(changed, changed.c.incident_id == decisions.c.incident_id)
        .where(CLOSINGS, mine(decisions.c.incident_id), decisions.c.at >= starts[0])
        .cte()
        .prefix_with("MATERIALIZED")
        .c
    )
    await fill(
        closings.at,
        true(),
        decisions=func.count(),
        median_decision_seconds=func.percentile_cont(0.5).within_group(closings.waited),
        share_dismissed=func.float8(func.avg((closings.outcome == Status.DISMISSED).cast(Integer))),
        agreement=func.float8(
            func.avg(((closings.outcome == Status.CONFIRMED) & ~closings.corrected).cast(Integer))
        ),
    )

    ended = (
        select(decisions.c.waiting_since, bucket(decisions.c.at).label("ended"))
        .join(incidents)
        .where(CLOSINGS, mine(incidents.c.id), decisions.c.at >= starts[0])
        .where(~incidents.c.quiet | (decisions.c.previous != Status.OPEN))
    )
    going_on = select(incidents.c.waiting_since, literal(len(starts) + 1)).where(
        incidents.c.status.in_(WAITING), OPENED, ~SET_ASIDE, mine(incidents.c.id)
    )
    waits = ended.union_all(going_on).subquery()
    span = (bucket(waits.c.waiting_since), waits.c.ended)
    ends = [*starts[1:], now]
    for began, over, count, since in await connection.execute(
        select(*span, func.count(), func.min(waits.c.waiting_since)).group_by(*span)
    ):
        for i in range(max(began, 1) - 1, over - 1):
            periods[i].backlog += count
            periods[i].oldest_wait_seconds = max(
                periods[i].oldest_wait_seconds or 0, (ends[i] - since).total_seconds()
            )
    total.backlog, total.oldest_wait_seconds = periods[-1].backlog, periods[-1].oldest_wait_seconds
    return Overview(total=total, periods=periods)
