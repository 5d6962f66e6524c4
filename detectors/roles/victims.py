"""Finding the victims in comment threads and inboxes: those attacked before they attacked anybody."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from detectors.roles.attacks import Attack, openings
from detectors.roles.remarks import Remark

CLEAR_ATTACK = 0.55  # a score below this is too doubtful to make its author the one who started it
_OWNER_SHARE, _COMMENTER_SHARE = 0.45, 0.3  # of the unprovoked attacks
_SEVERAL = 3.0


def find_victims(
    remarks: Sequence[Remark], attacks: Sequence[Attack], targets: Collection[str]
) -> dict[str, float]:
    """Each victim, with the confidence in it. What they said once attacked does not count against them."""
    owners = {remark.person for remark in openings(remarks).values()}
    inboxes = {remark.post.target_id for remark in remarks} - {None}
    received: dict[str, float] = defaultdict(float)
    assailants: dict[str, set[str]] = defaultdict(set)
    unprovoked: Counter[str] = Counter()
    started, hit_back = set(), set()
    for attack in attacks:
        person, aim = attack.remark.person, attack.aim
        if aim in assailants[person]:
            hit_back.add(person)
        elif aim not in started:
            unprovoked[person] += 1
            if aim:
                received[aim] += attack.certainty
                assailants[aim].add(person)
        # Being rude in one's own thread or inbox does not make one the cause of what follows.
        at_home = (aim is None and person in owners) or (person in inboxes and aim not in inboxes)
        if person not in received and not at_home and (attack.remark.post.score or 0) >= CLEAR_ATTACK:
            started.add(person)

    pleaded = {remark.person for remark in remarks if remark.tone.pleads and remark.post.parent_id}
    rude_openers = {a.remark.person for a in attacks if a.opens and a.remark.post.parent_id is None}
    total = unprovoked.total()

    def is_victim(person: str, weight: float) -> bool:
        share = weight / max(1, total - unprovoked[person])
        if person in targets and person in inboxes:
            return True
        if person in rude_openers:
            return weight >= _SEVERAL + unprovoked[person] and share >= _OWNER_SHARE
        if person in targets or person in hit_back:
            return True
        if person in owners:
            return share >= _OWNER_SHARE or (person in pleaded and weight >= 0.4)
        return weight >= _SEVERAL or (weight >= 1 and (share >= _COMMENTER_SHARE or person in pleaded))

    return {
        p: 1 - 1 / (2 + weight + (p in pleaded)) for p, weight in received.items() if is_victim(p, weight)
    }
