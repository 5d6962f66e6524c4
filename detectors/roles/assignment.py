"""From the cascade's chances to decisions: the kinds, the victims, each post's aim and each person's role."""

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from detectors.roles.cascade import KINDS, CascadeScores
from detectors.roles.conduct import SORTS, Attacks
from detectors.roles.conversation import Conversation, highest, total
from upstander.core.incident import ATTACKERS, Role
from upstander.core.policy import QUIET_KINDS, SEVERE, Aim, Kind
from upstander.core.signals import Signal

Threshold = Callable[[str], float]
Aims = dict[int, int]  # the target of each hostile post
Abused = dict[int, dict[int, float]]  # for each author, whom they abused and the chance of that
_LIKELY, _SURE = 0.5, 0.7
_POSSIBLE = 0.2  # from this chance of a part that they are not given, somebody is "unclear"
_MANY_VICTIMS = 3
_BOTH = 1.3  # two kinds whose chances add up to this are probably both there


@dataclass(frozen=True)
class AssignedRole:
    role: Role
    confidence: float
    unclear: bool = False
    provoked: bool = False


@dataclass(frozen=True)
class RoleAssignment:
    kinds: set[Kind]
    victims: set[int]  # targets
    parts: list[AssignedRole]  # for each person
    aims: Aims
    serial: bool  # one account attacked many people


def serial_attacks(attacks: Attacks) -> Abused:
    """Accounts that abused many people who had not been hostile."""
    found = _unprovoked(attacks, attacks.abuse >= _LIKELY)
    return {author: victims for author, victims in found.items() if len(victims) >= _MANY_VICTIMS}


def has_sent_threat(attacks: Attacks) -> bool:
    """Whether somebody was sent a severe threat, or answered with a sure one. Trees can miss either."""
    talk, post, target = attacks.talk, attacks.pairs.post, attacks.pairs.target
    threats = np.array([each.threat for each in talk.posts])[post] & (attacks.shares >= _LIKELY)
    answered = (target == talk.author_of(talk.parent)[post]) & (talk[Signal.SEVERE_THREAT][post] >= _SURE)
    return bool((threats & ((target == talk.inbox[post]) | answered)).any())


def _attacks_on(attacks: Attacks, people: Container[str]) -> Abused:
    talk, pairs = attacks.talk, attacks.pairs
    flagged = np.array([bool(post.flagged) for post in talk.posts])[pairs.post]
    chosen = talk.marking([who for who, name in enumerate(talk.people) if name in people])[pairs.target]
    return _unprovoked(attacks, flagged & chosen & (attacks.shares >= _LIKELY))


def _unprovoked(attacks: Attacks, chosen: NDArray[np.bool_]) -> Abused:
    pairs, abuse = attacks.pairs, attacks.abuse
    clear = chosen & (pairs.target < len(attacks.talk.people)) & (pairs.links["they_gave"] < _LIKELY)
    found: Abused = defaultdict(dict)
    for author, target, chance in zip(attacks.author[clear], pairs.target[clear], abuse[clear], strict=True):
        found[int(author)][int(target)] = float(chance)
    return found


def assign_roles(
    found: CascadeScores, threshold: Threshold, *, opens: bool, watched: Collection[str] = ()
) -> RoleAssignment:
    """One attack makes a victim of somebody who is `watched`."""
    kinds = _kinds(found, threshold) if opens else set()
    victims = _victims(found, threshold) if Kind.BULLYING in kinds else set()

    # No corpus labels these, since each thread alone holds one insult.
    serial = {who: some for who, some in serial_attacks(found.attacks).items() if who not in victims}
    lone = _attacks_on(found.attacks, watched) if watched and not victims else {}
    if abused := lone | serial:
        found = _with_attacks(found, abused)
        doubtful = {kind for kind in kinds if found.kinds[kind] < threshold(kind)} if lone else set()
        kinds = kinds - doubtful | {Kind.BULLYING}
        victims |= {target for some in abused.values() for target in some} - abused.keys()
    if victims:
        found = _with_sure_abuse(found, victims)
    parts = list(_parts(found, threshold, victims, bullying=Kind.BULLYING in kinds))
    talk = found.attacks.talk
    victims, aims = _in_third_person(talk, parts, victims, _aims(found.attacks))
    for post, target in aims.items():  # a defender's posts never count against a victim, and a threat must
        if not talk.posts[post].threat or parts[talk.author[post]].role != Role.DEFENDER:
            continue
        # One that is aimed at nobody in particular is taken to be for the person to whom it was sent.
        vague = SORTS[int(talk.sort_of(np.array(target)))] == Aim.YOU
        if (threatened := int(talk.inbox[post]) if vague else target) in victims:
            aims[post] = threatened
            parts[talk.author[post]] = AssignedRole(Role.BYSTANDER, 0.0, unclear=True)
    return RoleAssignment(kinds, victims, parts, aims, bool(serial))


def _kinds(found: CascadeScores, threshold: Threshold) -> set[Kind]:
    """An incident that opens is of some kind. In doubt, and with no sign of a victim, it is a quiet one.

    A likely enough chance of bullying is such a sign: in a chat it may be plain that somebody is bullied,
    though not who. Without one, only a severe post makes it bullying, since a moderator should see that.
    """
    has_victim = found.any_victim >= _POSSIBLE or found.kinds[Kind.BULLYING] >= threshold("bullying")
    severe = any(post.hostility == SEVERE for post in found.attacks.talk.posts)
    chances = found.kinds if has_victim or severe else found.kinds | {Kind.BULLYING: 0.0}
    margins = {kind: chances[kind] / threshold(kind) for kind in KINDS}
    likeliest = KINDS if has_victim else sorted(QUIET_KINDS)
    kinds = {kind for kind in KINDS if margins[kind] >= 1} or {max(likeliest, key=margins.__getitem__)}
    bullying, quarrel = chances[Kind.BULLYING], chances[Kind.QUARREL]
    # Where these are rival readings of one exchange, the costlier mistake is to call bullying a quarrel,
    # which alerts nobody.
    if Kind.QUARREL in kinds and bullying + quarrel < _BOTH and bullying >= max(quarrel / 2, _POSSIBLE):
        return kinds - {Kind.QUARREL} | {Kind.BULLYING}
    return kinds


def _victims(found: CascadeScores, threshold: Threshold) -> set[int]:
    """Beside a victim in the thread, a doubtful one outside it is mostly the same person."""
    enough = max(min(threshold("victim"), found.victim.max()), _POSSIBLE)
    present = found.attacks.talk.every_target < len(found.attacks.talk.people)
    chosen = found.victim >= enough
    if chosen[present].any():
        chosen &= present | (found.victim >= _LIKELY)
    return set(np.flatnonzero(chosen).tolist())


def _with_attacks(found: CascadeScores, abused: Abused) -> CascadeScores:
    victim, attacking, leading = found.victim.copy(), found.attacking.copy(), found.leading.copy()
    for who, some in abused.items():
        attacking[who], leading[who] = max(some.values()), 1.0
        victim[[*some]] = np.maximum(victim[[*some]], [*some.values()])
    return replace(found, victim=victim, attacking=attacking, leading=leading)


def _in_third_person(
    talk: Conversation, parts: list[AssignedRole], victims: set[int], aims: Aims
) -> tuple[set[int], Aims]:
    """A rumour or an address that attackers tell each other reads as aimed at somebody outside the thread.

    With one victim present, it is about them. They are the only victim if nothing else abused them.
    """
    present = {who for who in victims if who < len(talk.people)}
    if len(present) != 1:
        return victims, aims
    if not any(talk.posts[post].flagged and target in present for post, target in aims.items()):
        victims = present
    sorts = talk.sort_of(talk.every_target)
    vague = (
        post
        for post, target in aims.items()
        if SORTS[sorts[target]] in (Aim.YOU, Aim.PRIVATE) and target not in victims
        if parts[talk.author[post]].role in ATTACKERS
    )
    return victims, aims | dict.fromkeys(vague, *present)


def _with_sure_abuse(found: CascadeScores, victims: set[int]) -> CascadeScores:
    """Whoever surely abused a victim is as likely to be an attacker as there is to be a victim.

    Nobody loses the benefit of a doubt by this, such as that they are a victim too.
    """
    attacks = found.attacks
    sure = (attacks.abuse >= _SURE) & attacks.talk.marking([*victims])[attacks.pairs.target]
    worst = highest(attacks.author, attacks.abuse * sure, attacks.talk.targets)[0] * ~_blameless(found)
    return replace(found, attacking=np.maximum(found.attacking, worst * found.any_victim))


def _parts(
    found: CascadeScores, threshold: Threshold, victims: set[int], *, bullying: bool
) -> Iterator[AssignedRole]:
    talk, blameless = found.attacks.talk, _blameless(found)
    unread = talk.by_author(np.array([post.score is None for post in talk.posts]))
    # Anonymous messages to an inbox may all be one person's, so they lead or follow together.
    unsigned = talk.author[[post.author_id is None and post.target_id is not None for post in talk.posts]]
    leading = found.leading.copy()
    leading[unsigned] = leading[unsigned].max(initial=0)
    chances = np.array([found.victim, found.attacking, found.defending]).T[: len(talk.people)].tolist()
    for who, (victim, attacks, defends) in enumerate(chances):
        if who in victims:
            yield AssignedRole(
                Role.VICTIM, victim, provoked=bool(found.provoked[who] >= threshold("provoked"))
            )
        elif victims and attacks >= max(threshold("attacking"), defends) and not blameless[who]:
            leads = leading[who]
            role, share = (
                (Role.HARASSER, leads) if leads >= threshold("leading") else (Role.ASSISTANT, 1 - leads)
            )
            yield AssignedRole(role, attacks * share)
        elif victims and defends >= max(threshold("defending"), attacks):
            yield AssignedRole(Role.DEFENDER, defends)
        else:
            sure = 0.0 if unread[who] else max(0.0, 1 - attacks - defends - victim)
            yield AssignedRole(
                Role.BYSTANDER, sure, unclear=bool(bullying and max(attacks, victim) >= _POSSIBLE)
            )


def _blameless(found: CascadeScores) -> NDArray[np.bool_]:
    """Those who may harm themselves, may well be the victim, or have no hostile or cheering post.

    A veiled attack is not hostile when it is read alone, so the cascade may overrule the last if it is sure.
    """
    talk = found.attacks.talk
    hostile = np.array([bool(post.hostility or post.flagged) for post in talk.posts])
    shown = talk.by_author(hostile | (talk[Signal.CHEER] >= _LIKELY))
    at_risk = talk.by_author(np.array([post.distress for post in talk.posts]))
    cleared = talk.by_author(talk[Signal.HOSTILE]) == 0  # only repeats, cleared flags or unread posts
    unproven = (shown == 0) & (cleared | (found.attacking < _SURE))
    return np.asarray(unproven | (at_risk > 0) | (found.victim >= found.attacking / 2))


def _aims(attacks: Attacks) -> Aims:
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
