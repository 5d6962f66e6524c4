"""Joining a post's versions: the original, its edits and its deletion. Their order does not matter."""

from datetime import UTC, datetime

from upstander.core.policy import ABUSE
from upstander.core.post import FROM_ORIGINAL, MAX_MEDIA, SOURCED_FIELDS, VERDICT_FIELDS, ScoredPost

REUSED_ID = "its id is that of a post by another author or in another thread; ids are unique in a platform"
_NEVER = datetime.min.replace(tzinfo=UTC)


def is_another_post(stored: ScoredPost, later: ScoredPost) -> bool:
    """Whether two posts only share an id. Joined, one would be lost, or pinned on the other's author."""
    named = stored.author_id and later.author_id
    if named and stored.author_id != later.author_id:
        return True
    if stored.thread_id == later.thread_id or later.text in ("", stored.text):
        return False
    if not named and source_of(stored, "thread_id") and source_of(later, "thread_id"):
        return True
    return any(_originals_differ(stored, later, name) for name in ("thread_id", "parent_id"))


def _originals_differ(stored: ScoredPost, later: ScoredPost, name: str) -> bool:
    """An edit may move a post. So may an export, which takes a post with comments to open its own thread."""
    values = {getattr(post, name) for post in (stored, later) if source_of(post, name) == FROM_ORIGINAL}
    return len(values - {stored.id}) > 1


def joined(stored: ScoredPost, later: ScoredPost) -> ScoredPost:
    """The gravest version's text and verdict, with each other field from the version that best knows it."""
    values: dict[str, object] = {}
    for name in SOURCED_FIELDS[1:]:
        ours, theirs = getattr(stored, name), getattr(later, name)
        better = source_of(later, name) - source_of(stored, name)
        # A stored thread may have been resolved through the post's parent, and a name may have expired.
        if better > 0 or (not better and name != "thread_id" and ours and theirs and theirs < ours):
            values[name] = theirs
    if not (source_of(stored, "thread_id") or source_of(later, "thread_id")) and "parent_id" in values:
        values["thread_id"] = later.thread_id
    if _standing(later) > _standing(stored):
        values |= {name: getattr(later, name) for name in ("text", "edited_at", *VERDICT_FIELDS)}
    values |= {
        name: getattr(stored, name) or getattr(later, name) for name in ("deleted", "edited", "erased")
    }
    values["url"] = min(filter(None, (stored.url, later.url)), default=None)
    if stored.media != later.media:
        both = sorted({*stored.media, *later.media})[:MAX_MEDIA]
        values["media"] = tuple(both) if stored.media and later.media else stored.media or later.media
    values["sources"] = tuple(max(source_of(stored, name), source_of(later, name)) for name in SOURCED_FIELDS)
    return as_kept(stored.replace(**values))


def as_kept(post: ScoredPost) -> ScoredPost:
    """Deleting a post removes its text, unless that is evidence. Erasing its author always does."""
    if post.erased:
        return post.replace(author_name=None, text="", words=(), url=None, media=())
    harmless = not (post.flagged or post.distress)
    return post.replace(text="", url=None, media=()) if post.deleted and harmless else post


def source_of(post: ScoredPost, name: str) -> int:
    """For a post that was stored without its sources, each field that it has is taken as the original's."""
    if post.sources:
        return post.sources[SOURCED_FIELDS.index(name)]
    defaulted = name == "thread_id" and post.thread_id in (post.id, post.parent_id)
    return 0 if defaulted or getattr(post, name) is None else FROM_ORIGINAL


def gravity(post: ScoredPost) -> int:
    """A threat outranks any other abuse, and abuse outranks distress. Harmless is 0. It is stored."""
    return 8 * post.threat + 2 * (post.hostility or ABUSE) * bool(post.flagged) + post.distress


def _standing(post: ScoredPost) -> tuple[object, ...]:
    """The latest version stands, except that no edit or deletion takes back an attack or distress.

    The parts of a long post have one date. If one of them is unread, the others cannot clear the post.
    """
    said = source_of(post, "text") > 0, post.score is None and not source_of(post, "text")
    return gravity(post), said, post.edited_at or _NEVER, post.score is None, post.score or 0.0
