"""What moderators do with an incident."""

from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel


class Status(StrEnum):
    OPEN = "open"
    ESCALATED = "escalated"
    CONFIRMED = "confirmed"
    DISMISSED = "dismissed"
    MERGED = "merged"


WAITING = (Status.OPEN, Status.ESCALATED)
CLOSED = (Status.CONFIRMED, Status.DISMISSED)


class Decision(BaseModel, frozen=True):
    """As the platform hears of it: the moderator's name stays in the console."""

    id: int
    outcome: Status
    reason: str
    at: datetime
