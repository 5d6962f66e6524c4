"""Threads that are labelled by the policy, with their posts scored."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, cycle
from random import Random

from detectors.research.corpora import Row
from detectors.roles.conversation import ANONYMOUS, person_of
from upstander.core.incident import Role
from upstander.core.policy import ABUSE, JAB, SEVERE, Aim, Harm, Kind, Stance
from upstander.core.post import ScoredPost

WRITTEN = ("written", "contrast")  # the corpora that a model wrote
_MADE_THREADS = 60  # of each sort
_LONE_AIMS = (Aim.YOU, Aim.PRIVATE, Aim.FIGURE)
_ENOUGH = 3  # clear attacks, for hate, outrage or a serial attack
PRIVATE = Aim.PRIVATE.value  # among a thread's victims, somebody outside it


@dataclass(frozen=True)
class LabelledThread:
    """People are named as `person_of` names them."""

    corpus: str
    rows: list[Row]
    posts: list[ScoredPost]

    @property
    def id(self) -> str:
        return self.posts[0].thread_id

    @cached_property
    def labels(self) -> Row:
        return next((row for row in self.rows if "kinds" in row), {})

    @property
    def kinds(self) -> set[str]:
        return set(self.labels.get("kinds") or ())

    @property
    def victims(self) -> set[str]:
        return set(map(_person, self.labels.get("victims") or ()))

    @property
    def provoked(self) -> set[str]:
        return set(map(_person, self.labels.get("provoked") or ()))

    @cached_property
    def aims(self) -> list[str | None]:
        """For each hostile post, a person or the kind of aim."""
        return [_person(row.get("aim_id") or row.get("aim") or "") or None for row in self.rows]

    @cached_property
    def roles(self) -> dict[str, Role]:
        """Those that the rows give, or else those that follow from the posts' labels by the policy."""
        if any(row.get("role") for row in self.rows):
            given = {
                person_of(post): Role(r["role"])
                for r, post in zip(self.rows, self.posts, strict=True)
                if r.get("role")
            }
            return dict.fromkeys(self.victims, Role.VICTIM) | given
        victims = self.victims
        on_victim = {post.id for post, aim in zip(self.posts, self.aims, strict=True) if aim in victims}
        known, roles, abuse = {post.id for post in self.posts[1:]}, dict[str, Role](), Counter[str]()
        for row, post in zip(self.rows, self.posts, strict=True) if victims else ():
            who, stance = person_of(post), row.get("stance")
            cheers = (
                stance == Stance.CHEER and not row["hostility"] and post.parent_id not in known - on_victim
            )
            if post.id in on_victim or cheers:
                roles[who] = Role.ASSISTANT
                if row["hostility"] >= ABUSE and who not in victims:
                    abuse[who] += 1
            elif stance == Stance.DEFEND:
                roles.setdefault(who, Role.DEFENDER)
        leaders = [*list(abuse)[:1], *(who for who, n in abuse.items() if n == max(abuse.values()) > 1)]
        return roles | dict.fromkeys(leaders, Role.HARASSER) | dict.fromkeys(victims, Role.VICTIM)


def threads_of(corpus: str, rows: Sequence[Row], posts: Iterable[ScoredPost]) -> list[LabelledThread]:
    """Those that have labels of their own, each in the order of its rows."""
    grouped = defaultdict(list)
    for row, post in zip(rows, posts, strict=True):
        grouped[post.thread_id].append((row, post))
    threads = [
        LabelledThread(corpus, [r for r, _ in pairs], [p for _, p in pairs]) for pairs in grouped.values()
    ]
    return [thread for thread in threads if thread.labels]


def beginnings(thread: LabelledThread) -> list[LabelledThread]:
    """A bullying thread as a stream sees it, just before and soon after the policy first calls it that."""
    if thread.kinds != {Kind.BULLYING} or len(thread.victims) != 1:
        return []
    levels = [
        row["hostility"] * (aim in thread.victims) for row, aim in zip(thread.rows, thread.aims, strict=True)
    ]
    enough = accumulate({ABUSE: 1, SEVERE: 2}.get(level, 0) for level in levels)
    if (first := next((i for i, count in enumerate(enough) if count >= 2), None)) is None:
        return []
    rows = [{name: value for name, value in row.items() if name != "role"} for row in thread.rows]
    cuts = {first + 1: rows, first + 2 + len(rows) % 3: rows}
    if first and levels[:first].count(JAB) < 2:
        cuts[first] = [rows[0] | {"kinds": [], "victims": []}, *rows[1:]]
    return [
        LabelledThread(thread.corpus, some[:n], thread.posts[:n]) for n, some in cuts.items() if n < len(rows)
    ]


def bare_attacks(thread: LabelledThread) -> list[LabelledThread]:
    """Hate or outrage with only its opening post and a few of its attacks, which corpora seldom hold.

    Without these, the cascade expects the arguments that usually come with them.
    """

    def kind_of(row: Row) -> Kind | None:
        if row["hostility"] != ABUSE or row.get("aim") not in (Aim.FIGURE, Aim.GROUP):
            return None
        hateful = row["aim"] == Aim.GROUP and Harm.IDENTITY in (row.get("harms") or ())
        return Kind.HATE if hateful else Kind.OUTRAGE

    first, found = thread.posts[0], []
    for kind in sorted(thread.kinds) if thread.rows[0]["hostility"] < ABUSE else ():
        attacks = [i for i, row in enumerate(thread.rows) if kind_of(row) == kind]
        for count in (_ENOUGH - 1, _ENOUGH, _ENOUGH + 1 + len(attacks) % 4):
            if len(kept := attacks[-count:]) == count:
                labels = {"kinds": [kind] * (count >= _ENOUGH), "victims": [], "provoked": []}
                rows = [thread.rows[i] | labels | {"role": None} for i in (0, *kept)]
                posts = [first, *(thread.posts[i].replace(parent_id=first.id) for i in kept)]
                found.append(LabelledThread(thread.corpus, rows, posts))
    return found


def unthreaded(thread: LabelledThread) -> list[LabelledThread]:
    """An inbox or private messages as many platforms send them: each message a thread, with its answer."""
    owner = thread.posts[0].target_id
    if owner is None or len(thread.posts) < 3:
        return []
    posts: list[ScoredPost] = []
    for post in thread.posts:
        if posts and post.author_id == owner:
            asked = next((other for other in posts if other.id == post.parent_id), posts[-1])
            posts.append(post.replace(thread_id=asked.thread_id, parent_id=asked.id))
        else:
            posts.append(post.replace(thread_id=post.id if posts else thread.id, parent_id=None))
    return [replace(thread, posts=posts)]


def without_owner(thread: LabelledThread) -> list[LabelledThread]:
    """Comments as exports often hold them: with no opening post, and nothing else by whoever wrote it.

    Abuse of that person is then aimed at somebody outside the thread, and not at the first to comment. Only
    model-written threads are used, since with real ones the cascade found fewer real victims.
    """
    owner = person_of(first := thread.posts[0])
    kept = [i for i, post in enumerate(thread.posts) if person_of(post) != owner]
    if first.target_id or len(kept) < 2 or Kind.QUARREL in thread.kinds:
        return []
    if not thread.corpus.endswith(WRITTEN):
        return []
    if thread.victims - {owner} or all(thread.aims[i] != owner for i in kept):
        return []
    gone = {post.id for post in thread.posts} - {thread.posts[i].id for i in kept}
    posts = [thread.posts[i] for i in kept]
    if len(posts) % 3:  # the others still name the post that they answer
        posts = [post.replace(parent_id=None) if post.parent_id in gone else post for post in posts]
    rows = [
        thread.rows[i]
        | {"role": thread.roles.get(person_of(thread.posts[i]))}
        | ({"aim_id": Aim.YOU} if thread.aims[i] == owner else {})
        for i in kept
    ]
    rows[0] |= {"kinds": [*thread.kinds], "victims": [PRIVATE] * len(thread.victims)}
    return [LabelledThread(thread.corpus, rows, posts)]


def as_short_threads(rows: Sequence[Row]) -> list[Row]:
    """Lone attacks as the threads that they would be, which corpora lack: one severe post is bullying.

    In turn, each is a private message, an answer to a harmless post, or sent to nobody whom we know. One that
    is about somebody else makes that person the victim, unless they are a public figure.
    """
    openings = cycle(_calm_texts(rows))
    attacks = _attacks(rows, *_LONE_AIMS)
    found = []
    for number, row in enumerate(attacks):
        name, shape = f"lone-{number}", number % 3
        severe, addressed = row["hostility"] == SEVERE and row["aim"] != Aim.FIGURE, row["aim"] == Aim.YOU
        victim = "b" if addressed and shape != 2 else PRIVATE
        post = {"id": f"{name}-a", "thread_id": name, "text": row["text"], "hostility": row["hostility"]}
        post |= {
            "author_id": "a" if number % 4 else None,
            "aim_id": row["aim"] if victim == PRIVATE else victim,
        }
        post |= {"kinds": [Kind.BULLYING] * severe, "victims": [victim] * severe}
        post |= {"role": Role.HARASSER if severe else None}
        if shape == 1:
            found.append(
                {"id": name, "thread_id": name, "text": next(openings), "hostility": 0, "author_id": "b"}
            )
        found.append(post | [{"target_id": "b"}, {"parent_id": name}, {}][shape])
    return found


def as_pile_ons(rows: Sequence[Row], aim: Aim) -> list[Row]:
    """Lone attacks as a few strangers' comments under a post that is missing. None answers another.

    Those at "you" are bullying of whoever wrote that post, and those at a public figure are outrage.
    """
    attacks = _attacks(rows, aim)
    bullying, random, found = aim == Aim.YOU, Random(0), []
    labels = {"kinds": [Kind.BULLYING if bullying else Kind.OUTRAGE], "victims": [PRIVATE] * bullying}
    for number in range(min(_MADE_THREADS, len(attacks) // 2)):
        name = f"at-{aim}-{number}"
        for place, row in enumerate(random.sample(attacks, min(len(attacks), random.choice((3, 3, 4, 5))))):
            found.append(
                {"id": f"{name}-{place}", "thread_id": name, "author_id": f"person-{place}"}
                | {"text": row["text"], "hostility": row["hostility"], "aim_id": aim, **labels}
                | ({"role": Role.ASSISTANT if place else Role.HARASSER} if bullying else {})
            )
    return found


def as_serial_attacks(rows: Sequence[Row]) -> list[Row]:
    """Lone attacks as one account's replies to several commenters. Corpora seldom have two victims."""
    attacks, calm = _attacks(rows, Aim.YOU), _calm_texts(rows)
    random, found = Random(0), []
    for number in range(min(_MADE_THREADS, len(attacks) // 2, len(calm) // 2)):
        name, size = f"serial-{number}", random.randint(_ENOUGH + 1, 8)
        chosen = random.sample(range(1, size), random.randint(_ENOUGH, min(size - 1, 5)))
        labels = {"kinds": [Kind.BULLYING], "victims": [f"person-{place}" for place in chosen]}
        posts = [
            {"id": f"{name}-{place}", "parent_id": f"{name}-0" if place else None, "hostility": 0, **labels}
            | {"author_id": f"person-{place}", "text": random.choice(calm)}
            for place in range(size)
        ]
        for place in (*chosen, *random.choices(chosen, k=number % 4)):
            row = random.choice(attacks)
            posts.append(
                {"id": f"{name}-{len(posts)}", "parent_id": f"{name}-{place}", "author_id": "attacker"}
                | {"text": row["text"], "hostility": row["hostility"], "aim_id": f"person-{place}"}
            )
        found += [post | {"thread_id": name} for post in posts]
    return found


def with_peoples_roles(rows: Sequence[Row], acted: Sequence[Row]) -> list[Row]:
    """The role-play chats' rows, with the roles that people gave in place of the model's."""
    roles = {row["id"]: row.get("role") for row in acted}
    return [row | {"role": roles[row["id"]]} if row["id"] in roles else row for row in rows]


def _attacks(rows: Sequence[Row], *aims: Aim) -> list[Row]:
    return [row for row in rows if row.get("aim") in aims and row["hostility"] >= ABUSE]


def _calm_texts(rows: Sequence[Row]) -> list[str]:
    return [row["text"] for row in rows if row.get("hostility") == 0 and not row.get("distress")]


def _person(name: str) -> str:
    return ANONYMOUS + name.removeprefix("anonymous ") if name.startswith("anonymous ") else name
