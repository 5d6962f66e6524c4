"""Reading incidents."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from dashboards.api.fields import QueueQuery
from dashboards.context import Reader, Transaction
from dashboards.wording import explanation
from storage.paging import Page, Paging
from storage.pipeline import user_reports
from storage.pipeline.user_reports import UserReport
from storage.review import actions, history, queue, shape, threads
from storage.review.actions import LISTED, Taken
from upstander.core.incident import Role
from upstander.core.post import Id

router = APIRouter(prefix="/incidents", tags=["Incidents"])


class Detail(queue.Summary):
    explanation: str = Field(description="Why it opened, in your account's language.")
    roles: dict[Role, int] = Field(description="How many participants have each.")
    participants: Page[threads.Member]
    links: list[shape.Link] = Field(description=f"Who attacks whom: the {shape.MOST_LINKS} heaviest.")
    activity: list[shape.Activity]
    history: list[history.Event]
    actions: list[Taken] = Field(description=f"The latest {LISTED}, the newest first.")
    user_reports: list[UserReport] = Field(description="The latest 100.")


@router.get("")
async def list_incidents(
    actor: Reader, tx: Transaction, query: Annotated[QueueQuery, Query()]
) -> Page[queue.Summary]:
    """Welfare first, then by severity, then attacks in the last hour, then the longest wait."""
    return await queue.listing(tx, actor, query, query)


@router.get("/{incident_id}")
async def read_incident(actor: Reader, tx: Transaction, incident_id: Id) -> Detail:
    summary = await queue.summary(tx, actor, incident_id)
    return Detail(
        **dict(summary) | {"explanation": explanation(actor.account.language, summary)},
        roles=await threads.role_counts(tx, incident_id),
        participants=await threads.page_of_members(tx, incident_id, Paging()),
        links=await shape.links(tx, incident_id),
        activity=await shape.activity(tx, incident_id),
        user_reports=await user_reports.latest(tx, incident_id),
        actions=await actions.of_incident(tx, incident_id),
        history=await history.events(tx, incident_id),
    )


@router.get("/{incident_id}/summary")
async def read_summary(actor: Reader, tx: Transaction, incident_id: Id) -> queue.Summary:
    """The cheap way to see whether an incident has changed."""
    return await queue.summary(tx, actor, incident_id)


@router.get("/{incident_id}/posts")
async def list_posts(
    actor: Reader, tx: Transaction, incident_id: Id, query: Annotated[threads.PostQuery, Query()]
) -> Page[threads.ThreadPost]:
    """Oldest first."""
    await queue.summary(tx, actor, incident_id)
    return await threads.page_of_posts(tx, incident_id, query)


@router.get("/{incident_id}/participants")
async def list_participants(
    actor: Reader, tx: Transaction, incident_id: Id, paging: Annotated[Paging, Query()]
) -> Page[threads.Member]:
    await queue.summary(tx, actor, incident_id)
    return await threads.page_of_members(tx, incident_id, paging)
