"""What has been done to an incident, and to those merged into it."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import literal, select
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.review.incidents import merged_ids
from storage.tables import accounts, corrections, decisions, notes
from upstander.core.incident import Role, Severity
from upstander.core.review import Status


class Event(BaseModel):
    kind: Literal["decision", "note", "role", "flag", "severity"]
    id: int
    incident_id: str
    at: datetime
    account: str | None = Field(
        description="Null when new posts reopened the incident, or a merge escalated it."
    )
    outcome: Status | None = None
    reason: str | None = None
    undone_at: datetime | None = None
    text: str | None = None
    author_id: str | None = None
    post_id: str | None = None
    role: Role | None = None
    abusive: bool | None = None
    severity: Severity | None = None
    decision_id: int | None = Field(None, description="For a role, the confirmation that affirmed it.")


async def events(connection: AsyncConnection, incident_id: str) -> list[Event]:
    """The newest first."""
    ids = list(await connection.scalars(merged_ids(incident_id)))
    found = []
    for table, kind in ((decisions, "decision"), (notes, "note"), (corrections, None)):
        query = select(table, accounts.c.name.label("account")).outerjoin(accounts)
        if kind:
            query = query.add_columns(literal(kind).label("kind"))
        found += [
            Event(**row._asdict())
            for row in await connection.execute(query.where(table.c.incident_id.in_(ids)))
        ]
    return sorted(found, key=lambda event: event.at, reverse=True)


def standing_decision(history: list[Event], incident_id: str) -> Event | None:
    """The decision behind the incident's status, unless fresh abuse has reopened it since."""
    latest = next(_made(history, incident_id), None)
    return latest if latest and latest.account else None


def latest_decision(history: list[Event], incident_id: str) -> Event | None:
    """The latest that a moderator made and has not undone, even if the incident has reopened since."""
    return next((event for event in _made(history, incident_id) if event.account), None)


def _made(history: list[Event], incident_id: str) -> Iterator[Event]:
    return (e for e in history if e.kind == "decision" and e.incident_id == incident_id and not e.undone_at)
