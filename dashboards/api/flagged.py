"""Flagged posts that are in no incident."""

from typing import Annotated

from fastapi import APIRouter, Query

from dashboards.api.fields import Body
from dashboards.context import Reader, Reviewer, ServicesDep, Transaction
from storage.accounts import audit, platforms
from storage.paging import Page
from storage.pipeline import episodes
from storage.review import flagged, queue
from streams.jobs.user_reports import open_for
from upstander.core.episode import Reason
from upstander.core.errors import NotFoundError
from upstander.core.post import Id

router = APIRouter(tags=["Incidents"])


class ChosenPost(Body):
    platform: Id
    post_id: Id


@router.get("/flagged-posts")
async def list_flagged_posts(
    actor: Reader, tx: Transaction, query: Annotated[flagged.Filters, Query()]
) -> Page[flagged.FlaggedPost]:
    """Newest first. A page may be short, or empty, and still have a next one."""
    return await flagged.listing(tx, actor, query)


@router.post("/incidents", status_code=201)
async def open_incident(
    actor: Reviewer, tx: Transaction, services: ServicesDep, body: ChosenPost
) -> queue.Summary:
    """Open an incident on a post's thread, so that it can be read in context, corrected and acted on."""
    platforms.require(actor, body.platform)
    if not (opened := await open_for(tx, body.platform, [body.post_id], Reason.MODERATOR)):
        raise NotFoundError("There is no such post.")
    incident_id = opened[0].id
    await episodes.lock_assessment(tx, incident_id)
    await services.assessor.assess_now(tx, incident_id)
    await audit.record(tx, actor, "incident.opened", incident_id)
    return await queue.summary(tx, actor, incident_id)
