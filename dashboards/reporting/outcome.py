"""What a scan found, and what it could not read."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from functools import cached_property
from typing import TypeVar

from upstander.core.incident import SEVERITIES, Evidence, Incident
from upstander.core.policy import Kind
from upstander.core.post import ScoredPost
from upstander.core.versions import source_of

Judged = TypeVar("Judged", Evidence, ScoredPost)


class Unread(StrEnum):
    LANGUAGE = "language"
    MEDIA = "media"
    EMPTY = "empty"


class Outcome:
    """`posts` are as they were filed, so a post and its edits are one. `rejected` counts rows."""

    def __init__(self, posts: Iterable[ScoredPost], found: Iterable[Incident], *, rejected: int = 0) -> None:
        self.posts = {(post.platform, post.id): post for post in posts}
        self.rejected = rejected
        ordered = sorted(found, key=_urgency, reverse=True)
        self.incidents = [each for each in ordered if each.kinds or each.reasons]
        self.calm = [each for each in ordered if not (each.kinds or each.reasons)]  # from --all-threads

    @cached_property
    def unread(self) -> Counter[Unread]:
        return Counter(filter(None, map(_why_unread, self.posts.values())))

    @cached_property
    def unseen(self) -> list[ScoredPost]:
        """The unread posts in which a person could see something. Those with a text are first."""
        return [
            post
            for why in (Unread.LANGUAGE, Unread.MEDIA)
            for post in self.posts.values()
            if _why_unread(post) == why
        ]

    @property
    def read(self) -> int:
        return len(self.posts) - self.unread.total()

    @cached_property
    def undated(self) -> int:
        return sum(not (post.deleted or source_of(post, "created_at")) for post in self.posts.values())

    @cached_property
    def unopened(self) -> list[tuple[str, str]]:
        """The platform and id of each missing opening post whose comments do not say whom they answer."""
        answered = (
            (post.platform, post.thread_id)
            for post in self.posts.values()
            if post.parent_id == post.thread_id and not post.target_id
        )
        return [key for key in dict.fromkeys(answered) if key not in self.posts]

    @cached_property
    def strays(self) -> list[ScoredPost]:
        """The posts that are flagged or show distress, but are in no incident. The gravest are first."""
        covered = {(incident.platform, post.id) for incident in self.incidents for post in incident.posts}
        return gravest(p for key, p in self.posts.items() if (p.flagged or p.distress) and key not in covered)


def gravest(posts: Iterable[Judged]) -> list[Judged]:
    """Distress first, then threats, then by hostility and score."""
    return sorted(posts, key=lambda p: (p.distress, p.threat, p.hostility or 0, p.score or 0), reverse=True)


def _urgency(incident: Incident) -> tuple[int, bool, int]:
    attacks = sum(bool(post.flagged) for post in incident.posts)
    return SEVERITIES.index(incident.severity), Kind.WELFARE in incident.kinds, attacks


def _why_unread(post: ScoredPost) -> Unread | None:
    wiped = post.deleted and source_of(post, "text")  # a deleted post's text is dropped once it is read
    if not (post.text.strip() or wiped):
        return Unread.MEDIA if post.media else Unread.EMPTY
    return Unread.LANGUAGE if post.score is None else None
