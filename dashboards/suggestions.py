"""Which actions to offer for an incident, and which of them to choose in advance."""

from collections import defaultdict
from collections.abc import Container, Sequence

from pydantic import BaseModel, Field
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.review import actions, playbook, threads
from storage.review.playbook import ActionType, Playbook
from storage.review.queue import Summary
from storage.review.threads import Member, ThreadPost
from upstander.core.episode import ASKED_FOR
from upstander.core.incident import ATTACKERS, SEVERITIES, Role, Severity, person
from upstander.core.policy import SEVERE, Kind

_POSTS, _IN_A_ROLE, _REPEATED = 60, 8, 3


class Offer(BaseModel):
    types: list[str] = Field(description="Those that are pre-selected.")
    policy: str | None


class PostOffer(Offer):
    post: ThreadPost


class PersonOffer(Offer):
    person: Member


class Suggestions(BaseModel):
    playbook: Playbook
    posts: list[PostOffer] = Field(
        description=f"The latest {_POSTS} flagged or reported that have no action yet."
    )
    people: list[PersonOffer]


async def suggest(connection: AsyncConnection, incident: Summary) -> Suggestions:
    book = (await playbook.read(connection)).in_use()
    posts = await threads.not_acted_on(connection, incident.id, _POSTS)
    leading = {
        (m.author_id, m.post_id): m for m in await threads.leading(connection, incident.id, _IN_A_ROLE)
    }
    members = leading | await threads.members(
        connection, incident.id, {person(p.author_id, p.id) for p in posts}
    )
    done = await actions.already_taken(connection, incident.id)
    unassigned = [] if Kind.BULLYING in incident.kinds else [post.id for post in posts]
    answers = await threads.answers_to_abuse(connection, incident.id, unassigned) if unassigned else set()
    blamed = defaultdict(list)
    for post in posts:
        if _is_blamed(incident, post, members[who := person(post.author_id, post.id)], answers):
            blamed[who].append(post)

    def for_post(post: ThreadPost) -> PostOffer:
        own = [post] if post in blamed[person(post.author_id, post.id)] else []
        policy = book.policy_for(post.harms)
        return PostOffer(
            post=post, types=_penalty(book.actions, "post", incident, own), policy=policy and policy.id
        )

    def for_person(member: Member) -> PersonOffer:
        own = blamed[member.author_id, member.post_id]
        types = _penalty(book.actions, "person", incident, own if member.role in ATTACKERS else [])
        if member.role == Role.VICTIM or member.at_risk:
            types = [
                a.id
                for a in book.actions
                if a.supportive and a.applies_to == "person" and _reached(a, incident.severity)
            ]
        policy = book.policy_for([harm for post in own for harm in post.harms])
        types = [kind for kind in types if member.author_id and (member.author_id, kind) not in done]
        return PersonOffer(person=member, types=types, policy=policy and policy.id)

    return Suggestions(
        playbook=book, posts=[*map(for_post, posts)], people=[*map(for_person, members.values())]
    )


def _is_blamed(incident: Summary, post: ThreadPost, author: Member, answers: Container[str]) -> bool:
    """`answers` are the ids of the posts that may answer abuse."""
    if not post.is_attack or author.role in (Role.VICTIM, Role.DEFENDER) or author.at_risk:
        return False
    if author.role in ATTACKERS or post.abusive:
        return True
    # Only bullying has roles. Without them, whoever answers an attacker may be a victim or a defender.
    wanted = Kind.HATE in incident.kinds or not ASKED_FOR.isdisjoint(incident.reasons)
    return wanted and Kind.BULLYING not in incident.kinds and not (author.unclear or post.id in answers)


def _penalty(
    types: Sequence[ActionType], applies_to: str, incident: Summary, own: Sequence[ThreadPost]
) -> list[str]:
    """The gravest that these posts call for. One insult is not a threat, whatever else is in the incident."""
    grave = any(post.hostility == SEVERE for post in own) or len(own) >= _REPEATED
    level: Severity = "critical" if any(post.threat for post in own) else "high" if grave else "medium"
    level = min(level, incident.severity, key=SEVERITIES.index)
    fitting = [
        a for a in types if own and a.applies_to == applies_to and not a.supportive and _reached(a, level)
    ]
    return [a.id for a in sorted(fitting, key=lambda a: SEVERITIES.index(a.suggested_from or "low"))[-1:]]


def _reached(action: ActionType, level: Severity) -> bool:
    return action.suggested_from is not None and SEVERITIES.index(action.suggested_from) <= SEVERITIES.index(
        level
    )
