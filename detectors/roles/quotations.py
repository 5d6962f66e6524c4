"""Telling a post that only repeats somebody else's abuse from one that says it."""

from collections import deque
from collections.abc import Sequence

from detectors.roles.conversation import person_of
from detectors.text.quotation import fingerprint, split_quotations
from upstander.core.policy import NONE
from upstander.core.post import ScoredPost
from upstander.core.signals import Signal

_SEARCHED = 200  # the latest hostile posts, besides the post's parent and its thread's opening


def without_repeats(posts: Sequence[ScoredPost]) -> tuple[list[ScoredPost], dict[str, str]]:
    """The posts, with those that only repeat abuse made harmless, and the post that each of them repeats."""
    if not any(post.quoting for post in posts):
        return list(posts), {}
    by_id, prints = {post.id: post for post in posts}, dict[str, str]()
    hostile: deque[ScoredPost] = deque(maxlen=_SEARCHED)
    repeated = {}

    def source_of(post: ScoredPost, passage: str) -> str | None:
        for other in (*filter(None, map(by_id.get, (post.thread_id, post.parent_id or ""))), *hostile):
            if other.id not in prints:
                prints[other.id] = fingerprint(other.text)
            if person_of(other) != person_of(post) and passage in prints[other.id]:
                return other.id
        return None

    for post in posts:
        if post.quoting:
            passages = filter(None, map(fingerprint, split_quotations(post.text)[1]))
            if (sources := [source_of(post, passage) for passage in passages]) and all(sources):
                repeated[post.id] = str(sources[-1])
        if (post.flagged or post.hostility) and post.id not in repeated:
            hostile.append(post)
    return [harmless(post) if post.id in repeated else post for post in posts], repeated


def harmless(post: ScoredPost) -> ScoredPost:
    return post.replace(flagged=False, threat=False, hostility=NONE, harms=(), signals=(0,) * len(Signal))
