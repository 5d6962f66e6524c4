"""What a team sets for itself: actions and policies, each platform's settings, and the watchlist."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError

from dashboards.api.fields import Body
from dashboards.context import Admin, Reader, Transaction
from detectors.text.terms import check_terms
from storage import communities
from storage.accounts import platforms
from storage.database import lock
from storage.paging import Page, Paging
from storage.review import playbook
from upstander.core.community import Community, Sensitivity
from upstander.core.post import Id

router = APIRouter(tags=["Policy"])


class CommunityView(BaseModel):
    platform: str
    settings: Community
    weekly_incidents: dict[Sensitivity, int] = Field(
        description="What each level would have opened in the last 7 days."
    )


class Watching(Body):
    platform: Id
    author_id: Id
    watched: bool = True


@router.get("/playbook")
async def read_playbook(actor: Reader, tx: Transaction) -> playbook.Playbook:
    """The actions that a decision may carry, and the policies that it may cite."""
    return await playbook.read(tx)


@router.put("/playbook/actions", status_code=204)
async def put_action(actor: Admin, tx: Transaction, body: playbook.ActionType, replace: bool = True) -> None:
    """Add one, or replace the one with its id. Decisions that were made keep their wording."""
    await playbook.put(tx, actor, body, replace=replace)


@router.put("/playbook/policies", status_code=204)
async def put_policy(actor: Admin, tx: Transaction, body: playbook.Policy, replace: bool = True) -> None:
    """Add one, or replace the one with its id."""
    await playbook.put(tx, actor, body, replace=replace)


@router.patch("/playbook/{entries}/{key}", status_code=204)
async def change_entry(
    actor: Admin,
    tx: Transaction,
    entries: Literal["actions", "policies"],
    key: playbook.Key,
    body: dict[str, Any],
) -> None:
    """The fields are those of `PUT`. Any that are left out stay as they are, and so does the id."""
    try:
        await playbook.change(tx, actor, playbook.LISTS[entries], key, body)
    except ValidationError as error:
        faults = [fault | {"loc": ("body", *fault["loc"])} for fault in error.errors()]
        raise RequestValidationError(faults) from None


@router.get("/community")
async def read_community(actor: Reader, tx: Transaction, platform: Id) -> CommunityView:
    platforms.require(actor, platform)
    settings = await communities.Communities().of(tx, platform)
    return CommunityView(
        platform=platform,
        settings=settings,
        weekly_incidents=await communities.weekly_incidents(tx, platform, settings.opening_kinds),
    )


@router.patch("/community")
async def change_community(actor: Admin, tx: Transaction, platform: Id, body: Community) -> CommunityView:
    """Fields that are left out stay as they are. Every worker uses the change from its next batch."""
    await lock(tx, "communities")
    old = await communities.Communities().of(tx, platform)
    new = old.model_copy(update={name: getattr(body, name) for name in body.model_fields_set})
    check_terms(new)
    await communities.change(tx, actor, platform, new)
    return await read_community(actor, tx, platform)


@router.get("/watchlist")
async def list_watchlist(
    actor: Reader, tx: Transaction, paging: Annotated[Paging, Query()]
) -> Page[communities.Watched]:
    return await communities.page_of_watched(tx, actor, paging)


@router.put("/watchlist", status_code=204)
async def watch(actor: Admin, tx: Transaction, body: Watching) -> None:
    """One attack on somebody who is watched opens an incident."""
    await communities.watch(tx, actor, body.platform, body.author_id, on=body.watched)
