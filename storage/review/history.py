"""What has been done to an incident, and to those merged into it."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import literal, select
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.review.incidents import merged_ids
from storage.tables import accounts, corrections, decisions, notes
from upstander.core.incident import Role
from upstander.core.review import Status


class Event(BaseModel):
    kind: Literal["decision", "note", "role", "flag"]
    id: int
    incident_id: str
    at: datetime
    account: str | None = Field(
        description="Null when new abuse, distress or a report reopened the incident."
    )
    outcome: Status | None = None
    reason: str | None = None
    undone_at: datetime | None = None
    text: str | None = None
    author_id: str | None = None
    post_id: str | None = None
    role: Role | None = None
    abusive: bool | None = None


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
    made = (e for e in history if e.kind == "decision" and e.incident_id == incident_id and not e.undone_at)
    latest = next(made, None)
    return latest if latest and latest.account else None
