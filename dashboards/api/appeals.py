"""Filing and hearing appeals."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import AfterValidator, Field

from dashboards.api.fields import Body, Reason
from dashboards.context import Feeder, Reader, Reviewer, ServicesDep, Transaction
from storage.paging import Page, Paging, Serial
from storage.review import appeals
from upstander.core.post import Id, storable
from upstander.core.review import AppealOutcome

router = APIRouter(tags=["Appeals"])


class NewAppeal(Body):
    id: Id = Field(description="The platform's own. Sending it again changes nothing.")
    action_id: Serial
    text: Annotated[str, Field(max_length=5000), AfterValidator(storable)] = Field(
        "", description="The person's words."
    )


class AppealQuery(Paging):
    heard: bool = Field(False, description="Those that have an outcome, and not those that wait.")


class Answer(Body):
    outcome: appeals.Outcome
    reason: Reason


@router.post("/appeals", status_code=201)
async def file_appeal(
    actor: Feeder, tx: Transaction, services: ServicesDep, body: NewAppeal
) -> appeals.Filed:
    services.rates.spend(actor, "reports", 1, services.settings.reports_per_minute)
    return await appeals.file(tx, actor, body.id, body.action_id, body.text)


@router.get("/appeals")
async def list_appeals(
    actor: Reader, tx: Transaction, query: Annotated[AppealQuery, Query()]
) -> Page[appeals.Appeal]:
    return await appeals.listing(tx, actor, query, waiting=not query.heard)


@router.post("/appeals/{action_id}/outcome")
async def hear_appeal(actor: Reviewer, tx: Transaction, action_id: Serial, body: Answer) -> AppealOutcome:
    """Whoever took the action is refused."""
    return await appeals.decide(tx, actor, action_id, body.outcome, body.reason)
