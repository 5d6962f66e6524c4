"""An episode's posts as arrays: who wrote each, what it answers, whom it names and what it says."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from detectors.models.outputs import Floats, Indices
from detectors.roles.chances import is_notable, signals_of
from detectors.roles.names import SMALL_GROUP, Names
from detectors.text.characters import plain, visible
from detectors.text.patterns import pattern
from upstander.core.policy import Aim
from upstander.core.post import ScoredPost
from upstander.core.signals import CERTAIN, Signal

NOBODY = -1
ANONYMOUS = "\0"  # no id can contain it
OUTSIDE = (Aim.YOU, Aim.PRIVATE, Aim.FIGURE, Aim.GROUP)
_READ_CHARACTERS = 600
_HABITS = {
    "says_you": pattern(r"[你妳您]|\b(you|your|yours|yourself|youre|u|ur|urself|ya)\b"),
    "says_poster": pattern(r"博主|楼主|层主|po主|up主|\bop\b"),
    "says_i": pattern(r"我(?!们)|\b(i|me|my|myself)\b"),
    "says_we": pattern(r"我们|咱|\b(we|us|our)\b"),
    "says_he_or_she": pattern(r"[他她](?![们妈])|\b(he|she|him|her|his)\b"),
    "says_all": pattern(r"[你他她]们|\b(guys|they|them|all|yourselves|everyone)\b"),
    "mentions": pattern(r"@"),
    "asks": pattern(r"\?"),
    "denies": pattern(r"[不没]|\b(not|no|nothing)\b|n't"),
    "says_it": pattern(r"它|\b(it|its)\b"),
    "fond": pattern(
        r"爱你|想你[了啦]|么么|宝贝|可爱|抱抱|\b(love (you|u|ya)|miss (you|u)|ily|xx)\b|[❤💕💖💗😘🥰😍]"
    ),
    "laughs": pattern(r"哈哈|笑死|ha ?ha|ahah|\b(lol|lmf?ao|xd)|[😂🤣😭💀]"),
}
HABITS = tuple(_HABITS)


def person_of(post: ScoredPost) -> str:
    """Each anonymous post has an author of its own."""
    return post.author_id or ANONYMOUS + post.id


class Conversation:
    """Posts, people and threads are numbered in order of appearance.

    A *target* is a person's number, or one of the numbers after those, which stand for each thread's OUTSIDE.
    """

    def __init__(self, posts: Sequence[ScoredPost]) -> None:
        self.posts = posts
        # In an order that later posts cannot change, since it settles ties.
        self.people = [*dict.fromkeys(who for p in posts for who in (person_of(p), p.target_id) if who)]
        person = {name: i for i, name in enumerate(self.people)}
        place = {post.id: i for i, post in enumerate(posts)}
        threads = {name: i for i, name in enumerate(dict.fromkeys(post.thread_id for post in posts))}
        self.targets = len(self.people) + len(OUTSIDE) * len(threads)
        self.every_target: Indices = np.arange(self.targets)
        self._sorts: Indices = np.array([0] * len(self.people) + [*range(1, len(OUTSIDE) + 1)] * len(threads))

        self.author: Indices = np.array([person[person_of(post)] for post in posts])
        self.thread: Indices = np.array([threads[post.thread_id] for post in posts])
        self.inbox: Indices = np.array([person.get(post.target_id or "", NOBODY) for post in posts])
        self.parent: Indices = np.array([place.get(post.parent_id or "", NOBODY) for post in posts])
        openings = {post.thread_id: i for i, post in reversed([*enumerate(posts)]) if post.parent_id is None}
        self.opening: Indices = np.array(
            [place.get(post.thread_id, openings.get(post.thread_id, NOBODY)) for post in posts]
        )
        self.signals: Floats = np.array([signals_of(post) for post in posts]) / CERTAIN
        self.notable: Indices = np.flatnonzero([is_notable(post) for post in posts])

        # In a crowd, most posts are by people with no part in it, and their words need no reading.
        self.named: list[list[int]] = [[] for _ in posts]
        self.habits = np.zeros((len(posts), len(HABITS)))
        names = Names(posts)
        for i in range(len(posts)) if len(self.people) <= SMALL_GROUP else self.notable.tolist():
            text = plain(visible(posts[i].text[:_READ_CHARACTERS]))
            self.named[i] = sorted({person[name] for name in names.take_from(text)[1]} - {self.author[i]})
            self.habits[i] = [bool(habit.search(text)) for habit in _HABITS.values()]

    def __getitem__(self, signal: Signal) -> Floats:
        return self.signals[:, signal]

    def habit(self, name: str) -> Floats:
        return self.habits[:, HABITS.index(name)]

    def outside(self, thread: int) -> range:
        start = len(self.people) + len(OUTSIDE) * thread
        return range(start, start + len(OUTSIDE))

    def sort_of(self, targets: Indices) -> Indices:
        """Each target's place in Aim."""
        return self._sorts[targets]

    def marking(self, chosen: Indices | Sequence[int]) -> NDArray[np.bool_]:
        """For each target, whether it is among these, where NOBODY may be too."""
        marks = np.zeros(self.targets + 1, bool)
        marks[chosen] = True
        return marks[:-1]

    def author_of(self, posts: Indices) -> Indices:
        return np.where(posts == NOBODY, NOBODY, self.author[posts])

    def by_author(self, values: NDArray[Any]) -> Floats:
        """The sum of a value of each post, for each target."""
        return total(self.author, values, self.targets)


def at(values: NDArray[Any], posts: Indices) -> Floats:
    """The values of these posts, and missing where there is no such post."""
    return np.where(posts == NOBODY, np.nan, values[posts])


def total(groups: Indices, values: NDArray[Any] | None, size: int) -> Floats:
    return np.bincount(groups, values, size).astype(float, copy=False)


def highest(groups: Indices, values: Floats, size: int, count: int = 1) -> Floats:
    """A row for each rank from the highest down, and in it each group's value of that rank, or zero.

    No value is negative.
    """
    found = np.zeros((count, size))
    if count == 1:
        np.maximum.at(found[0], groups, values)
        return found
    order = np.lexsort((-values, groups))
    ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    kept = ranks < count
    found[ranks[kept], groups[order][kept]] = values[order][kept]
    return found


def sums_of_earlier(groups: Indices) -> Callable[[NDArray[Any]], Floats]:
    """Takes a value for each item, and gives each the sum over the earlier ones of its group."""
    order = groups.argsort(kind="stable")
    starts, places = groups[order].searchsorted(groups), order.argsort()

    def sums(values: NDArray[Any]) -> Floats:
        ordered = values[order].astype(float)
        before = ordered.cumsum() - ordered
        return np.asarray(before[places] - before[starts]).round(6)  # so that other groups leave no trace

    return sums
