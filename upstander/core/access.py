"""Who is asking, and what they may do."""

import unicodedata
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from enum import StrEnum
from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field

Language = Literal["en", "zh"]


class Scope(StrEnum):
    ACCOUNT = "account"  # one's own settings and tokens
    READ = "read"
    REVIEW = "review"
    EXPORT = "export"
    INGEST = "ingest"
    SCORE = "score"
    METRICS = "metrics"
    ADMIN = "admin"


class AccountRole(StrEnum):
    VIEWER = "viewer"
    MODERATOR = "moderator"
    ADMIN = "admin"


SCOPES = {
    AccountRole.VIEWER: frozenset({Scope.ACCOUNT, Scope.READ}),
    AccountRole.MODERATOR: frozenset({Scope.ACCOUNT, Scope.READ, Scope.REVIEW, Scope.EXPORT}),
    AccountRole.ADMIN: frozenset(Scope),
}


def name_key(name: str) -> str:
    """Names that differ only in case or width are one account's."""
    return unicodedata.normalize("NFKC", name).casefold()


class Account(BaseModel, frozen=True):
    id: int
    name: str
    role: AccountRole
    disabled: bool
    language: Language
    time_zone: str
    blur: bool
    platforms: list[str] = Field([], description="Those that it is limited to. Empty for all.")


@dataclass(frozen=True)
class Actor:
    """An account, signed in or acting through one of its tokens."""

    account: Account
    scopes: frozenset[Scope]
    token_id: int | None = None

    def midnight(self, day: date, days_later: int = 0) -> datetime:
        """When that day begins, in the account's time zone."""
        return datetime.combine(day + timedelta(days=days_later), time(), ZoneInfo(self.account.time_zone))
