"""A post as the role decisions see it: who it speaks to, and what it sounds like."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from detectors.roles.cascade import CASCADE_ROLES
from detectors.roles.names import Names
from detectors.text.characters import plain
from detectors.text.patterns import pattern
from detectors.text.preparation import own_words
from detectors.text.words import says_you
from upstander.incident import Role
from upstander.post import ScoredPost

ANONYMOUS = "\0"  # no id can contain it
_AGREEMENT = pattern(
    r"^\W*(对[啊呀的对,!]|对$|是[啊的呀]|就是[啊,!就]|就是$|没错|确实|同意|附议|赞同|\+1|加一|哈哈|笑死|"
    r"(yes|yeah|yea|yep|exactly|agreed|true|so true|facts|ikr|lol|lmao|lmfao|a?haha+\w*|fr|right)\b)"
    r"|[说骂][得的][太真]?[对好]"
    r"|\b(well said|so true|i agree|you(?:'re| are) (?:so )?right|tell (?:her|him))\b"
)


@dataclass(frozen=True, slots=True)
class Tone:
    """What the role models hear in one post."""

    cascade: tuple[float, ...] = (0.25,) * len(CASCADE_ROLES)
    support: float = 0.0
    plea: float = 0.0

    @property
    def supports(self) -> bool:
        return self.support >= 0.5

    @property
    def pleads(self) -> bool:
        return self.plea >= 0.5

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
        return says_you(self.text)

    @property
    def agrees(self) -> bool:
        return bool(_AGREEMENT.search(self.text))


def person_of(post: ScoredPost) -> str:
    """Each anonymous post has an author of its own."""
    return post.author_id or ANONYMOUS + post.id


def read_remarks(
    posts: Sequence[ScoredPost], hear: Callable[[list[tuple[str, str]]], list[Tone]]
) -> list[Remark]:
    """`hear` takes (language, text) pairs. It never sees a participant's name, so it cannot judge by one."""
    names = Names(posts)
    found = [names.take_from(plain(own_words(post.text))) for post in posts]
    tones = hear([(post.language, text) for post, (text, _) in zip(posts, found, strict=True)])
    return [
        Remark(post, person_of(post), text, frozenset(named - {person_of(post)}), tone)
        for post, (text, named), tone in zip(posts, found, tones, strict=True)
    ]
