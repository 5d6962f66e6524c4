"""Deciding incidents, with the actions that a decision carries."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from dashboards.api.fields import Body, PostOrPerson, Read, Reason
from dashboards.context import Reader, Reviewer, ServicesDep, Transaction
from dashboards.failures import Failure
from dashboards.language import in_post_language
from dashboards.suggestions import Suggestions, suggest
from storage.paging import Serial
from storage.review import actions, decisions, queue, unread
from storage.review.playbook import Key
from upstander.core.errors import RefusalError
from upstander.core.incident import Role
from upstander.core.post import Id
from upstander.core.review import MOST_ACTIONS, Decision, Status

router = APIRouter(tags=["Deciding"])
MOST_AT_ONCE = 100


class NewAction(PostOrPerson):
    type: Key
    policy: Key | None = Field(None, description="Needed unless the action is supportive.")


class Affirmation(PostOrPerson):
    role: Role


class Judgement(Body):
    outcome: Literal["confirmed", "dismissed", "escalated"]
    reason: Reason


class Particulars(Read):
    actions: list[NewAction] = Field([], max_length=MOST_ACTIONS)
    roles: list[Affirmation] = Field([], max_length=MOST_ACTIONS, description="Only these become confirmed.")

    def ruling(self, judgement: Judgement) -> decisions.Ruling:
        return decisions.Ruling(
            self.version,
            self.read_version,
            Status(judgement.outcome),
            judgement.reason,
            [actions.Request(each.type, each.post_id, each.author_id, each.policy) for each in self.actions],
            {(each.author_id, each.post_id): each.role for each in self.roles},
        )


class OneDecision(Judgement, Particulars):
    pass


class SeenIncident(Particulars):
    id: Id


class ManyDecisions(Judgement):
    incidents: list[SeenIncident] = Field(min_length=1, max_length=MOST_AT_ONCE)


class Result(BaseModel):
    incident_id: str
    decision: Decision | None = None
    failure: Failure | None = None


@router.get("/incidents/{incident_id}/suggestions")
async def suggest_actions(actor: Reader, tx: Transaction, incident_id: Id) -> Suggestions:
    """What the console pre-selects. Nothing is suggested against a victim or a defender."""
    return await suggest(tx, await queue.summary(tx, actor, incident_id))


@router.post("/incidents/{incident_id}/decisions", status_code=201)
async def decide(actor: Reviewer, services: ServicesDep, incident_id: Id, body: OneDecision) -> Decision:
    """Sending the same decision again gives the first answer, so a lost answer can be asked for again."""
    async with unread.remembering(services.database, actor) as tx:
        return await decisions.decide(
            tx, services.assessor, actor, incident_id, body.ruling(body), in_post_language
        )


@router.post("/decisions")
async def decide_many(actor: Reviewer, services: ServicesDep, body: ManyDecisions) -> list[Result]:
    """Each incident is decided or refused on its own."""
    results = []
    for seen in body.incidents:
        try:
            async with unread.remembering(services.database, actor) as tx:
                made = await decisions.decide(
                    tx, services.assessor, actor, seen.id, seen.ruling(body), in_post_language
                )
            results.append(Result(incident_id=seen.id, decision=made))
        except RefusalError as refusal:
            results.append(Result(incident_id=seen.id, failure=Failure.of(refusal, actor.account.language)))
    return results


@router.post("/decisions/{decision_id}/undo")
async def undo(actor: Reviewer, tx: Transaction, services: ServicesDep, decision_id: Serial) -> Decision:
    return await decisions.undo(tx, services.assessor, actor, decision_id, services.lease)
