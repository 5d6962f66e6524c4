"""Making the cascade's input and conclusions agree with moderators' rulings, and its aims with its roles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from detectors.roles.chances import as_abuse
from detectors.roles.quotations import harmless
from upstander.core.incident import ATTACKERS, Person, Role
from upstander.core.policy import Aim, Kind
from upstander.core.post import ScoredPost

Target = Person | tuple[Aim, int]  # somebody with an id or a post, or else a sort of aim in one thread


@dataclass(frozen=True)
class Cast:
    """Who is what, and whom each hostile post is aimed at."""

    kinds: set[Kind]
    roles: dict[Person, Role]
    outside_victims: set[Target]
    aims: dict[int, Target]  # by the post's place

    @property
    def victims(self) -> set[Target]:
        return self.outside_victims | {who for who, role in self.roles.items() if role == Role.VICTIM}


def sort_of(target: Target) -> Aim:
    return target[0] if isinstance(target[0], Aim) else Aim.PARTICIPANT


def with_flags(posts: Sequence[ScoredPost], flags: Mapping[str, bool]) -> Sequence[ScoredPost]:
    if not flags:
        return posts
    return [p if p.id not in flags else as_abuse(p) if flags[p.id] else harmless(p) for p in posts]


def with_roles(cast: Cast, authors: Sequence[Person], corrected: Mapping[Person, Role]) -> Cast:
    """Attacks that were on a mistaken victim, or on nobody known, are on the one whom a moderator names."""
    if not corrected:
        return cast
    named = [who for who, role in corrected.items() if role == Role.VICTIM]
    ruled = replace(cast, roles=cast.roles | dict(corrected))
    if len(named) == 1:
        mistaken = cast.victims - ruled.victims | cast.outside_victims
        aims = {
            i: named[0]
            if ruled.roles[authors[i]] in ATTACKERS
            and (aim in mistaken or sort_of(aim) in (Aim.YOU, Aim.PRIVATE))
            else aim
            for i, aim in cast.aims.items()
        }
        ruled = replace(ruled, aims=aims, outside_victims=set())
    if named or not ATTACKERS.isdisjoint(corrected.values()):
        return replace(ruled, kinds=ruled.kinds - {Kind.QUARREL} | {Kind.BULLYING})
    return ruled


def sparing_victims(cast: Cast, authors: Sequence[Person], posts: Sequence[ScoredPost]) -> Cast:
    """No post by a victim or a defender is aimed at a victim, though it may name one.

    Such a post is aimed at the attacker whom it addresses, or else at nobody.
    """
    victims, aims = cast.victims, dict(cast.aims)
    for i, aim in cast.aims.items():
        if cast.roles[authors[i]] in (Role.VICTIM, Role.DEFENDER):
            addressee = (posts[i].target_id, None)
            if cast.roles.get(addressee) in ATTACKERS and (aim in victims or sort_of(aim) == Aim.YOU):
                aims[i] = addressee
            elif aim in victims:
                del aims[i]
    return replace(cast, aims=aims)
