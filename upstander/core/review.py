"""What moderators do with an incident, and what they ask a platform to do."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, Field

MOST_ACTIONS = 200  # in one decision


class Status(StrEnum):
    OPEN = "open"
    ESCALATED = "escalated"
    CONFIRMED = "confirmed"
    DISMISSED = "dismissed"
    MERGED = "merged"


WAITING = (Status.OPEN, Status.ESCALATED)
CLOSED = (Status.CONFIRMED, Status.DISMISSED)


class Action(BaseModel, frozen=True):
    """Something that the platform should do to a post or a person."""

    id: int
    type: str = Field(description="Such as `remove`, `warn`, `mute`, `suspend` or `support`.")
    post_id: str | None = Field(description="Null for an action on a person.")
    author_id: str | None = Field(description="The person, or the post's author.")
    policy: str | None = Field(description="Its name. Null for support.")
    statement: str = Field(description="The reasons, for the platform to show to the person.")


class Decision(BaseModel, frozen=True):
    """As the platform hears of it: the moderator's name stays in the console."""

    id: int
    outcome: Status
    reason: str
    at: datetime
    actions: list[Action] = Field([], description="To carry out, or in `incident.undone` to take back.")
    reversed: list[Action] = Field(
        [], description="An earlier decision's: to take back, or in `incident.undone` to carry out again."
    )


class AppealOutcome(BaseModel, frozen=True):
    id: str = Field(description="The platform's own.")
    outcome: Literal["upheld", "rejected"] = Field(description="If it is upheld, take the action back.")
    reason: str
    at: datetime
    action: Action
