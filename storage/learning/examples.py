"""Examples from moderators' corrections and decisions. An erased person's posts give none."""

from sqlalchemy import case, exists, func, null, select
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.review.actions import IN_FORCE, UPHELD
from storage.review.incidents import IS_ATTACK, ROLE, WROTE
from storage.tables import actions, corrections, decisions, episodes, evidence, incidents, posts
from upstander.core.example import Example
from upstander.core.incident import ATTACKERS
from upstander.core.review import CLOSED, Status

MOST_EXAMPLES, _MOST_CONTEXT = 5000, 1500


async def stored(connection: AsyncConnection) -> list[Example]:
    """The latest. A decision labels a post only through its part in the thread, and only if it was seen."""
    acted = (
        select(actions.c.id)
        .join(decisions)
        .where(decisions.c.incident_id == evidence.c.incident_id, IN_FORCE)
    )
    acted = acted.where(actions.c.post_id == evidence.c.post_id, actions.c.policy.is_not(None))
    ruled = case(
        (acted.where(UPHELD).exists(), False),
        else_=func.coalesce(evidence.c.abusive, case((acted.exists(), True))),
    )
    by_attacker = (
        IS_ATTACK
        & (evidence.c.version <= incidents.c.decided_version)
        & exists().where(WROTE, ROLE.in_(ATTACKERS))
    )
    inferred = case(
        (by_attacker & incidents.c.status.in_(CLOSED), incidents.c.status == Status.CONFIRMED), else_=null()
    )
    touched = incidents.c.status.in_(CLOSED) | incidents.c.id.in_(select(corrections.c.incident_id))
    touched |= incidents.c.id.in_(
        select(episodes.c.merged_into).join(corrections, corrections.c.incident_id == episodes.c.id)
    )
    judged = (
        select(posts.c.text, posts.c.language, evidence.c.incident_id, evidence.c.arrival, evidence.c.flagged)
        .add_columns(ruled.label("ruled"), inferred.label("inferred"))
        .join_from(evidence, posts)
        .join(incidents)
        .where(touched, posts.c.text != "", evidence.c.quotes.is_(None), posts.c.score.is_not(None))
        .subquery()
    )
    label = func.coalesce(judged.c.ruled, judged.c.inferred)
    query = select(judged.c.text, label, judged.c.language, judged.c.incident_id, judged.c.ruled.is_not(None))
    labelled = (
        query.where(label.is_not(None))
        .order_by(judged.c.ruled.is_(None), judged.c.arrival.desc())
        .limit(MOST_EXAMPLES)
    )
    context = (
        query.where(label.is_(None), ~judged.c.flagged).order_by(judged.c.arrival.desc()).limit(_MOST_CONTEXT)
    )
    return [Example(*row) for some in (labelled, context) for row in await connection.execute(some)]
