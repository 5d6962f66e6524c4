"""An incident as moderators and other programs see it, and the alerts that announce it."""

from collections.abc import Collection, Iterable
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, computed_field
from pydantic.json_schema import GenerateJsonSchema

from upstander.core.episode import ASKED_FOR, Reason
from upstander.core.explanation import explanation
from upstander.core.policy import QUIET_KINDS, Aim, Harm, Kind
from upstander.core.review import AppealOutcome, Decision, Status

ALERT_ITEMS = 100  # of each list
ALERT_BYTES = 900_000  # Kafka's default limit is 1 MiB
Severity = Literal["low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
AlertType = Literal[
    "incident.opened",
    "incident.updated",
    "incident.merged",
    "incident.escalated",
    "incident.decided",
    "incident.undone",
    "incident.reopened",
    "appeal.decided",
    "subscription.test",
]
Person = tuple[str | None, str | None]  # an author's id, or else an anonymous post's


class Role(StrEnum):
    VICTIM = "victim"
    HARASSER = "harasser"
    ASSISTANT = "assistant"
    DEFENDER = "defender"
    BYSTANDER = "bystander"


ATTACKERS = frozenset({Role.HARASSER, Role.ASSISTANT})


def person(author_id: str | None, post_id: str | None) -> Person:
    return (author_id, None) if author_id else (None, post_id)


def is_quiet(kinds: Collection[Kind], reasons: Collection[Reason], severity: Severity) -> bool:
    """Whether it is only a quarrel or outrage, which nobody has asked moderators to look at."""
    return (
        bool(kinds) and QUIET_KINDS.issuperset(kinds) and ASKED_FOR.isdisjoint(reasons) and severity == "low"
    )


def count_attackers(author_ids: Iterable[str | None]) -> int:
    """Anonymous posts may all be one person's, so together they count as one."""
    return len(set(author_ids))


class Participant(BaseModel, frozen=True):
    author_id: str | None  # None is the author of one anonymous post
    author_name: str | None
    role: Role
    confidence: float
    post_id: str | None = None  # that anonymous post
    corrected: bool = False  # the role is a moderator's, not the model's
    unclear: bool = False  # they may have had a part, but the posts do not show which
    provoked: bool = False  # a victim whose own offensive post drew the abuse
    at_risk: bool = False  # they may harm themselves


class Evidence(BaseModel, frozen=True):
    id: str
    thread_id: str
    author_id: str | None
    score: float | None
    flagged: bool | None
    threat: bool
    role: Role
    words: tuple[str, ...]
    model: str | None
    edited: bool = False
    deleted: bool = False
    aimed_at: str | None = None  # the author whom a hostile post attacks, where that is clear
    abusive: bool | None = None  # a moderator's correction of the flag
    hostility: int | None = None
    harms: tuple[Harm, ...] = ()
    distress: bool = False
    aim: Aim | None = None  # for a hostile post
    quotes: str | None = None  # the post whose abuse it only repeats, which is why it is not flagged here
    terms: tuple[str, ...] = ()  # the platform's own terms that it holds


# The fields of Evidence that are the post's own.
POST_FIELDS = (
    "id",
    "thread_id",
    "author_id",
    "score",
    "flagged",
    "threat",
    "words",
    "model",
    "edited",
    "deleted",
    "hostility",
    "harms",
    "distress",
    "terms",
)


class Incident(BaseModel, frozen=True):
    id: str
    platform: str
    thread_ids: list[str]
    severity: Severity
    reasons: list[Reason]
    first_attack: datetime
    last_attack: datetime
    participants: list[Participant]
    posts: list[Evidence]
    status: Status = Status.OPEN
    kinds: list[Kind] = []
    harms: list[Harm] = []  # of the attacks that make it one of those kinds
    outside_victim: bool = False  # the victim is nobody whom we have an id for

    @property
    def quiet(self) -> bool:
        return is_quiet(self.kinds, self.reasons, self.severity)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def explanation(self) -> str:
        """Why it opened, in one sentence with no name and no post's text."""
        victims = sum(each.role == Role.VICTIM for each in self.participants)
        return explanation(self.kinds, self.reasons, self.harms, victims, self.outside_victim)

    def cut(self, most: int) -> "Incident":
        """The same incident with its lists cut short."""
        lists = ("thread_ids", "participants", "posts")
        return self.model_copy(update={name: getattr(self, name)[:most] for name in lists})


class Alert(BaseModel, frozen=True):
    """Fields and types may be added within a version. docs/alerts.md says when each type is sent."""

    schema_version: Literal[1] = 1
    event_id: str  # the same when an alert is delivered again
    type: AlertType
    incident_id: str
    revision: int
    incident: Incident | None = None
    merged_into: str | None = None
    decision: Decision | None = None
    appeal: AppealOutcome | None = None
    timestamp: datetime | None = None
    link: str | None = None  # to the incident in the console
    texts: dict[str, str] | None = None  # by post id, for a subscription that asks

    def linked(self, console: str | None) -> Self:
        return self.model_copy(
            update={"link": console and f"{console}/incidents/{self.incident_id}".rstrip("/")}
        )

    def encoded(self) -> bytes:
        """JSON within ALERT_BYTES. The lists are halved until it fits, so the gravest posts stay."""
        alert, most = self, ALERT_ITEMS
        while len(data := alert.model_dump_json().encode()) > ALERT_BYTES and alert.incident and most:
            incident = alert.incident.cut(most := most // 2)
            texts = alert.texts and {p.id: alert.texts[p.id] for p in incident.posts if p.id in alert.texts}
            alert = alert.model_copy(update={"incident": incident, "texts": texts})
        return data


def alert_schema() -> dict[str, Any]:
    return {"$schema": GenerateJsonSchema.schema_dialect, **Alert.model_json_schema(mode="serialization")}
