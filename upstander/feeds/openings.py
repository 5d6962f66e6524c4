"""Which threads of a run have their opening post."""

import sqlite3
import weakref
from collections.abc import Iterator

from upstander.core.post import Post
from upstander.feeds.mending import fitting_id

_TABLES = """
CREATE TABLE posts (platform, id, has_text, PRIMARY KEY (platform, id)) WITHOUT ROWID;
CREATE TABLE answered (platform, id, UNIQUE (platform, id));
CREATE TABLE excerpts (platform, id, post, UNIQUE (platform, id));
"""
_MISSING = """
SELECT platform, id, count(*) OVER () FROM answered LEFT JOIN posts USING (platform, id)
WHERE has_text IS NULL ORDER BY answered.rowid LIMIT 1
"""
_NEEDED = """
SELECT post FROM excerpts LEFT JOIN posts USING (platform, id)
WHERE has_text IS NOT 1 ORDER BY excerpts.rowid
"""


def excerpt_id(thread_id: str) -> str | None:
    """The id of the post that holds an excerpt, such as the title, of a thread's opening post."""
    return fitting_id(f"{thread_id}#excerpt")


def is_excerpt(post: Post) -> bool:
    return bool("#" in post.id and post.thread_id and post.id == excerpt_id(post.thread_id))


class Openings:
    """The ids are in a temporary database, which moves to disk as it grows."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.executescript(_TABLES)

    def add(self, post: Post) -> None:
        self._database.execute(
            "INSERT INTO posts VALUES (?, ?, ?) "
            "ON CONFLICT (platform, id) DO UPDATE SET has_text = 1 WHERE excluded.has_text",
            (post.platform, post.id, bool(post.text)),
        )
        if post.parent_id and post.thread_id in (None, post.parent_id) and not post.target_id:
            self._database.execute(
                "INSERT OR IGNORE INTO answered VALUES (?, ?)", (post.platform, post.parent_id)
            )

    def hold(self, excerpt: Post) -> None:
        """Keep an excerpt back. Beside the whole opening post, it would count the same words twice."""
        self._database.execute(
            "INSERT OR IGNORE INTO excerpts VALUES (?, ?, ?)",
            (excerpt.platform, excerpt.thread_id, excerpt.model_dump_json()),
        )

    def needed_excerpts(self) -> Iterator[Post]:
        """The excerpts that were held and whose opening post has not come with its text."""
        return (Post.model_validate_json(post) for (post,) in self._database.execute(_NEEDED))

    def missing(self) -> tuple[str, str, int] | None:
        """The platform and id of the first missing opening post, and how many are missing.

        One counts only if a comment answers it without saying whom it addresses.
        """
        first: tuple[str, str, int] | None = self._database.execute(_MISSING).fetchone()
        return first
