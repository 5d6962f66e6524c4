"""People's histories, and figures for a period."""

from datetime import date, datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from dashboards.context import Reader, Transaction
from storage.accounts import audit, platforms
from storage.metrics import activity, overview
from storage.paging import FIRST_DAY, Day, Form, Page, Paging
from storage.review import people
from upstander.core.errors import InvalidError
from upstander.core.post import Id

router = APIRouter(tags=["People and figures"])
Days = Annotated[int, Query(ge=1, le=366)]
_USUAL_PERIOD = timedelta(days=29)


class Period(Form):
    since: Day | None = Field(None, description="Its first day, in your time zone. By default it has 30.")
    until: Day | None = Field(None, description="Its last. By default today.")


class Activity(BaseModel):
    since: date
    until: date
    figures: list[activity.Figure]


class PartsQuery(Paging):
    platform: Id
    author_id: Id
    basis: people.Basis | None = None


@router.get("/people")
async def read_person(actor: Reader, tx: Transaction, platform: Id, author_id: Id) -> people.Profile:
    platforms.require(actor, platform)
    found = await people.profile(tx, platform, author_id)
    await audit.record(tx, actor, "person.viewed", None, **audit.person(platform, author_id))
    return found


@router.get("/people/incidents")
async def list_parts(
    actor: Reader, tx: Transaction, query: Annotated[PartsQuery, Query()]
) -> Page[people.Part]:
    """The incidents in which a person is at risk or more than a bystander, newest first."""
    platforms.require(actor, query.platform)
    await audit.record(tx, actor, "person.viewed", None, **audit.person(query.platform, query.author_id))
    return await people.page_of_parts(tx, query.platform, query.author_id, query.basis, query)


@router.get("/overview")
async def read_overview(actor: Reader, tx: Transaction, days: Days = 7) -> overview.Overview:
    return await overview.overview(tx, actor, days)


@router.get("/activity")
async def read_activity(actor: Reader, tx: Transaction, period: Annotated[Period, Query()]) -> Activity:
    """What came in and what was done, by platform and policy. Incidents count on the day that they opened."""
    until = period.until or datetime.now(ZoneInfo(actor.account.time_zone)).date()
    since = period.since or max(until - _USUAL_PERIOD, FIRST_DAY)
    if since > until:
        raise InvalidError("The period ends before it begins.")
    figures = await activity.figures(tx, actor, actor.midnight(since), actor.midnight(until, days_later=1))
    return Activity(since=since, until=until, figures=figures)
