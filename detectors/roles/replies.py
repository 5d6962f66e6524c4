"""Roles in comment threads and inboxes, where links between posts show who is attacking whom."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from math import prod
from statistics import fmean

from detectors.roles.attacks import Attack
from detectors.roles.remarks import Remark
from detectors.roles.victims import CLEAR_ATTACK, find_victims
from upstander.incident import ATTACKERS, Role

Casting = dict[str, tuple[Role, float]]  # each person's role, and the confidence in it
_PERSISTENT = 3


def cast_replies(remarks: Sequence[Remark], attacks: Sequence[Attack], targets: Collection[str]) -> Casting:
    """`remarks` are oldest first. `targets` are those whom the incident is already known to be about."""
    victims = find_victims(remarks, attacks, targets)
    casting: Casting = {person: (Role.VICTIM, confidence) for person, confidence in victims.items()}
    casting |= _attackers([attack for attack in attacks if attack.remark.person not in victims], set(victims))

    # Laughing or agreeing under an opening post may be about anything, so only comments can be cheered.
    hostile = {
        post.id: post.score or 0.0
        for attack in attacks
        if (post := attack.remark.post).parent_id and casting[attack.remark.person][0] in ATTACKERS
    }
    onlookers = defaultdict(list)
    for remark in remarks:
        if remark.person not in casting:
            onlookers[remark.person].append(remark)
    for person, said in onlookers.items():
        cheered = [hostile[r.post.parent_id] for r in said if r.post.parent_id in hostile and r.agrees]
        casting[person] = _onlooker(said, max(cheered, default=0.0), anybody_attacked=bool(attacks))
    return casting


def _attackers(attacks: list[Attack], victims: set[str]) -> Casting:
    by_person = defaultdict(list)
    for attack in attacks:
        by_person[attack.remark.person].append(attack)
    first_on: dict[str | None, str] = {}
    clear = [attack for attack in attacks if (attack.remark.post.score or 0) >= CLEAR_ATTACK]
    for attack in clear or attacks:
        first_on.setdefault(attack.aim if attack.aim in victims else None, attack.remark.person)
    leaders = {person for aim, person in first_on.items() if aim or not victims}

    casting: Casting = {}
    for person, own in by_person.items():
        guilt = 1 - prod(1 - (attack.remark.post.score or 0.0) for attack in own)  # that any flag is right
        tones = [attack.remark.tone for attack in own]
        threatens = any(attack.remark.post.threat for attack in own)
        # Swearing at an attacker, or while telling them to stop, is defence.
        defence = fmean(
            max(_support(attack), float(bool(victims) and attack.aim in by_person and not attack.opens))
            for attack in own
        )
        defending = fmean(tone.of(Role.VICTIM, Role.DEFENDER) for tone in tones)
        leading = fmean(tone.of(Role.HARASSER) / tone.of(Role.HARASSER, Role.ASSISTANT) for tone in tones)
        if defence > 0.5 and not threatens:
            casting[person] = (Role.DEFENDER, (defence + defending) / 2)
        elif (
            threatens
            or person in leaders
            or len(own) >= _PERSISTENT
            or (guilt >= 0.5 and any(a.opens for a in own))
        ):
            casting[person] = (Role.HARASSER, guilt)
        elif guilt < 0.5:
            casting[person] = (Role.BYSTANDER, 1 - guilt)
        elif all(attack.echo for attack in own):
            casting[person] = (Role.ASSISTANT, guilt)
        elif leading > 0.5 or len(own) > 1:
            casting[person] = (Role.HARASSER, guilt * max(leading, 0.5))
        else:
            casting[person] = (Role.ASSISTANT, guilt * (1 - leading))
    return casting


def _support(attack: Attack) -> float:
    """Insults and comfort share words ("you are not worthless"), so support must outweigh the abuse."""
    support = attack.remark.tone.support
    return support if support > (attack.remark.post.score or 0.0) else 0.0


def _onlooker(said: list[Remark], cheered: float, *, anybody_attacked: bool) -> tuple[Role, float]:
    """Somebody with no flagged post. `cheered` is the score of the worst attack that they agreed with."""
    support = max(remark.tone.support for remark in said)
    if anybody_attacked and any(remark.tone.supports for remark in said):
        return Role.DEFENDER, support
    if cheered >= CLEAR_ATTACK:
        return Role.ASSISTANT, cheered * fmean(
            remark.tone.of(Role.HARASSER, Role.ASSISTANT) for remark in said
        )
    scores = [remark.post.score for remark in said]
    # Nothing is known of somebody whose posts could not be read.
    return Role.BYSTANDER, 0.0 if None in scores else 1 - max(support, *filter(None, scores), 0.0)
