"""Invented posts for the tests."""

from datetime import UTC, datetime, timedelta
from itertools import count

from upstander.core.post import Post, Verdict, with_verdict

START = datetime(2026, 1, 5, 9, 0, tzinfo=UTC)
INSULTS = [
    "你就是个恶心的傻逼废物",
    "you are an ugly worthless bitch",
    "滚吧你这个脑残贱人",
    "shut up you stupid fat loser",
]
REMARKS = ["今天的晚霞真好看", "what time does it start?", "谢谢分享，学到了", "that looks like a great trip"]


def thread(name, *, attacks, remarks):
    """A harmless opening post, then attacks by different people, then harmless remarks."""
    texts = [REMARKS[0], *(INSULTS[i % 4] for i in range(attacks)), *(REMARKS[i % 4] for i in range(remarks))]
    return [
        {
            "id": f"{name}-{i}",
            "thread_id": name,
            "parent_id": f"{name}-0" if i else None,
            "author_id": f"{name}-person-{i}",
            "created_at": (START + timedelta(minutes=i)).isoformat(),
            "text": text,
        }
        for i, text in enumerate(texts)
    ]


def mixed_feed(name, threads):
    """Twenty posts a thread, and a pile-on in every fourth. Returns the posts and those threads' ids."""
    hostile = {f"{name}{n}" for n in range(0, threads, 4)}
    names = [f"{name}{n}" for n in range(threads)]
    return [
        p for n in names for p in thread(n, attacks=14 * (n in hostile), remarks=19 - 14 * (n in hostile))
    ], hostile


class Script:
    """Writes already-scored posts, one a minute, for tests of decisions that should not depend on a model."""

    def __init__(self):
        self.posts = []
        self.now = START
        self._ids = count()

    def say(
        self, author, score=0.02, *, thread="t", text="you...", threat=False, id=None, words=(), **fields
    ):
        self.now += timedelta(minutes=1)
        fields.setdefault("created_at", self.now)
        post = Post(id=id or f"p{next(self._ids)}", text=text, thread_id=thread, author_id=author, **fields)
        verdict = (
            Verdict("fr")
            if score is None
            else Verdict(fields.get("language", "en"), score, score >= 0.4, threat, words, "scripted")
        )
        self.posts.append(with_verdict(post, verdict, self.now))
        return post.id

    def crowd(self, size, score=0.02, **fields):
        for _ in range(size):
            self.say(f"crowd{len(self.posts)}", score, **fields)
