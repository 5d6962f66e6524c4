"""The gate: which threads are worth the cascade's reading, and which are read together.

It opens no incident. It keeps a small tally for each thread, target and author, so each post costs the same.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from detectors.incidents.filing import PostEvent
from detectors.roles.chances import chance, is_notable
from upstander.core.episode import QUIET_GAP, Tally
from upstander.core.post import ScoredPost
from upstander.core.signals import Signal

_SMALL_THREAD = 5  # posts; in one this short, an attack is aimed at its addressee, not at the topic
_ENOUGH_HOSTILITY = 1.0  # more than any one post has
_MAYBE_SEVERE = 0.1
_REMEMBERED_THREADS = 50


@dataclass(frozen=True)
class JoinRule:
    """What joins threads. Each thread with a personal attack raises a level, and other posts wear it down."""

    name: str
    limit: float
    decay: float
    public_rise: float  # for a comment in a long thread, where a direct attack adds 1
    public_decay: float

    def joins(self, tally: Tally, post: ScoredPost, *, direct: bool) -> bool:
        """Add a post to a tally, and say whether the tally's threads now belong together."""
        if post.score is None:
            return False  # an unread post is evidence of nothing, harmlessness included
        if not is_personal(post):
            tally.level = max(0.0, tally.level - (self.decay if direct else self.public_decay))
            return False
        if not (rise := 1.0 if direct else self.public_rise):
            return False
        _date(tally, post)
        if post.thread_id in tally.threads:
            return False
        tally.threads = [*tally.threads, post.thread_id][-_REMEMBERED_THREADS:]
        # Capped, so that the level falls back soon after the attacks stop.
        tally.level = min(tally.level + rise, self.limit + 1)
        return tally.level >= self.limit


ONE_TARGET = JoinRule("target", limit=1.2, decay=0.05, public_rise=0.4, public_decay=0.2)
ONE_AUTHOR = JoinRule("author", limit=2.2, decay=0.1, public_rise=0.0, public_decay=0.0)


def passes(thread: Tally, post: ScoredPost, *, counts: bool) -> bool:
    """Add a post to its thread's tally, and say whether the thread is worth reading because of it."""
    if counts and thread.posts < _SMALL_THREAD:
        thread.posts += 1
    if not is_notable(post):
        return False
    if counts:
        _date(thread, post)
        thread.level = min(thread.level + chance(post, Signal.HOSTILE), _ENOUGH_HOSTILITY)
    grave = post.distress or post.threat or chance(post, Signal.SEVERE) >= _MAYBE_SEVERE
    return grave or thread.level >= _ENOUGH_HOSTILITY


def is_small(thread: Tally) -> bool:
    return thread.posts < _SMALL_THREAD


def is_personal(post: ScoredPost) -> bool:
    return bool(post.flagged) and chance(post, Signal.AT_ADDRESSEE) >= 0.5


def thread_key(post: ScoredPost) -> str:
    return _key("gate", post.thread_id)


def links_of(event: PostEvent) -> Iterator[tuple[JoinRule, str]]:
    """The links that an event counts towards, each with the key of its tally."""
    if event.counts_for_target and event.target:
        yield ONE_TARGET, _key(ONE_TARGET.name, event.target)
        if event.post.author_id:
            yield ONE_AUTHOR, _key(ONE_AUTHOR.name, event.post.author_id)


@lru_cache(maxsize=8192)  # a batch asks for each key several times
def _key(name: str, subject: str) -> str:
    return hashlib.blake2b(f"{name}\0{subject}".encode(), digest_size=16).hexdigest()


def _date(tally: Tally, post: ScoredPost) -> None:
    """Widen a tally's span to the post. After a quiet gap, the tally starts again."""
    moment = post.moment
    first, last = tally.first_attack or moment, tally.last_attack or moment
    if not tally.level or not first - QUIET_GAP <= moment <= last + QUIET_GAP:
        tally.level, tally.threads, first, last = 0.0, [], moment, moment
    tally.first_attack, tally.last_attack = min(first, moment), max(last, moment)
