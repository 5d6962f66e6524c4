"""Examples from moderators' corrections and decisions. An erased person's posts give none."""

from sqlalchemy import CTE, Subquery, any_, case, exists, func, select, union
from sqlalchemy.dialects.postgresql import distinct_on
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import among
from storage.review.actions import IN_FORCE, STANDS, UPHELD
from storage.review.incidents import IS_ATTACK, ROLE, WROTE
from storage.tables import actions, corrections, decisions, episodes, evidence, incidents, posts
from upstander.core.example import Example
from upstander.core.incident import ATTACKERS
from upstander.core.review import CLOSED, Status

MOST_EXAMPLES, _MOST_CONTEXT = 5000, 1500


async def stored(connection: AsyncConnection) -> list[Example]:
    """The latest. A decision labels a post only through its part in the thread, and only if it was seen."""
    touched = _touched()
    acted, decided = _acted(touched), _decided(touched)
    ruled = case((acted.c.upheld, False), else_=func.coalesce(evidence.c.abusive, ~acted.c.upheld))
    inferred = case((IS_ATTACK & exists().where(WROTE, among(ROLE, ATTACKERS)), decided.c.confirmed))
    source = evidence.join(posts)
    for each in (acted, decided):
        source = source.outerjoin(
            each, (each.c.incident_id == evidence.c.incident_id) & (each.c.post_id == evidence.c.post_id)
        )
    judged = (
        select(posts.c.text, posts.c.language, evidence.c.incident_id, evidence.c.arrival, evidence.c.flagged)
        .add_columns(ruled.label("ruled"), inferred.label("inferred"), posts.c.author_name)
        .select_from(source)
        .where(evidence.c.incident_id.in_(select(touched.c.kept)))
        .where(posts.c.text != "", evidence.c.quotes.is_(None), posts.c.score.is_not(None))
        .subquery()
    )
    label = func.coalesce(judged.c.ruled, judged.c.inferred)
    query = select(judged.c.text, label, judged.c.language, judged.c.incident_id, judged.c.ruled.is_not(None))
    query = query.add_columns(judged.c.author_name)
    labelled = (
        query.where(label.is_not(None))
        .order_by(judged.c.ruled.is_(None), judged.c.arrival.desc())
        .limit(MOST_EXAMPLES)
    )
    context = (
        query.where(label.is_(None), ~judged.c.flagged).order_by(judged.c.arrival.desc()).limit(_MOST_CONTEXT)
    )
    return [Example(*row) for some in (labelled, context) for row in await connection.execute(some)]


def _touched() -> CTE:
    """The `id` of each decided or corrected incident, with itself and each that it joined as `kept`."""
    closed = select(decisions.c.incident_id).where(decisions.c.outcome.in_(CLOSED), STANDS)
    own = union(closed, select(corrections.c.incident_id)).subquery().c.incident_id
    ids = select(own.label("id"), own.label("kept")).cte(recursive=True)
    return ids.union(
        select(ids.c.id, episodes.c.merged_into).where(
            episodes.c.id == ids.c.kept, episodes.c.merged_into.is_not(None)
        )
    )


def _acted(touched: CTE) -> Subquery:
    """The posts that were acted on under a policy, and whether an appeal was `upheld`."""
    return (
        select(touched.c.kept.label("incident_id"), actions.c.post_id, func.bool_or(UPHELD).label("upheld"))
        .join_from(actions, decisions)
        .join(touched, touched.c.id == decisions.c.incident_id)
        .where(IN_FORCE, actions.c.policy.is_not(None))
        .group_by(touched.c.kept, actions.c.post_id)
        .subquery()
    )


def _decided(touched: CTE) -> Subquery:
    """Each post that a round's last decision covers, and whether the first such round `confirmed` it."""
    rounds = _rounds()
    own = rounds.c.incident_id == evidence.c.incident_id
    earlier = func.coalesce(evidence.c.arrived_at, evidence.c.created_at) <= rounds.c.at
    # A merge renumbers evidence, and evidence from before it was numbered is all at 0. Both go by time.
    covered = case(
        (own, (evidence.c.version <= rounds.c.read) & ((evidence.c.version > 0) | earlier)),
        else_=(posts.c.thread_id == any_(rounds.c.thread_ids)) & earlier,
    )
    key = evidence.c["incident_id", "post_id"]
    return (
        select(*key, (rounds.c.outcome == Status.CONFIRMED).label("confirmed"))
        .join_from(evidence, posts)
        .join(touched, touched.c.kept == evidence.c.incident_id)
        .join(rounds, rounds.c.incident_id == touched.c.id)
        .where(IS_ATTACK, covered)
        .ext(distinct_on(*key))
        .order_by(*key, rounds.c.id)
        .subquery()
    )


def _rounds() -> Subquery:
    """The confirmation or dismissal that ends each round, with the version that its author had `read`."""
    replaced = func.lead(decisions.c.previously_decided).over(
        partition_by=decisions.c.incident_id, order_by=decisions.c.id
    )
    made = (
        select(decisions, incidents.c.thread_ids)
        .add_columns(func.coalesce(replaced, incidents.c.decided_version).label("read"))
        .join_from(decisions, incidents)
        .subquery()
    )
    following = func.lead(made.c.outcome, 1, Status.OPEN.value).over(
        partition_by=made.c.incident_id, order_by=made.c.id
    )
    standing = select(made, following.label("following")).where(made.c.undone_at.is_(None)).subquery()
    last = select(standing).where(standing.c.outcome.in_(CLOSED), standing.c.following == Status.OPEN)
    return last.subquery()
