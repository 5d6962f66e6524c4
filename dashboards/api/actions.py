"""Claiming, deciding and correcting."""

from typing import Annotated, Literal, Self

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field, model_validator

from dashboards.api.fields import Body, Remark
from dashboards.context import Reviewer, ServicesDep, Transaction
from dashboards.failures import Failure
from storage.paging import Serial
from storage.review import annotations, decisions, leases, queue
from upstander.core.errors import RefusalError
from upstander.core.incident import Role
from upstander.core.post import Id
from upstander.core.review import Decision, Status

router = APIRouter(tags=["Deciding"])
MOST_AT_ONCE = 100


class ClaimQuery(queue.Filters):
    after: Id | None = Field(None, description="An incident to pass over, with those ahead of it.")


class Claim(BaseModel):
    incident: queue.Summary | None = Field(description="Null when nothing is free.")


class Seen(Body):
    version: Serial


class Judgement(Body):
    outcome: Literal["confirmed", "dismissed", "escalated"]
    reason: Annotated[Remark, Field(max_length=500, description="It goes out with the alert.")]


class OneDecision(Judgement, Seen):
    pass


class SeenIncident(Seen):
    id: Id


class ManyDecisions(Judgement):
    incidents: list[SeenIncident] = Field(min_length=1, max_length=MOST_AT_ONCE)


class Result(BaseModel):
    incident_id: str
    decision: Decision | None = None
    failure: Failure | None = None


class Note(Body):
    text: Annotated[Remark, Field(max_length=5000)]


class RoleCorrection(Seen):
    author_id: Id | None = None
    post_id: Id | None = Field(None, description="For the author of an anonymous post.")
    role: Role | None = Field(description="Null goes back to the model's suggestion.")

    @model_validator(mode="after")
    def _one_person(self) -> Self:
        if (self.author_id is None) == (self.post_id is None):
            raise ValueError("give either author_id or post_id")
        return self


class FlagCorrection(Seen):
    post_id: Id
    abusive: bool | None = Field(description="Null goes back to the model's flag.")


@router.post("/claims")
async def claim_next(
    actor: Reviewer, tx: Transaction, services: ServicesDep, query: Annotated[ClaimQuery, Query()]
) -> Claim:
    """Take the most urgent free incident that meets the filters, and give back any other that you hold.

    Open incidents that are quiet are passed over, unless `quiet` or `kind` asks for them.
    """
    found = await leases.claim_next(tx, actor, query, services.lease, query.after)
    return Claim(incident=await queue.summary(tx, found) if found else None)


@router.put("/incidents/{incident_id}/claim")
async def claim(actor: Reviewer, tx: Transaction, services: ServicesDep, incident_id: Id) -> queue.Summary:
    """Take the incident, or renew your lease on it."""
    await leases.claim(tx, actor, incident_id, services.lease)
    return await queue.summary(tx, incident_id)


@router.delete("/incidents/{incident_id}/claim", status_code=204)
async def release(actor: Reviewer, tx: Transaction, incident_id: Id) -> None:
    await leases.release(tx, actor, incident_id)


@router.post("/incidents/{incident_id}/decisions", status_code=201)
async def decide(actor: Reviewer, tx: Transaction, incident_id: Id, body: OneDecision) -> Decision:
    return await decisions.decide(tx, actor, incident_id, body.version, Status(body.outcome), body.reason)


@router.post("/decisions")
async def decide_many(actor: Reviewer, services: ServicesDep, body: ManyDecisions) -> list[Result]:
    """Each incident is decided or refused on its own."""
    results = []
    for seen in body.incidents:
        try:
            async with services.database.transaction() as tx:
                made = await decisions.decide(
                    tx, actor, seen.id, seen.version, Status(body.outcome), body.reason
                )
            results.append(Result(incident_id=seen.id, decision=made))
        except RefusalError as refusal:
            results.append(Result(incident_id=seen.id, failure=Failure.of(refusal, actor.account.language)))
    return results


@router.post("/decisions/{decision_id}/undo")
async def undo(actor: Reviewer, tx: Transaction, decision_id: Serial) -> Decision:
    return await decisions.undo(tx, actor, decision_id)


@router.post("/incidents/{incident_id}/notes", status_code=204)
async def add_note(actor: Reviewer, tx: Transaction, incident_id: Id, body: Note) -> None:
    await annotations.add_note(tx, actor, incident_id, body.text)


@router.post("/incidents/{incident_id}/role-corrections")
async def correct_role(
    actor: Reviewer, tx: Transaction, incident_id: Id, body: RoleCorrection
) -> queue.Summary:
    await annotations.correct_role(
        tx, actor, incident_id, body.version, body.author_id, body.post_id, body.role
    )
    return await queue.summary(tx, incident_id)


@router.post("/incidents/{incident_id}/flag-corrections")
async def correct_flag(
    actor: Reviewer, tx: Transaction, incident_id: Id, body: FlagCorrection
) -> queue.Summary:
    await annotations.correct_flag(tx, actor, incident_id, body.version, body.post_id, body.abusive)
    return await queue.summary(tx, incident_id)
