"""People's histories, and the overview."""

from typing import Annotated
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Query

from dashboards.context import Reader, Transaction
from storage.metrics import overview
from storage.paging import Page, Paging
from storage.review import people
from upstander.core.post import Id

router = APIRouter(tags=["People and figures"])
Days = Annotated[int, Query(ge=1, le=366)]


class PartsQuery(Paging):
    platform: Id
    author_id: Id
    basis: people.Basis | None = None


@router.get("/people")
async def read_person(actor: Reader, tx: Transaction, platform: Id, author_id: Id) -> people.Profile:
    return await people.profile(tx, platform, author_id)


@router.get("/people/incidents")
async def list_parts(
    actor: Reader, tx: Transaction, query: Annotated[PartsQuery, Query()]
) -> Page[people.Part]:
    """The incidents in which a person is more than a bystander, newest first."""
    return await people.page_of_parts(tx, query.platform, query.author_id, query.basis, query)


@router.get("/overview")
async def read_overview(actor: Reader, tx: Transaction, days: Days = 7) -> overview.Overview:
    return await overview.overview(tx, days, ZoneInfo(actor.account.time_zone))
