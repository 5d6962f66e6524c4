"""Appeals against actions. The platform files each, and somebody other than the decider hears it."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import Row, Select, func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.accounts import audit
from storage.accounts.platforms import within
from storage.alerts import announcements
from storage.paging import Page, Paging, fetch_page
from storage.privacy.arrivals import without_erased
from storage.review.actions import IN_FORCE, taken
from storage.tables import accounts, actions, appeals, decisions, incidents
from upstander.core.access import Actor
from upstander.core.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError
from upstander.core.review import Action, AppealOutcome

Outcome = Literal["upheld", "rejected"]
WAITS = appeals.c.outcome.is_(None) & IN_FORCE  # once its action is taken back, there is nothing to hear
_JOINED = appeals.join(actions).join(decisions)


class Filed(BaseModel):
    """As the platform hears of it: the moderator's name stays in the console."""

    id: str = Field(description="The platform's own.")
    action_id: int
    filed_at: datetime
    outcome: Outcome | None


class Appeal(Filed):
    incident_id: str
    platform: str
    type: str
    post_id: str | None
    author_id: str | None
    policy: str | None
    statement: str
    decided_by: str = Field(description="Who took the action, and so cannot hear the appeal.")
    text: str
    reason: str | None
    decided_at: datetime | None


async def file(connection: AsyncConnection, actor: Actor, appeal_id: str, action_id: int, text: str) -> Filed:
    """An action has one appeal. Sending it again changes nothing."""
    if (action := (await connection.execute(taken().where(actions.c.id == action_id))).first()) is None:
        raise NotFoundError("There is no such action.")
    if action.policy is None:
        raise InvalidError("Support is not a penalty, so it cannot be appealed.")
    if action.state == "standing":
        text = await without_erased(connection, action.platform, text)
        new = insert(appeals).values(action_id=action_id, id=appeal_id, text=text).on_conflict_do_nothing()
        if (await connection.execute(new)).rowcount:
            await audit.record(connection, actor, "appeal.filed", action.incident_id, action_id=action_id)
    if (row := (await connection.execute(_appeals(actor).where(actions.c.id == action_id))).first()) is None:
        raise ConflictError("That action has already been taken back.")
    if row.id != appeal_id:
        raise ConflictError("That action already has an appeal.")
    return Filed(**row._asdict())


async def listing(
    connection: AsyncConnection, actor: Actor, paging: Paging, *, waiting: bool
) -> Page[Appeal]:
    """Those that wait, the oldest first, or those that were heard, the latest first."""
    query = _appeals(actor).where(WAITS if waiting else appeals.c.outcome.is_not(None))
    key = [appeals.c.filed_at if waiting else appeals.c.decided_at, appeals.c.action_id]
    return await fetch_page(connection, query, key, paging, Appeal, descending=not waiting)


async def count_for(connection: AsyncConnection, actor: Actor) -> int:
    """Those that wait, and that this account may hear."""
    query = select(func.count()).select_from(_JOINED).where(WAITS, within(actor, actions.c.platform))
    return (await connection.execute(query.where(decisions.c.account_id != actor.account.id))).scalar_one()


async def decide(
    connection: AsyncConnection, actor: Actor, action_id: int, outcome: Outcome, reason: str
) -> AppealOutcome:
    """Sending the same answer again changes nothing."""
    this = (
        _appeals(actor)
        .add_columns(decisions.c.account_id, appeals.c.account_id.label("heard_by"), WAITS.label("waits"))
        .where(actions.c.id == action_id)
    )
    if (row := (await connection.execute(this)).first()) is None:
        raise NotFoundError("There is no such appeal.")
    if row.account_id == actor.account.id:
        raise ForbiddenError("Somebody else must hear an appeal against your own decision.")
    changed = (
        update(incidents).where(incidents.c.id == row.incident_id).values(version=incidents.c.version + 1)
    )
    await connection.execute(changed)  # which also puts this in order with an undo, or a colleague's answer
    row = (await connection.execute(this)).one()
    if (row.heard_by, row.outcome, row.reason) == (actor.account.id, outcome, reason):
        return _outcome(row)
    if not row.waits:
        raise ConflictError("That appeal has been heard, or its action has been taken back.")
    answer = {"outcome": outcome, "reason": reason, "account_id": actor.account.id, "decided_at": func.now()}
    await connection.execute(update(appeals).where(appeals.c.action_id == action_id).values(answer))
    heard = _outcome((await connection.execute(this)).one())
    await audit.record(connection, actor, f"appeal.{outcome}", row.incident_id, action_id=action_id)
    await announcements.announce(connection, row.incident_id, "appeal.decided", appeal=heard)
    return heard


def _outcome(row: Row[*tuple[Any, ...]]) -> AppealOutcome:
    action = Action(**row._asdict() | {"id": row.action_id})
    return AppealOutcome(id=row.id, outcome=row.outcome, reason=row.reason, at=row.decided_at, action=action)


def _appeals(actor: Actor) -> Select[*tuple[Any, ...]]:
    return (
        select(*appeals.c["id", "action_id", "text", "filed_at", "outcome", "reason", "decided_at"])
        .add_columns(*actions.c["platform", "type", "post_id", "author_id", "policy", "statement"])
        .add_columns(decisions.c.incident_id, accounts.c.name.label("decided_by"))
        .select_from(_JOINED.join(accounts, accounts.c.id == decisions.c.account_id))
        .where(within(actor, actions.c.platform))
    )
