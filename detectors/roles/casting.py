"""From the cascade's chances to decisions: the kinds, the victims, each post's aim and each person's role."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from detectors.roles.cascade import KINDS, Findings
from detectors.roles.conduct import SORTS, Attacks
from detectors.roles.conversation import highest, total
from upstander.core.incident import Role
from upstander.core.policy import Aim, Kind
from upstander.core.signals import Signal

Threshold = Callable[[str], float]
_LIKELY = 0.5
_POSSIBLE = 0.2  # from this chance of a part that they are not given, somebody is "unclear"
_POSSIBLE_VICTIM = 0.12  # and from this chance of being the victim, they are never blamed
_MANY_VICTIMS = 3


@dataclass(frozen=True)
class Part:
    role: Role
    confidence: float
    unclear: bool = False
    provoked: bool = False


@dataclass(frozen=True)
class Casting:
    kinds: set[Kind]
    victims: set[int]  # targets
    parts: list[Part]  # for each person
    aims: dict[int, int]  # the target of each hostile post
    serial: bool  # one account attacked many people


def serial_attacks(attacks: Attacks) -> dict[int, dict[int, float]]:
    """Accounts that abused many people who did not abuse them, with the chance of each of those attacks."""
    pairs, abuse = attacks.pairs, attacks.abuse
    clear = (
        (abuse >= _LIKELY) & (pairs.target < len(attacks.talk.people)) & (attacks.returned(abuse) < _LIKELY)
    )
    found: dict[int, dict[int, float]] = defaultdict(dict)
    for author, target, chance in zip(attacks.author[clear], pairs.target[clear], abuse[clear], strict=True):
        found[int(author)][int(target)] = float(chance)
    return {author: victims for author, victims in found.items() if len(victims) >= _MANY_VICTIMS}


def cast(found: Findings, threshold: Threshold, *, opens: bool) -> Casting:
    """An incident that `opens` is of some kind, however doubtful each kind is by itself."""
    talk = found.attacks.talk
    margins = {kind: found.kinds[kind] / threshold(kind) for kind in KINDS}
    kinds = {kind for kind in KINDS if opens and margins[kind] >= min(1, max(margins.values()))}
    victim, attacking, leading = found.victim.copy(), found.attacking.copy(), found.leading.copy()
    victims = set()
    if Kind.BULLYING in kinds:
        surest = max(min(threshold("victim"), victim.max()), _POSSIBLE)
        victims = set(np.flatnonzero(victim >= surest).tolist())

    serial = {who: some for who, some in serial_attacks(found.attacks).items() if who not in victims}
    serial = {who: some for who, some in serial.items() if not victims & some.keys() or len(talk.people) < 40}
    for who, some in serial.items():
        kinds.add(Kind.BULLYING)
        attacking[who], leading[who], victim[who] = max(some.values()), 1.0, 0.0
        for target in some.keys() - serial.keys():
            if attacking[target] < threshold("attacking") and found.defending[target] < threshold(
                "defending"
            ):
                victims.add(target)
                victim[target] = max(victim[target], some[target])

    # Nobody is blamed without a post of theirs to show for it, nor while they may harm themselves.
    shown = talk.by_author(
        np.array([bool(p.hostility or p.flagged) for p in talk.posts]) + (talk[Signal.CHEER] >= _POSSIBLE)
    )
    blameless = (
        (shown == 0)
        | (victim >= _POSSIBLE_VICTIM + attacking / 2)
        | (talk.by_author(np.array([p.distress for p in talk.posts])) > 0)
    )
    unread = talk.by_author(np.array([post.score is None for post in talk.posts]))

    def part(who: int) -> Part:
        attacks, defends = attacking[who], found.defending[who]
        if who in victims:
            return Part(Role.VICTIM, victim[who], provoked=bool(found.provoked[who] >= threshold("provoked")))
        if victims and attacks >= max(threshold("attacking"), defends) and not blameless[who]:
            if leading[who] >= threshold("leading"):
                return Part(Role.HARASSER, attacks * leading[who])
            return Part(Role.ASSISTANT, attacks * (1 - leading[who]))
        if victims and defends >= max(threshold("defending"), attacks):
            return Part(Role.DEFENDER, defends)
        unclear = Kind.BULLYING in kinds and max(attacks, victim[who]) >= _POSSIBLE
        sure = 0.0 if unread[who] else max(0.0, 1 - attacks - defends - victim[who])
        return Part(Role.BYSTANDER, sure, unclear=bool(unclear))

    return Casting(kinds, victims, [*map(part, range(len(talk.people)))], _aims(found.attacks), bool(serial))


def _aims(attacks: Attacks) -> dict[int, int]:
    """A post that is aimed at some participant, but not clearly at one of them, is aimed at "you"."""
    talk, pairs = attacks.talk, attacks.pairs
    personal = talk.sort_of(pairs.target) <= SORTS.index(Aim.YOU)
    you = talk.sort_of(pairs.target) == SORTS.index(Aim.YOU)
    addressed = total(pairs.post, attacks.shares * personal, len(talk.posts))[pairs.post]
    clear = ~you & (attacks.shares >= _LIKELY * addressed)
    weights = np.where(personal, addressed * np.where(you, 0.999, clear), attacks.shares)
    best = weights == highest(pairs.post, weights, len(talk.posts))[0][pairs.post]
    return {
        post: target
        for post, target in zip(pairs.post[best].tolist(), pairs.target[best].tolist(), strict=True)
        if talk.posts[post].hostility or talk.posts[post].flagged
    }
