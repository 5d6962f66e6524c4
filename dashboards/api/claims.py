"""Claiming incidents, so that no two moderators work on one."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from dashboards.context import Reviewer, ServicesDep, Transaction
from storage.review import leases, queue
from upstander.core.post import Id

router = APIRouter(tags=["Deciding"])


class ClaimQuery(queue.Filters):
    after: Id | None = Field(None, description="An incident to pass over, with those ahead of it.")


class Claim(BaseModel):
    incident: queue.Summary | None = Field(description="Null when nothing is free.")


@router.post("/claims")
async def claim_next(
    actor: Reviewer, tx: Transaction, services: ServicesDep, query: Annotated[ClaimQuery, Query()]
) -> Claim:
    """Take the most urgent free incident that meets the filters, and give back any other that you hold.

    Open incidents that are quiet are passed over, unless `quiet` or `kind` asks for them.
    """
    found = await leases.claim_next(tx, actor, query, services.lease, query.after)
    return Claim(incident=await queue.summary(tx, actor, found) if found else None)


@router.put("/incidents/{incident_id}/claim")
async def claim(actor: Reviewer, tx: Transaction, services: ServicesDep, incident_id: Id) -> queue.Summary:
    """Take the incident, or renew your lease on it."""
    await leases.claim(tx, actor, incident_id, services.lease)
    return await queue.summary(tx, actor, incident_id)


@router.delete("/incidents/{incident_id}/claim", status_code=204)
async def release(actor: Reviewer, tx: Transaction, incident_id: Id) -> None:
    await leases.release(tx, actor, incident_id)
