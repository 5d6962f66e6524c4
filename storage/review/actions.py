"""The actions that decisions carry, each with its statement of reasons."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any, Literal

from sqlalchemy import ColumnElement, Select, case, exists, insert, select
from sqlalchemy.dialects.postgresql import distinct_on
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import among
from storage.review import playbook
from storage.review.incidents import merged_ids
from storage.review.leases import Locked
from storage.review.playbook import ActionType, Policy
from storage.tables import actions, appeals, decisions, evidence, participants
from upstander.core.errors import InvalidError, NotFoundError
from upstander.core.policy import Kind
from upstander.core.review import Action

Translate = Callable[[str, str], str]  # from a post's language and our English
UPHELD = exists().where(appeals.c.action_id == actions.c.id, appeals.c.outcome == "upheld").correlate(actions)
STANDS = decisions.c.undone_at.is_(None) & decisions.c.overturned_by.is_(None)
IN_FORCE = STANDS & actions.c.withdrawn_at.is_(None)  # unless an appeal was upheld
HAS_ACTIONS = exists().where(
    actions.c.decision_id == decisions.c.id, actions.c.withdrawn_at.is_(None), ~UPHELD
)
LISTED = 500


@dataclass(frozen=True)
class Request:
    type: str
    post_id: str | None
    author_id: str | None
    policy: str | None = field(compare=False)  # one action on one post or person is asked for once


class Taken(Action, frozen=True):
    incident_id: str
    decision_id: int
    at: datetime
    state: Literal["standing", "taken_back", "appeal_upheld"]


async def take(
    connection: AsyncConnection,
    incident: Locked,
    decision_id: int,
    requests: Sequence[Request],
    translate: Translate,
) -> None:
    if not requests:
        return
    book = (await playbook.read(connection)).in_use()
    types, policies = {each.id: each for each in book.actions}, {each.id: each for each in book.policies}
    mine = evidence.c.incident_id == incident.id
    chosen = select(*evidence.c["post_id", "author_id", "language"]).where(mine)
    posts = {
        row.post_id: row
        for row in await connection.execute(
            chosen.where(among(evidence.c.post_id, (r.post_id for r in requests)))
        )
    }
    people = [request.author_id for request in requests]
    present = select(participants.c.author_id, participants.c.at_risk).where(
        participants.c.incident_id == incident.id, among(participants.c.author_id, people)
    )
    at_risk = dict((await connection.execute(present)).all())
    languages = dict.fromkeys(at_risk, min(incident.languages, default="en"))
    written = chosen.where(among(evidence.c.author_id, people)).ext(distinct_on(evidence.c.author_id))
    latest = await connection.execute(
        written.order_by(evidence.c.author_id, evidence.c.flagged.desc().nulls_last())
    )
    languages |= {row.author_id: row.language for row in latest}

    rows = []
    for request in dict.fromkeys(requests):
        if (kind := types.get(request.type)) is None:
            raise InvalidError("“%(name)s” is not an action in use.", name=request.type)
        if (kind.applies_to == "post") != (request.post_id is not None):
            raise InvalidError(
                "“%(name)s” needs a post if it applies to posts, and otherwise a person.", name=kind.id
            )
        if not (policy := policies.get(request.policy or "")) and not kind.supportive:
            raise InvalidError("“%(name)s” needs one of the policies in use.", name=kind.id)
        if (post := posts.get(request.post_id)) is None and request.author_id not in languages:
            raise NotFoundError("An action names a post or a person that is not in this incident.")
        if not (post or kind.supportive) and (
            at_risk.get(request.author_id) or incident.kinds == [Kind.WELFARE]
        ):
            raise InvalidError("Only support can be offered to somebody at risk, or in a welfare incident.")
        language = post.language if post else languages[request.author_id]
        policy = None if kind.supportive else policy
        rows.append(
            {
                "type": kind.id,
                "post_id": request.post_id,
                "author_id": post.author_id if post else request.author_id,
                "policy": policy and policy.name,
                "statement": _statement(kind, policy, partial(translate, language)),
            }
        )
    await connection.execute(
        insert(actions).values(decision_id=decision_id, platform=incident.platform), rows
    )


async def match(connection: AsyncConnection, decision_id: int, requests: Sequence[Request]) -> bool:
    """Whether a decision took just these actions."""
    rows = await connection.execute(select(actions).where(actions.c.decision_id == decision_id))
    stored = {Request(row.type, row.post_id, None if row.post_id else row.author_id, None) for row in rows}
    return stored == set(requests)


def _statement(kind: ActionType, policy: Policy | None, _: Callable[[str], str]) -> str:
    """It names nobody and quotes nothing, so it gives away no victim or reporter."""
    if policy is None:
        return _(kind.notice)
    whole = _(
        "%(notice)s The reason is our policy “%(policy)s”: %(rule)s Software helped to find this, and a "
        "moderator decided. You can appeal."
    )
    return whole % {"notice": _(kind.notice), "policy": _(policy.name), "rule": _(policy.rule)}


async def of_decisions(connection: AsyncConnection, which: ColumnElement[bool]) -> list[Action]:
    """Without those that an appeal or a correction has already taken back."""
    rows = await connection.execute(
        select(actions)
        .join(decisions)
        .where(which, ~UPHELD, actions.c.withdrawn_at.is_(None))
        .order_by(actions.c.id)
    )
    return [Action(**row._asdict()) for row in rows]


async def of_incident(
    connection: AsyncConnection, incident_id: str, limit: int | None = LISTED
) -> list[Taken]:
    return await _latest(connection, decisions.c.incident_id.in_(merged_ids(incident_id)), limit)


async def already_taken(connection: AsyncConnection, incident_id: str) -> set[tuple[str | None, str]]:
    """Each person and type of action in an incident that stands, or that an appeal has settled."""
    query = select(*actions.c["author_id", "type"]).join(decisions).distinct()
    rows = await connection.execute(
        query.where(decisions.c.incident_id.in_(merged_ids(incident_id)), IN_FORCE | UPHELD)
    )
    return {(row.author_id, row.type) for row in rows}


async def of_person(connection: AsyncConnection, platform: str, author_id: str) -> list[Taken]:
    return await _latest(connection, (actions.c.platform == platform) & (actions.c.author_id == author_id))


def taken() -> Select[*tuple[Any, ...]]:
    state = case((UPHELD, "appeal_upheld"), (IN_FORCE, "standing"), else_="taken_back")
    return select(actions, decisions.c.incident_id, decisions.c.at, state.label("state")).join_from(
        actions, decisions
    )


async def _latest(
    connection: AsyncConnection, which: ColumnElement[bool], limit: int | None = LISTED
) -> list[Taken]:
    rows = await connection.execute(taken().where(which).order_by(actions.c.id.desc()).limit(limit))
    return [Taken(**row._asdict()) for row in rows]
