"""The audit log, written in the transaction of what it records."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy import insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.paging import Page, Paging, fetch_page
from storage.tables import audit_log
from upstander.core.access import Actor


class Entry(BaseModel):
    id: int
    at: datetime
    account: str | None
    token_id: int | None
    action: str
    incident_id: str | None
    detail: dict[str, Any]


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


async def entries(connection: AsyncConnection, paging: Paging) -> Page[Entry]:
    return await fetch_page(connection, select(audit_log), [audit_log.c.id], paging, Entry, descending=True)
