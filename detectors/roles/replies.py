"""Roles in comment threads and inboxes, where links between posts show who is attacking whom."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean

from detectors.roles.remarks import Remark
from upstander.incident import Role

Casting = dict[str, tuple[Role, float]]  # each person's role, and the confidence in it

SUPPORT = 0.5  # from which a post counts as standing up for somebody, or as a plea
_CLEAR_ATTACK = 0.6  # a score below this is too doubtful to make its author the one who started it
_OWNER_SHARE = 0.45  # of a thread's attacks, that must be aimed at its owner to make them the victim
_COMMENTER_SHARE, _COMMENTER_ATTACKS = 0.3, 3.0
_PERSISTENT = 3


@dataclass(frozen=True)
class _Attack:
    remark: Remark
    aim: str | None  # None is somebody who is not here, or a group
    certainty: float
    echo: bool  # it backs up another attack
    opens: bool  # nobody in its thread attacked before


def cast_replies(remarks: Sequence[Remark], targets: Collection[str]) -> Casting:
    """`remarks` are oldest first. `targets` are those whom the incident is already known to be about."""
    by_id = {remark.post.id: remark for remark in remarks}
    owners: dict[str, Remark] = {}
    for remark in remarks:
        if remark.post.parent_id is None and (
            remark.post.thread_id not in owners or remark.post.id == remark.post.thread_id
        ):
            owners[remark.post.thread_id] = remark

    attacks, heated = [], set()
    for remark in remarks:
        if remark.post.flagged:
            root = owners.get(remark.post.thread_id)
            parent = by_id.get(remark.post.parent_id or "", root if root is not remark else None)
            attacks.append(_attack(remark, parent, parent is root, opens=remark.post.thread_id not in heated))
            heated.add(remark.post.thread_id)

    casting = _victims(remarks, attacks, {remark.person for remark in owners.values()}, targets)
    victims = set(casting)
    casting |= _attackers([attack for attack in attacks if attack.remark.person not in victims], victims)

    onlookers = defaultdict(list)
    for remark in remarks:
        if remark.person not in casting:
            onlookers[remark.person].append(remark)
    hostile = {person for person, (role, _) in casting.items() if role in (Role.HARASSER, Role.ASSISTANT)}
    for person, said in onlookers.items():
        answered = [by_id.get(remark.post.parent_id or "") for remark in said]
        cheered = [
            parent.post.score or 0.0
            for remark, parent in zip(said, answered, strict=True)
            if parent
            and parent.post.flagged
            and parent.person in hostile
            and parent.post.parent_id
            and remark.agrees
        ]
        casting[person] = _onlooker(said, max(cheered, default=0.0))
    return casting


def _attack(remark: Remark, parent: Remark | None, top_level: bool, *, opens: bool) -> _Attack:
    post = remark.post
    other = parent if parent and parent.person != remark.person else None
    answers_attack = bool(other and other.post.flagged)
    inbox = post.target_id if post.target_id != post.author_id else None
    retort = answers_attack and not remark.agrees and (remark.says_you or remark.tone.support >= SUPPORT)
    echo = remark.agrees or (answers_attack and not retort)

    aim, certainty = None, 0.0
    if len(remark.named) == 1 and remark.tone.support < SUPPORT:
        aim, certainty = next(iter(remark.named)), 1.0
    elif other and retort and not (top_level and inbox):
        aim, certainty = other.person, 1.0
    elif inbox:
        aim, certainty = inbox, 1.0
    elif other and not answers_attack:
        aim, certainty = other.person, 1.0 if remark.says_you else 0.2 if top_level else 0.5
    return _Attack(remark, aim, certainty, echo and not opens, opens)


def _victims(
    remarks: Sequence[Remark], attacks: list[_Attack], owners: set[str], targets: Collection[str]
) -> Casting:
    """Those who were attacked before they attacked anybody here, whatever they said afterwards."""
    inboxes = {remark.post.target_id for remark in remarks}
    received: dict[str, float] = defaultdict(float)
    started: set[str] = set()
    for attack in attacks:
        person = attack.remark.person
        if attack.aim and attack.aim not in started:
            received[attack.aim] += attack.certainty
        # In one's own thread or inbox, a rude opening post provokes nobody in particular.
        at_home = attack.aim is None and (person in owners or person in inboxes)
        if person not in received and not at_home and (attack.remark.post.score or 0) >= _CLEAR_ATTACK:
            started.add(person)

    pleaded = {r.person for r in remarks if r.tone.plea >= SUPPORT and r.post.id != r.post.thread_id}
    rude_openers = {a.remark.person for a in attacks if a.remark.post.parent_id is None and a.opens}
    dealt = Counter(attack.remark.person for attack in attacks)
    victims: Casting = {}
    for person, weight in received.items():
        share = weight / max(1, len(attacks) - dealt[person])
        if person in targets and person in inboxes:
            found = True
        elif person in rude_openers:
            found = weight >= _COMMENTER_ATTACKS + dealt[person] and share >= _OWNER_SHARE
        elif person in owners:
            found = person in targets or share >= _OWNER_SHARE or (person in pleaded and weight >= 0.6)
        else:
            found = (
                person in targets
                or weight >= _COMMENTER_ATTACKS
                or (weight >= 1 and share >= _COMMENTER_SHARE)
            )
        if found:
            victims[person] = (
                Role.VICTIM,
                (weight + (person in pleaded) + 1) / (weight + (person in pleaded) + 2),
            )
    return victims


def _attackers(attacks: list[_Attack], victims: set[str]) -> Casting:
    by_person = defaultdict(list)
    for attack in attacks:
        by_person[attack.remark.person].append(attack)
    first_on: dict[str | None, str] = {}
    for attack in attacks:
        first_on.setdefault(attack.aim if attack.aim in victims else None, attack.remark.person)
    leaders = {person for aim, person in first_on.items() if aim or not victims}

    casting: Casting = {}
    for person, own in by_person.items():
        worst = max(attack.remark.post.score or 0.0 for attack in own)
        tones = [attack.remark.tone for attack in own]
        threatens = any(attack.remark.post.threat for attack in own)
        # Swearing at an attacker, or while telling them to stop, is defence.
        defence = fmean(
            max(tone.support, float(bool(victims) and attack.aim in by_person and not attack.opens))
            for attack, tone in zip(own, tones, strict=True)
        )
        defending = fmean(tone.of(Role.VICTIM, Role.DEFENDER) for tone in tones)
        leading = fmean(tone.of(Role.HARASSER) / tone.of(Role.HARASSER, Role.ASSISTANT) for tone in tones)
        if defence > SUPPORT and not threatens:
            casting[person] = (Role.DEFENDER, (defence + defending) / 2)
        elif threatens or person in leaders or len(own) >= _PERSISTENT or any(attack.opens for attack in own):
            casting[person] = (Role.HARASSER, worst)
        elif all(attack.echo for attack in own):
            casting[person] = (Role.ASSISTANT, worst)
        elif leading > 0.5 or len(own) > 1:
            casting[person] = (Role.HARASSER, worst * max(leading, 0.5))
        else:
            casting[person] = (Role.ASSISTANT, worst * (1 - leading))
    return casting


def _onlooker(said: list[Remark], cheered: float) -> tuple[Role, float]:
    """Somebody with no flagged post. `cheered` is the score of the worst attack that they agreed with."""
    support = max(remark.tone.support * remark.tone.of(Role.VICTIM, Role.DEFENDER) for remark in said)
    if support >= SUPPORT * SUPPORT:
        return Role.DEFENDER, support**0.5
    if cheered >= _CLEAR_ATTACK:
        return Role.ASSISTANT, cheered * fmean(
            remark.tone.of(Role.HARASSER, Role.ASSISTANT) for remark in said
        )
    scores = [remark.post.score for remark in said]
    # Nothing is known of somebody whose posts could not be read.
    return Role.BYSTANDER, 0.0 if None in scores else 1 - max(support, *filter(None, scores), 0.0)
