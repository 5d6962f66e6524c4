"""The audit log, written in the transaction of what it records."""

import hashlib
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import exists, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.accounts import platforms
from storage.paging import Day, Page, Paging, fetch_page
from storage.tables import audit_log, episodes
from upstander.core.access import Actor
from upstander.core.post import Id

SIGN_IN_FAILED, LOCKED_OUT = "account.sign_in_failed", "account.locked_out"


class Entry(BaseModel):
    id: int
    at: datetime
    account: str | None
    token_id: int | None
    action: str
    incident_id: str | None
    detail: dict[str, Any]


class Filters(Paging):
    account: Id | None = Field(None, description="What it did, and failed attempts to sign in as it.")
    action: Id | None = Field(None, description="Such as `person.viewed`, or `person` for all of that sort.")
    incident_id: Id | None = None
    platform: Id | None = None
    author_id: Id | None = Field(None, description="Entries about viewing or watching this person.")
    since: Day | None = None
    until: Day | None = None


async def record(
    connection: AsyncConnection,
    actor: Actor | None,
    action: str,
    incident_id: str | None = None,
    **detail: Any,
) -> None:
    """No entry can be erased, so `detail` must hold no post's text and name no participant."""
    who = {"account": actor.account.name, "token_id": actor.token_id} if actor else {}
    await connection.execute(
        insert(audit_log).values(action=action, incident_id=incident_id, detail=detail, **who)
    )


def person(platform: str, author_id: str) -> dict[str, Any]:
    """How an entry refers to somebody: it can be found from their id, and does not give it."""
    return {
        "platform": platform,
        "person": hashlib.sha256(f"{platform}\0{author_id}".encode()).hexdigest()[:16],
    }


async def entries(connection: AsyncConnection, actor: Actor, filters: Filters) -> Page[Entry]:
    query = select(audit_log)
    if name := filters.account:
        refused = audit_log.c.action.in_([SIGN_IN_FAILED, LOCKED_OUT])
        query = query.where(
            (audit_log.c.account == name) | (refused & audit_log.c.detail.contains({"name": name}))
        )
    if filters.incident_id:
        query = query.where(audit_log.c.incident_id == filters.incident_id)
    if action := filters.action:
        query = query.where(
            (audit_log.c.action == action) | audit_log.c.action.startswith(f"{action}.", autoescape=True)
        )
    if filters.platform:
        there = exists().where(
            episodes.c.id == audit_log.c.incident_id, episodes.c.platform == filters.platform
        )
        query = query.where(audit_log.c.detail.contains({"platform": filters.platform}) | there)
    if filters.author_id:
        places = [filters.platform] if filters.platform else await platforms.known(connection, actor)
        query = query.where(
            audit_log.c.detail["person"].astext.in_([person(p, filters.author_id)["person"] for p in places])
        )
    if filters.since:
        query = query.where(audit_log.c.at >= actor.midnight(filters.since))
    if filters.until:
        query = query.where(audit_log.c.at < actor.midnight(filters.until, days_later=1))
    return await fetch_page(connection, query, [audit_log.c.id], filters, Entry, descending=True)
