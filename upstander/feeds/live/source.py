"""What every live source gives, and how it fails."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

from upstander.core.errors import UpstanderError
from upstander.core.post import Post

Cursor = dict[str, Any]  # JSON that only its source understands


@dataclass(frozen=True, slots=True)
class Reject:
    """A message that could not be read."""

    reason: str
    raw: bytes


@dataclass(frozen=True, slots=True)
class Event:
    """One message of a source. An empty event says only that the source is still there."""

    posts: Sequence[Post] = ()
    reject: Reject | None = None
    accounts: frozenset[str] = frozenset()  # whom it involves, besides its posts' authors and targets
    cursor: Mapping[str, Any] = field(default_factory=dict)  # the keys that change; None removes one
    at: datetime | None = None  # when the source got it, if it says
    gap: float | None = None  # posts before it may be lost: the seconds that they span, or 0 if unknown
    offline: float = 0  # the seconds before it whose edits and deletions cannot be fetched


class Source(Protocol):
    name: str

    def events(self, cursor: Cursor) -> AsyncGenerator[Event]:
        """Everything after the cursor, without end. Any error but SourceUnavailableError is permanent."""


class SourceUnavailableError(UpstanderError):
    """A passing failure. `headers` are those of the service's answer, which may say how long to wait."""

    def __init__(self, cause: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(cause)
        self.headers = headers or {}


def advance(cursor: Cursor, changes: Mapping[str, Any]) -> None:
    for key, value in changes.items():
        if value is None:
            cursor.pop(key, None)
        else:
            cursor[key] = value
