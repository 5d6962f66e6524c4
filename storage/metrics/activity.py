"""What a team did in a period, by platform and policy."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, get_args

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Double, and_, func, select, type_coerce
from sqlalchemy.dialects.postgresql import ARRAY, array, distinct_on
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.accounts.platforms import within
from storage.metrics.overview import CLOSINGS, WAITED
from storage.review.actions import IN_FORCE
from storage.review.incidents import STANDING
from storage.review.queue import prepare
from storage.tables import actions, appeals, decisions, episodes, incidents, volumes
from upstander.core.access import Actor
from upstander.core.review import CLOSED

Measure = Literal[
    "posts", "incidents", "kinds", "harms", "decisions", "seconds_to_decide", "actions", "appeals"
]


class Figure(BaseModel):
    platform: str
    measure: Measure
    name: str
    policy: str | None
    value: int


Counted = Counter[tuple[str, Measure, str, str | None]]  # by platform, measure, name and policy
_SHARES = {"median": 0.5, "90th_percentile": 0.9}


@dataclass(frozen=True)
class _Period:
    actor: Actor
    start: datetime
    end: datetime

    def holds(self, moment: ColumnElement[Any]) -> ColumnElement[bool]:
        return (moment >= self.start) & (moment < self.end)

    def covers(self, platform: ColumnElement[Any], moment: ColumnElement[Any]) -> ColumnElement[bool]:
        return within(self.actor, platform) & self.holds(moment)


async def figures(connection: AsyncConnection, actor: Actor, start: datetime, end: datetime) -> list[Figure]:
    """Incidents count when they opened, and decisions, actions and appeals when they were made."""
    await prepare(connection)
    counted: Counted = Counter()
    for count in (_posts, _incidents, _decisions, _actions, _appeals):
        counted.update(await count(connection, _Period(actor, start, end)))
    found = [
        Figure(platform=platform, measure=measure, name=name, policy=policy, value=value)
        for (platform, measure, name, policy), value in counted.items()
    ]
    return sorted(found, key=lambda figure: (figure.platform, get_args(Measure).index(figure.measure)))


async def _posts(connection: AsyncConnection, period: _Period) -> Counted:
    query = select(volumes.c.platform, *map(func.sum, volumes.c["posts", "flagged", "scored"]))
    query = query.where(period.covers(volumes.c.platform, volumes.c.hour)).group_by(volumes.c.platform)
    counted: Counted = Counter()
    for platform, received, flagged, scored in await connection.execute(query):
        for name, count in (("received", received), ("flagged", flagged), ("unread", received - scored)):
            counted[platform, "posts", name, None] = int(count)
    return counted


async def _incidents(connection: AsyncConnection, period: _Period) -> Counted:
    """Few combinations of kinds and harms occur, so they are counted whole and taken apart here."""
    sort = (episodes.c.platform, *incidents.c["severity", "kinds", "harms"])
    query = select(*sort, func.count().label("total")).join_from(episodes, incidents).group_by(*sort)
    rows = await connection.execute(
        query.where(STANDING, period.covers(episodes.c.platform, incidents.c.opened_at))
    )
    counted: Counted = Counter()
    for row in rows:
        named: dict[Measure, list[str]] = {
            "incidents": [row.severity],
            "kinds": row.kinds,
            "harms": row.harms,
        }
        for measure, names in named.items():
            counted.update({(row.platform, measure, name, None): row.total for name in names})
    return Counter(dict(sorted(counted.items())))


async def _decisions(connection: AsyncConnection, period: _Period) -> Counted:
    """A decision that was changed, with no reopening between, counts as what it became."""
    wait = decisions.c["incident_id", "waiting_since"]
    changes = (
        select(*wait, decisions.c.outcome)
        .where(decisions.c.undone_at.is_(None), decisions.c.at >= period.start)
        .where(decisions.c.outcome.in_(CLOSED), decisions.c.previous.in_(CLOSED))
        .ext(distinct_on(*wait))
        .order_by(*wait, decisions.c.id.desc())
        .subquery()
    )
    outcome = func.coalesce(changes.c.outcome, decisions.c.outcome)
    percentiles = func.percentile_cont(array(_SHARES.values())).within_group(WAITED)
    query = (
        select(episodes.c.platform, type_coerce(percentiles, ARRAY(Double)))
        .add_columns(*(func.count().filter(outcome == each) for each in CLOSED))
        .join_from(decisions, episodes, episodes.c.id == decisions.c.incident_id)
        .outerjoin(changes, and_(*(changes.c[column.name] == column for column in wait)))
        .where(CLOSINGS, period.covers(episodes.c.platform, decisions.c.at))
        .group_by(episodes.c.platform)
    )
    counted: Counted = Counter()
    for platform, waits, *counts in await connection.execute(query):
        for status, count in zip(CLOSED, counts, strict=True):
            if count:
                counted[platform, "decisions", status, None] = count
        for name, seconds in zip(_SHARES, waits, strict=True):
            counted[platform, "seconds_to_decide", name, None] = round(seconds)
    return counted


async def _actions(connection: AsyncConnection, period: _Period) -> Counted:
    sort = actions.c["platform", "policy", "type"]
    query = select(*sort, func.count().label("total")).join_from(actions, decisions).group_by(*sort)
    rows = await connection.execute(query.where(IN_FORCE, period.covers(actions.c.platform, decisions.c.at)))
    return Counter(
        {(row.platform, "actions", row.type, row.policy): row.total for row in sorted(rows, key=str)}
    )


async def _appeals(connection: AsyncConnection, period: _Period) -> Counted:
    sort = (*actions.c["platform", "policy"], appeals.c.outcome)
    filed, heard = period.holds(appeals.c.filed_at), period.holds(appeals.c.decided_at)
    query = select(
        *sort, func.count().filter(filed).label("filed"), func.count().filter(heard).label("heard")
    ).join_from(actions, appeals)
    rows = await connection.execute(
        query.where(filed | heard, within(period.actor, actions.c.platform)).group_by(*sort)
    )
    counted: Counted = Counter()
    for row in sorted(rows, key=str):
        counted[row.platform, "appeals", "filed", row.policy] += row.filed
        counted[row.platform, "appeals", row.outcome, row.policy] += row.heard
    return +counted
