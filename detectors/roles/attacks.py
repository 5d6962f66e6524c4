"""Whom each flagged post is aimed at."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from detectors.roles.remarks import Remark
from upstander.incident import Role

# A rude reply that does not say "you" may be about somebody else, above all under an opening post.
_REPLY_TO_COMMENT, _REPLY_TO_OPENING = 0.5, 0.2


@dataclass(frozen=True)
class Attack:
    remark: Remark
    aim: str | None  # None is somebody who is not here, or a group
    certainty: float
    echo: bool  # it backs up another attack
    opens: bool  # nobody in its thread attacked before


def openings(remarks: Sequence[Remark]) -> dict[str, Remark]:
    """Each thread's opening post, where it is known."""
    found: dict[str, Remark] = {}
    for remark in remarks:
        post = remark.post
        if post.parent_id is None and (post.thread_id not in found or post.id == post.thread_id):
            found[post.thread_id] = remark
    return found


def find_attacks(remarks: Sequence[Remark]) -> list[Attack]:
    by_id, roots = {remark.post.id: remark for remark in remarks}, openings(remarks)
    found: dict[str, Attack] = {}
    heated = set()
    for remark in remarks:
        if (post := remark.post).flagged:
            root = roots.get(post.thread_id)
            parent = by_id.get(post.parent_id) if post.parent_id else root
            attack = _attack(remark, parent, top_level=parent is root, opens=post.thread_id not in heated)
            backed = found.get(parent.post.id) if parent and attack.echo else None
            if backed and attack.aim is None and backed.aim != remark.person:
                attack = replace(attack, aim=backed.aim, certainty=backed.certainty)
            found[post.id] = attack
            heated.add(post.thread_id)
    return list(found.values())


def _attack(remark: Remark, parent: Remark | None, *, top_level: bool, opens: bool) -> Attack:
    post = remark.post
    other = parent if parent and parent.person != remark.person else None
    inbox = post.target_id if post.target_id != post.author_id else None
    answers_attack = bool(other and other.post.flagged)
    # Under an opening post that attacks a known person, "you" may be either of them, so the cascade decides.
    either = (
        top_level and other is not None and bool(other.named or other.post.target_id or not post.parent_id)
    )
    at_the_attacker = remark.says_you and (not either or remark.tone.of(Role.VICTIM, Role.DEFENDER) > 0.5)
    retort = answers_attack and not remark.agrees and (at_the_attacker or remark.tone.supports)

    aim, certainty = None, 0.0
    if len(remark.named) == 1 and not remark.tone.supports:
        aim, certainty = next(iter(remark.named)), 1.0
    elif other and retort:
        aim, certainty = other.person, 1.0
    elif inbox:
        aim, certainty = inbox, 1.0
    elif other and not answers_attack:
        aim = other.person
        certainty = 1.0 if remark.says_you else _REPLY_TO_OPENING if top_level else _REPLY_TO_COMMENT
    echo = not opens and (remark.agrees or (answers_attack and not retort))
    return Attack(remark, aim, certainty, echo, opens)
