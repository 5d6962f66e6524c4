"""Correcting an incident, and leaving notes on it."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from dashboards.api.fields import Body, PostOrPerson, Read, Remark, Seen
from dashboards.context import Reviewer, ServicesDep, Transaction
from storage.review import annotations, people, queue, unread
from storage.review.annotations import Corrector
from upstander.core.incident import Role, Severity
from upstander.core.post import Id

router = APIRouter(prefix="/incidents/{incident_id}", tags=["Correcting"])


class Note(Body):
    text: Annotated[Remark, Field(max_length=5000)]


class RoleCorrection(Seen, PostOrPerson):
    role: Role | None = Field(description="Null goes back to the model's suggestion.")
    by_name: bool = Field(False, description="`author_id` may be a name, or else is somebody new.")


class FlagCorrection(Seen):
    post_id: Id
    abusive: bool | None = Field(description="Null goes back to the model's flag.")


class SeverityCorrection(Read):
    severity: Severity | None = Field(description="Null goes back to the model's.")


@router.post("/notes", status_code=204)
async def add_note(actor: Reviewer, tx: Transaction, incident_id: Id, body: Note) -> None:
    await annotations.add_note(tx, actor, incident_id, body.text)


@router.post("/role-corrections")
async def correct_role(
    actor: Reviewer, tx: Transaction, services: ServicesDep, incident_id: Id, body: RoleCorrection
) -> queue.Summary:
    author_id = body.author_id
    if body.by_name and author_id:
        author_id = await people.id_of(tx, (await queue.summary(tx, actor, incident_id)).id, author_id)
    await Corrector(tx, services.assessor, actor, incident_id, body.version).role(
        author_id, body.post_id, body.role
    )
    return await queue.summary(tx, actor, incident_id)


@router.post("/flag-corrections")
async def correct_flag(
    actor: Reviewer, tx: Transaction, services: ServicesDep, incident_id: Id, body: FlagCorrection
) -> queue.Summary:
    await Corrector(tx, services.assessor, actor, incident_id, body.version).flag(body.post_id, body.abusive)
    return await queue.summary(tx, actor, incident_id)


@router.post("/severity-corrections")
async def correct_severity(
    actor: Reviewer, services: ServicesDep, incident_id: Id, body: SeverityCorrection
) -> queue.Summary:
    """It stands until the incident becomes graver than it is now, or a grave post arrives."""
    async with unread.remembering(services.database, actor) as tx:
        corrector = Corrector(tx, services.assessor, actor, incident_id, body.version)
        await corrector.severity(body.severity, body.read_version)
        return await queue.summary(tx, actor, incident_id)
