"""Filing posts: which version stands, which thread it is in, and whom it addresses, in any arrival order."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from upstander.core.post import ScoredPost
from upstander.core.versions import as_kept, gravity, is_another_post, joined, source_of

_LONG_CHAIN = 8  # waiting replies


@dataclass(frozen=True)
class PostEvent:
    """Something new about a post. Each post counts once in its thread and once towards its target."""

    post: ScoredPost
    target: str | None = None
    counts_in_thread: bool = False
    counts_for_target: bool = False
    moved_from: str | None = None
    vacated: bool = True  # no post is left under `moved_from`


def addressee(post: ScoredPost, parent: ScoredPost | None) -> str | None:
    """The owner of the inbox it was sent to, else the author it replies to. Never its own author."""
    candidates = (post.target_id, parent.author_id if parent else None)
    return next((person for person in candidates if person not in (None, post.author_id)), None)


class ThreadIndex:
    """Works on `posts` in place. They must include the new posts' versions, parents and waiting replies."""

    def __init__(self, posts: dict[str, ScoredPost]) -> None:
        self._posts = posts
        self._replies: dict[str | None, list[str]] = defaultdict(list)
        self._sent_ahead: dict[str, list[str]] = defaultdict(list)  # by the thread that they were put in
        for post in posts.values():
            self._replies[post.parent_id].append(post.id)
        self._coming: dict[str, ScoredPost] = {}
        self._last_threads: dict[str, str] = {}
        self.refused: list[ScoredPost] = []  # those whose id is another post's

    def add(self, batch: Sequence[ScoredPost]) -> list[PostEvent]:
        """A post that is already filed gives no event, so a replay changes nothing."""
        self._coming, self._last_threads = {post.id: post for post in reversed(batch)}, {}
        return [
            event
            for post in batch
            for event in (self._revise(post) if post.id in self._posts else self._file(post))
        ]

    def _file(self, post: ScoredPost) -> list[PostEvent]:
        waiting = self._waiting(post, post.id)
        self._posts[post.id] = post = self._placed(as_kept(post), look_ahead=len(waiting) > _LONG_CHAIN)
        events = [PostEvent(post, self._addressee(post), counts_in_thread=True, counts_for_target=True)]
        events += self._move(waiting, post.id, post.thread_id) + self._answered(post)
        if len(waiting) > _LONG_CHAIN:
            self._sent_ahead[post.thread_id].append(post.id)
        self._replies[post.parent_id].append(post.id)
        return events

    def _revise(self, later: ScoredPost) -> list[PostEvent]:
        stored = self._posts[later.id]
        if is_another_post(stored, later):
            self.refused.append(later)
            return []
        if (post := joined(stored, later)) == stored:
            return []
        if post.thread_id != stored.thread_id:
            post = self._placed(post, look_ahead=False)
        self._posts[post.id], target, left = post, self._addressee(post), stored.thread_id
        if post.parent_id != stored.parent_id:
            self._replies[stored.parent_id].remove(post.id)
            self._replies[post.parent_id].append(post.id)
        moved, graver = post.thread_id != left, gravity(post) > gravity(stored)
        redirected = (target, post.author_id) != (self._addressee(stored), stored.author_id)
        recounted = graver or moved or post.moment != stored.moment
        moved_from = left if moved else None
        events = [PostEvent(post, target, recounted, recounted or redirected, moved_from, left == post.id)]
        events += self._move(self._waiting(post, left), left, post.thread_id, vacated=left == post.id)
        return events + (self._answered(post) if post.author_id != stored.author_id else [])

    def _placed(self, post: ScoredPost, *, look_ahead: bool) -> ScoredPost:
        """A reply that is filed under its parent's id belongs in its parent's thread."""
        if post.thread_id != post.parent_id:
            return post
        if parent := self._posts.get(post.thread_id):
            return post if parent.thread_id == post.thread_id else post.replace(thread_id=parent.thread_id)
        return post.replace(thread_id=self._last_thread(post.thread_id)) if look_ahead else post

    def _last_thread(self, name: str) -> str:
        """Where the batch will put this post's replies. Else a chain sent newest first moves at each link."""
        passed: dict[str, None] = {}
        while name not in self._last_threads and name not in passed:
            passed[name] = None
            if (post := self._posts.get(name) or self._coming.get(name)) is None:
                break
            name = post.thread_id
            if source_of(post, "thread_id"):
                break
        self._last_threads |= dict.fromkeys(passed, thread := self._last_threads.get(name, name))
        return thread

    def _waiting(self, post: ScoredPost, thread: str) -> list[str]:
        """The replies below a post that are in `thread` only because it was."""
        if post.thread_id == thread:
            return []
        # Those that were sent ahead may not yet be linked to it.
        found, unread = dict[str, None](), [*self._replies[post.id], *self._sent_ahead.get(thread, ())]
        for name in unread:
            reply = self._posts[name]
            follows = thread == post.id or not source_of(reply, "thread_id")
            if reply.thread_id == thread and follows and name not in found:
                found[name] = None
                unread += self._replies[name]
        return list(found)

    def _move(self, replies: list[str], old: str, new: str, *, vacated: bool = True) -> list[PostEvent]:
        events = []
        if replies and old != new:
            self._sent_ahead[new] += self._sent_ahead.pop(old, [])
        for name in replies if old != new else ():
            self._posts[name] = reply = self._posts[name].replace(thread_id=new)
            events.append(PostEvent(reply, counts_in_thread=True, moved_from=old, vacated=vacated))
        return events

    def _answered(self, post: ScoredPost) -> list[PostEvent]:
        """Replies that came first have only now an addressee."""
        return [
            PostEvent(reply, target, counts_for_target=True)
            for reply in map(self._posts.__getitem__, self._replies[post.id])
            if addressee(reply, None) is None and (target := addressee(reply, post))
        ]

    def _addressee(self, post: ScoredPost) -> str | None:
        return addressee(post, self._posts.get(post.parent_id or ""))
