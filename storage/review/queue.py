"""Listing incidents for review."""

from collections import Counter
from datetime import date, datetime, time, timedelta
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, Field, model_validator
from sqlalchemy import ColumnElement, Select, case, exists, func, literal_column, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.paging import Page, Paging, fetch_page
from storage.review import search
from storage.review.incidents import OPENED, ROLE, SET_ASIDE, STANDING
from storage.tables import accounts, episodes, incidents, participants, volumes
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
_NAMED = 3
_NOBODY = text("'{}'::text[]")
Day = Annotated[date, Field(ge=date(1970, 1, 1), le=date(2200, 1, 1))]


class Filters(BaseModel):
    status: list[Status] = []
    severity: list[Severity] = []
    kind: list[Kind] = Field([], description="With any of these kinds.")
    quiet: bool | None = Field(None, description="Whether it is only a quarrel or outrage, and unreported.")
    platform: Id | None = None
    language: Id | None = None
    participant: Id | None = Field(None, description="An author's id or name.")
    since: Day | None = Field(None, description="With attacks on or after this day, in your time zone.")
    until: Day | None = Field(None, description="With attacks on or before this day.")
    q: Annotated[str, Field(max_length=200), AfterValidator(storable)] | None = Field(
        None, description='Words or "quoted phrases", all of which the posts must hold.'
    )
    sort: Literal["priority", "newest"] = "priority"

    @model_validator(mode="before")
    @classmethod
    def _blank_means_absent(cls, data: Any) -> Any:
        """A form sends its empty fields too."""
        if not isinstance(data, dict):
            return data
        return {name: value for name, value in data.items() if value not in ("", [""])}

    @property
    def asks_about_quiet(self) -> bool:
        """If not, open incidents that are quiet are kept out of a moderator's way."""
        return self.quiet is not None or bool(self.kind)


class Summary(BaseModel):
    id: str
    platform: str
    status: Status
    version: int = Field(
        description="Send it with a decision or correction, which is refused if it is stale."
    )
    severity: Severity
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


def conditions(filters: Filters, actor: Actor) -> list[ColumnElement[bool]]:
    def midnight(day: date) -> datetime:
        return datetime.combine(day, time(), ZoneInfo(actor.account.time_zone))

    found = [STANDING, *map(search.holds, search.terms(filters.q or ""))]
    if filters.status:
        found.append(incidents.c.status.in_(set(filters.status)))
    if filters.severity:
        found.append(incidents.c.severity.in_(set(filters.severity)))
    if filters.kind:
        found.append(incidents.c.kinds.overlap(filters.kind))
    if filters.quiet is not None:
        found.append(incidents.c.quiet == filters.quiet)
    if filters.platform:
        found.append(episodes.c.platform == filters.platform)
    if filters.language:
        found.append(incidents.c.languages.contains([filters.language]))
    if who := filters.participant:
        named = (participants.c.author_id == who) | (
            func.lower(participants.c.author_name) == func.lower(who)
        )
        found.append(exists().where(participants.c.incident_id == incidents.c.id, named))
    if filters.since:
        found.append(incidents.c.last_attack >= midnight(filters.since))
    if filters.until:
        found.append(incidents.c.first_attack < midnight(filters.until + timedelta(days=1)))
    return found


async def prepare(connection: AsyncConnection) -> None:
    """A common word and a rare one need different plans, and compiling one takes longer than running it."""
    await connection.execute(
        text(
            "SELECT set_config('plan_cache_mode', 'force_custom_plan', true), set_config('jit', 'off', true)"
        )
    )


async def listing(
    connection: AsyncConnection, actor: Actor, filters: Filters, paging: Paging
) -> Page[Summary]:
    await prepare(connection)
    newest = filters.sort == "newest"
    query = _summaries().where(*conditions(filters, actor))
    return await fetch_page(
        connection, query, BY_OPENING if newest else BY_PRIORITY, paging, Summary, descending=newest
    )


async def summary(connection: AsyncConnection, incident_id: str) -> Summary:
    if (row := (await connection.execute(_summaries().where(incidents.c.id == incident_id))).first()) is None:
        raise NotFoundError("There is no such incident.")
    return Summary(**row._asdict())


async def counts(connection: AsyncConnection) -> dict[Status, int]:
    status = incidents.c.status
    rows = await connection.execute(select(status, func.count()).where(OPENED).group_by(status))
    return dict.fromkeys(Status, 0) | {Status(status): count for status, count in rows}


async def tab_counts(connection: AsyncConnection) -> Counter[str]:
    """By status, except that open incidents that are quiet are under "quiet"."""
    tab = case((SET_ASIDE, "quiet"), else_=incidents.c.status).label("tab")
    rows = await connection.execute(select(tab, func.count()).where(OPENED).group_by("tab"))
    return Counter(dict(rows.all()))


async def platforms(connection: AsyncConnection) -> list[str]:
    return list(
        await connection.scalars(
            select(volumes.c.platform).distinct().order_by(volumes.c.platform).limit(200)
        )
    )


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
            case(
                (incidents.c.kinds.contains([Kind.WELFARE]), _names(participants.c.at_risk)), else_=_NOBODY
            ).label("at_risk"),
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
