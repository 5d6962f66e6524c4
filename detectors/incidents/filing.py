"""Filing posts: which version stands, which thread it is in, and whom it addresses, in any arrival order."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from upstander.core.policy import ABUSE
from upstander.core.post import VERDICT_FIELDS, ScoredPost

_NEVER = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class PostEvent:
    """Something new about a post. Each post counts once in its thread and once towards its target."""

    post: ScoredPost
    target: str | None = None
    counts_in_thread: bool = False
    counts_for_target: bool = False
    moved_from: str | None = None


def addressee(post: ScoredPost, parent: ScoredPost | None) -> str | None:
    """The owner of the inbox it was sent to, else the author it replies to. Never its own author."""
    candidates = (post.target_id, parent.author_id if parent else None)
    return next((person for person in candidates if person not in (None, post.author_id)), None)


class ThreadIndex:
    """Works on `posts` in place. They must include the new posts' versions, parents and waiting replies."""

    def __init__(self, posts: dict[str, ScoredPost]) -> None:
        self._posts = posts
        self._replies: dict[str | None, list[str]] = defaultdict(list)
        for post in posts.values():
            self._replies[post.parent_id].append(post.id)

    def add(self, batch: Iterable[ScoredPost]) -> list[PostEvent]:
        """A post that is already filed gives no event, so a replay changes nothing."""
        return [
            event
            for post in batch
            for event in (self._revise(post) if post.id in self._posts else self._file(post))
        ]

    def _file(self, post: ScoredPost) -> list[PostEvent]:
        parent = self._posts.get(post.parent_id or "")
        if parent and post.thread_id == parent.id != parent.thread_id:
            post = replace(post, thread_id=parent.thread_id)
        if post.deleted and not (post.flagged or post.distress):
            post = replace(post, text="")
        self._posts[post.id] = post
        events = [PostEvent(post, addressee(post, parent), counts_in_thread=True, counts_for_target=True)]
        events += self._move_replies(post)
        for reply in map(self._posts.__getitem__, self._replies[post.id]):
            if addressee(reply, None) is None and (target := addressee(reply, post)):
                events.append(PostEvent(reply, target, counts_for_target=True))
        self._replies[post.parent_id].append(post.id)
        return events

    def _move_replies(self, post: ScoredPost) -> list[PostEvent]:
        """Bring into the post's thread the replies that were waiting under its id."""
        moved = []
        waiting = list(self._replies[post.id]) if post.thread_id != post.id else []
        for reply_id in waiting:
            if (reply := self._posts[reply_id]).thread_id == post.id:
                self._posts[reply_id] = reply = replace(reply, thread_id=post.thread_id)
                moved.append(PostEvent(reply, counts_in_thread=True, moved_from=post.id))
                waiting += self._replies[reply_id]
        return moved

    def _revise(self, later: ScoredPost) -> list[PostEvent]:
        stored = self._posts[later.id]
        if stored.erased:
            return []
        post = replace(stored, deleted=stored.deleted or later.deleted, edited=stored.edited or later.edited)
        if _standing(later) > _standing(stored):
            fields = ("text", "edited_at", *VERDICT_FIELDS)
            post = replace(post, **{name: getattr(later, name) for name in fields})
        if post.deleted and not (post.flagged or post.distress):
            post = replace(post, text="")
        if post == stored:
            return []
        self._posts[post.id] = post
        counts = _standing(post)[:-1] > _standing(stored)[:-1]
        return [PostEvent(post, addressee(post, self._posts.get(post.parent_id or "")), counts, counts)]


def _standing(post: ScoredPost) -> tuple[bool, int, bool, datetime]:
    """The latest version stands, except that no edit or deletion takes back an attack or distress."""
    return (
        post.threat,
        (post.hostility or ABUSE) if post.flagged else 0,
        post.distress,
        post.edited_at or _NEVER,
    )
