"""A post as the role decisions see it: who it speaks to, and what it sounds like."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import regex

from detectors.roles.cascade import CASCADE_ROLES
from detectors.text.characters import HAN, plain
from detectors.text.preparation import own_words
from upstander.incident import Role
from upstander.post import ScoredPost

_SECOND_PERSON = regex.compile(
    r"[你妳您]|博主|楼主|层主|po主|\b(you|your|yours|yourself|youre|u|ur|urself|ya)\b"
)
_AGREEMENT = regex.compile(
    r"^\W*(对[啊呀的对,!]|对$|是[啊的呀]|就是[啊,!就]|就是$|没错|确实|同意|附议|赞同|\+1|加一|哈哈|笑死|"
    r"(yes|yeah|yea|yep|exactly|agreed|true|so true|facts|ikr|lol|lmao|lmfao|a?haha+\w*|fr|right)\b)"
    r"|[说骂][得的][太真]?[对好]|\b(well said|so true|i agree|you(?:'re| are) (?:so )?right|tell (?:her|him))\b"
)
_NAME_WORD = regex.compile(r"[^\W\p{Han}]+")
_LONGEST_HAN_NAME = 12


@dataclass(frozen=True, slots=True)
class Tone:
    """What the role models hear in one post."""

    cascade: tuple[float, ...] = (0.25,) * len(CASCADE_ROLES)
    support: float = 0.0
    plea: float = 0.0

    def of(self, *roles: Role) -> float:
        return sum(self.cascade[CASCADE_ROLES.index(role)] for role in roles)


@dataclass(frozen=True, slots=True)
class Remark:
    post: ScoredPost
    person: str
    text: str  # plain, and without participants' names
    named: frozenset[str]
    tone: Tone

    @property
    def says_you(self) -> bool:
        return bool(_SECOND_PERSON.search(self.text))

    @property
    def agrees(self) -> bool:
        return bool(_AGREEMENT.search(self.text))


def person_of(post: ScoredPost) -> str:
    """Each anonymous post has an author of its own. No id can contain a NUL."""
    return post.author_id or f"\0{post.id}"


def read_remarks(
    posts: Sequence[ScoredPost], hear: Callable[[list[tuple[str, str]]], list[Tone]]
) -> list[Remark]:
    """`hear` takes (language, text) pairs. It never sees a participant's name, so it cannot judge by one."""
    names = _Names(posts)
    found = [names.take_from(plain(own_words(post.text))) for post in posts]
    tones = hear([(post.language, text) for post, (text, _) in zip(posts, found, strict=True)])
    return [
        Remark(post, person_of(post), text, frozenset(named - {person_of(post)}), tone)
        for post, (text, named), tone in zip(posts, found, tones, strict=True)
    ]


class _Names:
    """Looks each of a post's words up, so that the cost does not grow with the number of participants."""

    def __init__(self, posts: Sequence[ScoredPost]) -> None:
        owners = defaultdict(set)
        people = {(post.author_id, post.author_name) for post in posts} | {
            (post.target_id, None) for post in posts
        }
        for person, name in people:
            if person:
                owners["@" + plain(person)].add(person)
                shown = plain(own_words(name or ""))
                for spelling in (shown, *_NAME_WORD.findall(shown)[:1]):
                    owners[spelling].add(person)
        self._people = {name: next(iter(ids)) for name, ids in owners.items() if len(ids) == 1}
        self._han_lengths = sorted(
            {len(n) for n in self._people if HAN.search(n) and 1 < len(n) <= _LONGEST_HAN_NAME}
        )
        # Among thousands of people, some are called "love" or "哈哈". Only an @ names them.
        self._bare = len({person for person, _ in people}) <= 40

    def take_from(self, text: str) -> tuple[str, set[str]]:
        named = set()

        def take(word: regex.Match[str]) -> str:
            bare = word[0].lstrip("@")
            usable = word[0] != bare or (self._bare and len(bare) > 1)
            if person := self._people.get(word[0] if word[0] != bare else "\0") or (
                usable and self._people.get(bare)
            ):
                named.add(person)
                return ""
            return word[0]

        text = regex.sub(r"@?[^\W\p{Han}]+", take, regex.sub(r"@[\w-]+", take, text))
        for length in reversed(self._han_lengths):
            for piece in sorted({text[i : i + length] for i in range(len(text))} & self._people.keys()):
                if HAN.search(piece) and (self._bare or f"@{piece}" in text):
                    named.add(self._people[piece])
                    text = text.replace(piece, "")
        return text, named
