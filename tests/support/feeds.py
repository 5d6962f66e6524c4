"""Invented posts for the tests."""

from datetime import UTC, datetime, timedelta
from itertools import count

from upstander.core.post import Post, Verdict, with_verdict
from upstander.core.signals import AIMS, CERTAIN, Signal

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

    def say(self, author, score=0.02, *, thread="t", text="you...", id=None, live=False, **fields):
        """`fields` are those of a Post, and the options of `verdict`."""
        self.now += timedelta(minutes=1)
        fields.setdefault("created_at", self.now)
        options = {name: fields.pop(name) for name in fields.keys() - Post.model_fields.keys()}
        post = Post(id=id or f"p{next(self._ids)}", text=text, thread_id=thread, author_id=author, **fields)
        judged = Verdict("fr") if score is None else verdict(score, fields.get("language", "en"), **options)
        self.posts.append(with_verdict(post, judged, self.now, live=live))
        return post.id

    def crowd(self, size, score=0.02, **fields):
        for _ in range(size):
            self.say(f"crowd{len(self.posts)}", score, **fields)

    def quarrel(self, thread, rounds=3, people=("kim", "lee")):
        """Two people trade insults under a third's post."""
        last = self.say("host", thread=thread, id=thread, text="which phone is better?")
        last = self.say(people[1], thread=thread, parent_id=last, text="the cheap one")
        for author in people * rounds:
            last = self.say(author, 0.9, thread=thread, parent_id=last, text="you are a clueless idiot")

    def outrage(self, thread, size=8):
        self.say("newsdesk", thread=thread, id=thread, text="the minister has resigned")
        self.crowd(size, 0.9, thread=thread, parent_id=thread, aim="figure", text="he is a corrupt pig")


def verdict(
    score,
    language="en",
    *,
    threat=False,
    words=(),
    hostility=None,
    harms=(),
    distress=False,
    aim="addressee",
    stance=None,
    quoting=False,
):
    """What a sure model would say. `aim` is addressee, private, figure or group; `stance` is the policy's."""
    flagged = score >= 0.4
    hostility = (3 if threat else 2 * flagged) if hostility is None else hostility
    harms = harms or ("threat",) * threat
    said = {"SEVERE_THREAT": threat, "SEVERE": hostility == 3, "DISTRESS": distress}
    said |= dict.fromkeys((name.upper() for name in (*harms, *filter(None, [stance]))), True)
    chances = {signal: 0.9 if said.get(signal.name) else 0.01 for signal in Signal}
    chances |= {signal: 0.88 if signal.name == f"AT_{aim.upper()}" else 0.04 for signal in AIMS}
    chances |= {Signal.ABUSE: score, Signal.HOSTILE: max(score, 0.95 if hostility else 0.04)}
    signals = tuple(round(CERTAIN * chances[signal]) for signal in Signal)
    return Verdict(
        language, score, flagged, threat, words, "scripted", hostility, harms, distress, quoting, signals
    )
