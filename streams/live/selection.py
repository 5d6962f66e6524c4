"""Which of a feed's posts to keep: those in some languages, or those that involve some accounts."""

import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import regex

from upstander.core.post import Post
from upstander.feeds.live.source import Event

Key = tuple[str, str]  # a post's platform and id
_REMEMBERED_POSTS = 200_000
_LAG_CHECK_SECONDS = 10


@dataclass(frozen=True)
class Limits:
    """An empty set is no limit. Accounts are ids or names, casefolded."""

    languages: frozenset[str] = frozenset()
    accounts: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.languages or self.accounts)

    def names_any(self, accounts: Collection[str | None]) -> bool:
        return any(name and name.casefold() in self.accounts for name in accounts)

    def involves(self, post: Post, others: Collection[str]) -> bool:
        named = (post.author_id, post.author_name, post.target_id, *others)
        return self.names_any(named) or (
            "@" in post.text and bool(self._mention.search(post.text.casefold()))
        )

    def is_in_language(self, post: Post) -> bool:
        """By its tag or by its text: many people never change the language that their app declares."""
        if not self.languages or post.language in self.languages:
            return True
        from detectors.text.language import identify  # slow to import

        found = identify(post.text, post.language)
        return found.main in self.languages or not (
            found.partly_unread or self.languages.isdisjoint(found.scored)
        )

    @cached_property
    def _mention(self) -> regex.Pattern[str]:
        return regex.compile(r"@\L<accounts>(?![a-z0-9_@])", accounts=self.accounts)


class Selection:
    """Also keeps the edits and deletions of a post that was kept and, for `accounts`, the replies to one.

    A kept post is known from memory or from Postgres. One that an earlier run sent may be in neither, while
    it waits in Kafka. So every deletion is kept until the workers have reached what this run remembers.
    """

    def __init__(
        self,
        limits: Limits,
        stored: Callable[[Collection[Key]], Awaitable[set[Key]]],
        backlog_seconds: Callable[[], Awaitable[float]],
    ) -> None:
        self._limits, self._stored, self._backlog_seconds = limits, stored, backlog_seconds
        self._kept: set[Key] = set()
        self._since, self._next_check, self._knows_all = time.monotonic(), 0.0, False

    async def posts(self, events: Sequence[Event]) -> list[Post]:
        offered = [post for event in events for post in event.posts]
        if not self._limits:
            return offered
        if len(self._kept) > _REMEMBERED_POSTS:
            self._kept, self._since, self._knows_all = set(), time.monotonic(), False
        if any(post.deleted for post in offered):
            await self._check_backlog()
        unknown = {key for post in offered for key in self._related(post)} - self._kept
        self._kept |= await self._stored(unknown) if unknown else set()
        return [post for event in events for post in self._chosen(event)]

    def wants_reject(self, event: Event) -> bool:
        """An unreadable message is kept, unless it is known to involve only other people."""
        return not (self._limits.accounts and event.accounts) or self._limits.names_any(event.accounts)

    def _chosen(self, event: Event) -> list[Post]:
        """One wanted part of a long post keeps them all. A comment keeps its empty opening post."""
        threads = set()
        for post in event.posts:
            if self._wants(post, event.accounts):
                self._kept.add((post.platform, post.id))
                threads.add(post.thread_id)
        return [
            post
            for post in event.posts
            if (post.platform, post.id) in self._kept or (post.id in threads and not post.text)
        ]

    def _wants(self, post: Post, accounts: Collection[str]) -> bool:
        if (post.platform, post.id) in self._kept:
            return True
        if post.deleted and not post.text:
            return not self._knows_all
        limits = self._limits
        answers_kept = not self._kept.isdisjoint(self._related(post))
        if limits.accounts and not (answers_kept or limits.involves(post, accounts)):
            return False
        return limits.is_in_language(post)

    def _related(self, post: Post) -> list[Key]:
        ids = [post.id] if post.deleted or post.edited_at else []
        above = [post.parent_id, post.thread_id] if self._limits.accounts else []
        return [(post.platform, each) for each in (*ids, *above) if each]

    async def _check_backlog(self) -> None:
        if not self._knows_all and (now := time.monotonic()) >= self._next_check:
            self._knows_all = await self._backlog_seconds() < now - self._since
            self._next_check = now + _LAG_CHECK_SECONDS
