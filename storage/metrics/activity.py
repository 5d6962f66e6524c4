"""What a team did in a period, by platform and policy."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Select, func, literal, null, select, true
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.accounts.platforms import within
from storage.metrics.overview import CLOSINGS, FINAL_OUTCOME, WAITED
from storage.review.actions import STANDS
from storage.review.incidents import STANDING
from storage.tables import actions, appeals, decisions, episodes, incidents, volumes
from upstander.core.access import Actor

Measure = Literal[
    "posts", "incidents", "kinds", "harms", "decisions", "seconds_to_decide", "actions", "appeals"
]


class Figure(BaseModel):
    platform: str
    measure: Measure
    name: str
    policy: str | None
    value: int


async def figures(connection: AsyncConnection, actor: Actor, start: datetime, end: datetime) -> list[Figure]:
    """Incidents count when they opened, and decisions, actions and appeals when they were made."""
    found = []

    async def add(
        measure: Measure,
        source: Select[*tuple[Any, ...]],
        moment: ColumnElement[Any],
        name: ColumnElement[Any] | str,
        value: ColumnElement[Any] | None = None,
    ) -> None:
        platform, *policy = source.selected_columns
        by_name = [] if isinstance(name, str) else [name]
        query = source.where(moment >= start, moment < end, within(actor, platform))
        query = query.add_columns(
            *([] if policy else [null()]), literal(name) if isinstance(name, str) else name
        )
        query = query.add_columns(func.count() if value is None else value).group_by(
            platform, *policy, *by_name
        )
        for row in sorted(await connection.execute(query), key=str):
            found.append(
                Figure(platform=row[0], measure=measure, policy=row[1], name=row[2], value=round(row[3]))
            )

    posts = {
        "received": volumes.c.posts,
        "flagged": volumes.c.flagged,
        "unread": volumes.c.posts - volumes.c.scored,
    }
    for name, counts in posts.items():
        await add("posts", select(volumes.c.platform), volumes.c.hour, name, func.sum(counts))
    opened = select(episodes.c.platform).join(incidents).where(STANDING)
    await add("incidents", opened, incidents.c.opened_at, incidents.c.severity)
    listed: tuple[Measure, ...] = ("kinds", "harms")
    for measure in listed:
        each = func.unnest(incidents.c[measure]).table_valued("name").render_derived()
        await add(measure, opened.join(each, true()), incidents.c.opened_at, each.c.name)

    closed = select(
        episodes.c.platform, decisions.c.at, FINAL_OUTCOME.label("outcome"), WAITED.label("waited")
    )
    made = (
        closed.join_from(decisions, episodes, episodes.c.id == decisions.c.incident_id)
        .where(CLOSINGS)
        .subquery()
        .c
    )
    await add("decisions", select(made.platform), made.at, made.outcome)
    for name, share in (("median", 0.5), ("90th_percentile", 0.9)):
        await add(
            "seconds_to_decide",
            select(made.platform),
            made.at,
            name,
            func.percentile_cont(share).within_group(made.waited),
        )

    taken = select(actions.c.platform, actions.c.policy).join(decisions).where(STANDS)
    await add("actions", taken, decisions.c.at, actions.c.type)
    appealed = select(actions.c.platform, actions.c.policy).join(appeals)
    await add("appeals", appealed, appeals.c.filed_at, "filed")
    await add("appeals", appealed, appeals.c.decided_at, appeals.c.outcome)
    return sorted(found, key=lambda figure: figure.platform)
