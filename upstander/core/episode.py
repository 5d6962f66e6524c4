"""What is remembered between posts: running tallies, and the episodes that they open."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Protocol

QUIET_GAP = timedelta(days=14)  # attacks further apart than this belong to different episodes
AFTERMATH = timedelta(days=3)  # how long after the last attack a target's other threads may hold defenders
SIDE_POSTS = 200  # how many of the latest posts to the target are searched for them


class Reason(StrEnum):
    PILE_ON = "pile_on"
    REPEATED = "repeated"
    SUSTAINED = "sustained"
    THREAT = "threat"
    REPORTED = "reported"  # by a user, whatever the models think
    WATCHLIST = "watchlist"  # somebody on it was attacked
    MODERATOR = "chosen"  # one of them opened it from a post


ASKED_FOR = frozenset({Reason.REPORTED, Reason.WATCHLIST, Reason.MODERATOR})  # by people, not by the models


class Sent(Protocol):
    @property
    def thread_id(self) -> str: ...
    @property
    def target_id(self) -> str | None: ...
    @property
    def moment(self) -> datetime: ...


@dataclass
class Tally:
    """Evidence that has built up faster than harmless posts wore it down."""

    level: float = 0.0
    posts: int = 0
    first_attack: datetime | None = None
    last_attack: datetime | None = None
    threads: list[str] = field(default_factory=list)  # those of the attacks behind the level


@dataclass
class Episode:
    """Threads that are worth reading together. If the cascade finds harm in them, they are an incident."""

    id: str
    platform: str
    first_attack: datetime  # by the posts' `moment`, as in a tally
    last_attack: datetime
    threads: set[str] = field(default_factory=set)
    targets: set[str] = field(default_factory=set)
    reasons: set[Reason] = field(default_factory=set)  # any of these opens it, whatever the cascade finds
    revision: int = 0  # rises with every post that may change its incident
    notable_revision: int = 0  # the latest that could have opened it
    opened: bool = False  # it is an incident already, and stays one
    merged_into: str | None = None
    sent_at: datetime | None = None  # when Kafka got the post that opened it

    def covers(self, moment: datetime) -> bool:
        return self.first_attack - QUIET_GAP <= moment <= self.last_attack + QUIET_GAP

    def aftermath(self) -> tuple[datetime, datetime]:
        """The time in which a post to one of its targets, in any thread, may be a defender's."""
        return self.first_attack, self.last_attack + AFTERMATH

    def threads_read(self, sent: Iterable[Sent]) -> set[str]:
        """Its own threads, and those of the latest posts to its targets. `sent` is in order of arrival."""
        start, end = self.aftermath()
        timely = [post for post in sent if post.target_id in self.targets and start <= post.moment <= end]
        latest = sorted(timely, key=lambda post: post.moment)[-SIDE_POSTS:]
        return self.threads | {post.thread_id for post in latest}
