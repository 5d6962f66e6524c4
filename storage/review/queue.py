"""Listing incidents for review."""

from collections import Counter
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator
from sqlalchemy import ColumnElement, Select, case, exists, func, literal_column, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.accounts.platforms import within
from storage.paging import FIRST_DAY, LAST_DAY, Day, Form, Page, Paging, fetch_page
from storage.review import search
from storage.review.incidents import IS_ATTACK, OPENED, ROLE, SET_ASIDE, STANDING
from storage.tables import accounts, episodes, evidence, incidents, participants
from upstander.core.access import Actor
from upstander.core.episode import Reason
from upstander.core.errors import NotFoundError
from upstander.core.explanation import Translate, explanation
from upstander.core.incident import Severity
from upstander.core.policy import Harm, Kind
from upstander.core.post import Id, storable
from upstander.core.review import Status

BY_PRIORITY = (incidents.c.priority, incidents.c.waiting_since, incidents.c.id)
BY_OPENING = (incidents.c.opened_at, incidents.c.id)
IS_HELD = func.coalesce(incidents.c.held_until > func.now(), False)
MOST_COUNTED = 500  # results of a search
_NAMED = 3
_NOBODY = text("'{}'::text[]")
WELFARE = incidents.c.kinds.contains([Kind.WELFARE])


class Filters(Form):
    status: list[Status] = Field([])
    severity: list[Severity] = Field([])
    kind: list[Kind] = Field([], description="With any of these kinds.")
    quiet: bool | None = Field(None, description="Whether it is only a quarrel or outrage, and unreported.")
    welfare: bool | None = Field(None, description="Whether somebody in it may harm themselves.")
    platform: Id | None = None
    language: Id | None = None
    participant: Id | None = Field(None, description="An author's id or, if it is nobody's, part of a name.")
    since: Day | None = Field(None, description="With attacks on or after this day, in your time zone.")
    until: Day | None = Field(None, description="With attacks on or before this day.")
    q: Annotated[str, Field(max_length=200), AfterValidator(storable)] | None = Field(
        None, description='Words or "quoted phrases", all of which the posts or names must hold.'
    )
    sort: Literal["priority", "newest"] = "priority"

    @property
    def asks_about_quiet(self) -> bool:
        """If not, open incidents that are quiet are kept out of a moderator's way."""
        return self.quiet is not None or bool(self.kind)


class Summary(BaseModel):
    id: str
    platform: str
    status: Status
    version: int = Field(
        description="Send it with a decision or correction, which then covers only what you saw."
    )
    ruled_version: int = Field(description="The one at which a person last decided or corrected it.")
    decided_version: int | None = Field(description="The one that it was last confirmed or dismissed on.")
    severity: Severity
    suggested_severity: Severity | None = Field(description="The model's, if a moderator has set another.")
    kinds: list[Kind]
    reasons: list[Reason]
    harms: list[Harm]
    quiet: bool = Field(description="It is only a quarrel or outrage, and nobody has reported it.")
    explanation: str = Field("", description="Why it opened.")
    languages: list[str]
    victims: list[str] = Field(description=f"The names of the first {_NAMED}.")
    outside_victim: bool = Field(description="A victim is nobody whom we have an id for.")
    at_risk: list[str] = Field(description=f"The names of the first {_NAMED} who may harm themselves.")
    attackers: int = Field(description="Anonymous posts together count as one.")
    attacks: int
    growth: int = Field(description="Attacks in the last hour.")
    reports: int = Field(description="By the platform's users.")
    size: int = Field(description="Posts.")
    threads: int
    first_attack: datetime
    last_attack: datetime
    opened_at: datetime
    waiting_since: datetime
    holder: str | None
    held_until: datetime | None
    merged_into: str | None
    hit: search.Hit | None = Field(None, description="In a search, where its first term is.")

    def explain(self, translate: Translate = str) -> str:
        victims = len(self.victims)
        return explanation(self.kinds, self.reasons, self.harms, victims, self.outside_victim, translate)

    @model_validator(mode="after")
    def _explained(self) -> Self:
        self.explanation = self.explanation or self.explain()
        return self

    @property
    def welfare_only(self) -> bool:
        return self.kinds == [Kind.WELFARE]


def conditions(filters: Filters, actor: Actor, matching: search.Conditions) -> search.Conditions:
    """`matching` is what `searched` gave for these filters."""
    visible = within(actor, episodes.c.platform)
    if filters.platform:
        visible &= episodes.c.platform == filters.platform
    found = [STANDING, visible, *matching]
    if filters.status:
        found.append(incidents.c.status.in_(set(filters.status)))
    if filters.severity:
        found.append(incidents.c.severity.in_(set(filters.severity)))
    if filters.kind:
        found.append(incidents.c.kinds.overlap(filters.kind))
    if filters.quiet is not None:
        found.append(incidents.c.quiet == filters.quiet)
    if filters.language:
        found.append(incidents.c.languages.contains([filters.language]))
    if who := filters.participant:
        found.append(incidents.c.id.in_(search.named(who, visible)))
    if filters.welfare is not None:
        found.append(WELFARE if filters.welfare else ~WELFARE)
    if filters.since or filters.until:
        start, end = (
            actor.midnight(filters.since or FIRST_DAY),
            actor.midnight(filters.until or LAST_DAY, days_later=1),
        )
        concerning = exists().where(
            evidence.c.incident_id == incidents.c.id, IS_ATTACK | evidence.c.distress | evidence.c.reported
        )
        within_span = (incidents.c.last_attack >= start) & (incidents.c.first_attack < end)
        at_an_end = (incidents.c.first_attack >= start) | (incidents.c.last_attack < end)
        found += [
            within_span,
            at_an_end | concerning.where(evidence.c.created_at >= start, evidence.c.created_at < end),
        ]
    return found


async def prepare(connection: AsyncConnection) -> None:
    """A common word and a rare one need different plans, and compiling one takes longer than running it."""
    await connection.execute(
        text(
            "SELECT set_config('plan_cache_mode', 'force_custom_plan', true), set_config('jit', 'off', true)"
        )
    )


async def searched(connection: AsyncConnection, filters: Filters) -> search.Conditions:
    await prepare(connection)
    return await search.matching(connection, filters.q or "")


async def listing(
    connection: AsyncConnection,
    actor: Actor,
    filters: Filters,
    paging: Paging,
    matching: search.Conditions | None = None,
) -> Page[Summary]:
    matching = await searched(connection, filters) if matching is None else matching
    newest = filters.sort == "newest"
    query = _summaries().where(*conditions(filters, actor, matching))
    page = await fetch_page(
        connection, query, BY_OPENING if newest else BY_PRIORITY, paging, Summary, descending=newest
    )
    if terms := search.terms(filters.q or ""):
        hits = await search.hits(connection, [item.id for item in page.items], terms[0])
        for item in page.items:
            item.hit = hits.get(item.id)
    return page


async def summary(connection: AsyncConnection, actor: Actor, incident_id: str) -> Summary:
    query = _summaries().where(incidents.c.id == incident_id, within(actor, episodes.c.platform))
    if (row := (await connection.execute(query)).first()) is None:
        raise NotFoundError("There is no such incident.")
    return Summary(**row._asdict())


async def counts(connection: AsyncConnection) -> dict[Status, int]:
    status = incidents.c.status
    rows = await connection.execute(select(status, func.count()).where(OPENED).group_by(status))
    return dict.fromkeys(Status, 0) | {Status(status): count for status, count in rows}


async def tab_counts(
    connection: AsyncConnection, actor: Actor, filters: Filters, matching: search.Conditions
) -> Counter[str]:
    """Of those that meet the other filters, by status. Some open ones are under "welfare" or "quiet"."""
    others = filters.model_copy(update={"status": [], "quiet": None, "welfare": None})
    is_open = incidents.c.status == Status.OPEN
    tab = case((SET_ASIDE, "quiet"), (is_open & WELFARE, "welfare"), else_=incidents.c.status).label("tab")
    found = select(tab).join_from(incidents, episodes).where(*conditions(others, actor, matching))
    counted = found.limit(MOST_COUNTED if matching else None).subquery().c.tab
    return Counter(dict((await connection.execute(select(counted, func.count()).group_by(counted))).all()))


def _summaries() -> Select[*tuple[Any, ...]]:
    holder = select(accounts.c.name).where(accounts.c.id == incidents.c.holder_id, IS_HELD)
    return (
        select(
            *(
                column
                for column in incidents.c
                if column.name in Summary.model_fields.keys() - {"held_until"}
            ),
            episodes.c.platform,
            episodes.c.merged_into,
            func.cardinality(incidents.c.thread_ids).label("threads"),
            _names(literal_column("'victim'") == ROLE).label("victims"),
            case((WELFARE, _names(participants.c.at_risk)), else_=_NOBODY).label("at_risk"),
            holder.scalar_subquery().label("holder"),
            case((IS_HELD, incidents.c.held_until)).label("held_until"),
        )
        .join_from(incidents, episodes)
        .where(OPENED)
    )


def _names(chosen: ColumnElement[bool]) -> ColumnElement[Any]:
    return func.array(
        select(func.coalesce(participants.c.author_name, participants.c.author_id, ""))
        .where(participants.c.incident_id == incidents.c.id, chosen)
        .order_by(participants.c.position)
        .limit(_NAMED)
        .scalar_subquery()
    )
