"""Loading an episode's posts, a chapter at a time and only where they have changed."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import BigInteger, ColumnElement, Integer, Text, any_, bindparam, func, literal_column, select
from sqlalchemy.dialects.postgresql import ARRAY, aggregate_order_by
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import among
from storage.pipeline import posts as stored
from storage.tables import posts
from upstander.core.assessment import CHAPTER_POSTS, LEAD_POSTS, Chapter, Corrections, answered
from upstander.core.episode import QUIET_GAP, SIDE_POSTS, Episode
from upstander.core.incident import Role
from upstander.core.post import ScoredPost

_WHOLE = (
    stored.SCORED.where(posts.c.platform == bindparam("platform"))
    .where(posts.c.thread_id == any_(bindparam("threads", type_=ARRAY(Text))))
    .order_by(posts.c.arrival)
    .limit(CHAPTER_POSTS + 1)
)
_SENT_LATELY = (
    select(posts.c.thread_id, posts.c.target_id, stored.MOMENT.label("moment"))
    .where(posts.c.platform == bindparam("platform"))
    .where(posts.c.target_id == any_(bindparam("targets", type_=ARRAY(Text))))
    .where(stored.MOMENT.between(bindparam("since"), bindparam("until")))
    .order_by(stored.MOMENT.desc(), posts.c.arrival.desc())
    .limit(SIDE_POSTS)
)


@dataclass(frozen=True)
class Outline:
    """Where a chapter lies. Its digest changes with anything that could change its reading."""

    number: int
    digest: str
    threads: Collection[str]
    first: int = 0  # arrivals
    last: int = 0
    lead: Sequence[str] = ()
    whole: Sequence[ScoredPost] | None = None  # an episode of one chapter is always read again


async def outline(
    connection: AsyncConnection, episode: Episode, corrections: Corrections, salt: str, *, long: bool
) -> list[Outline]:
    """`salt` stands for the models and settings. `long` says that it had several chapters before."""
    threads = await _threads(connection, episode)
    if not long:
        rows = await connection.execute(_WHOLE, {"platform": episode.platform, "threads": list(threads)})
        if len(found := [ScoredPost(*row) for row in rows]) <= CHAPTER_POSTS:
            # It has no posts if they have expired, or have just moved to their parent's thread.
            present = any(post.thread_id in episode.threads for post in found)
            return [Outline(0, "", threads, whole=found)] * present

    authors = [author for author, _ in corrections.roles if author]
    ids = [*corrections.flags, *(post for _, post in corrections.roles if post)]
    concern, span = (
        posts.c.flagged | posts.c.distress,
        (episode.first_attack - QUIET_GAP, episode.last_attack + QUIET_GAP),
    )
    numbered = select(
        ((func.row_number(type_=BigInteger).over(order_by=posts.c.arrival) - 1) // CHAPTER_POSTS).label(
            "number"
        ),
        *posts.c["id", "author_id", "arrival"],
        concern.label("concern"),
        (among(posts.c.id, ids) | among(posts.c.author_id, authors)).label("corrected"),
        # Postgres gives a row a new `xmin` whenever it is written.
        (
            func.hashtextextended(literal_column("posts.xmin::text"), posts.c.arrival, type_=BigInteger)
            // 4096
            + func.coalesce(concern & stored.MOMENT.between(*span), False).cast(Integer)
            + among(posts.c.thread_id, episode.threads).cast(Integer)
        ).label("mark"),
    )
    each = numbered.where(_within(episode, threads)).subquery().c
    rows = await connection.execute(
        select(
            *(each.number, func.min(each.arrival), func.max(each.arrival), func.sum(each.mark)),
            func.array_agg(aggregate_order_by(each.id, each.arrival)).filter(each.concern)[1:LEAD_POSTS],
            func.array_agg(each.id).filter(each.corrected),
            func.array_agg(each.author_id).filter(each.corrected),
        )
        .group_by(each.number)
        .order_by(each.number)
    )
    chapters, lead, ruled_before = [], list[str](), list[object]()
    victims = sorted(repr(who) for who, role in corrections.roles.items() if role == Role.VICTIM)
    for number, first, last, mark, concerning, corrected, writers in rows:
        ruled: list[object] = [
            (name, corrections.flags.get(name), corrections.roles.get((who, None) if who else (None, name)))
            for name, who in sorted(zip(corrected or (), writers or (), strict=True))
        ]
        unheard = () if number else sorted(map(repr, corrections.roles.items()))
        basis = (salt, sorted(episode.reasons), mark, lead, ruled_before, ruled, victims, unheard)
        digest = hashlib.blake2b(repr(basis).encode(), digest_size=12).hexdigest()
        chapters.append(Outline(number, digest, threads, first, last, lead))
        ruled_before = ruled_before + ruled * (len(lead) < LEAD_POSTS and bool(concerning))
        lead = [*lead, *(concerning or ())][:LEAD_POSTS]
    return chapters


async def load(connection: AsyncConnection, episode: Episode, place: Outline, *, alone: bool) -> Chapter:
    """The same chapter that `chapters_of` would give."""
    if place.whole is not None:
        return Chapter(0, place.whole)
    within = _within(episode, place.threads)
    own = await stored.find(connection, within & posts.c.arrival.between(place.first, place.last))
    before = within & (posts.c.arrival < place.first)
    lead = await stored.find(connection, before & among(posts.c.id, place.lead))
    wanted = answered([*lead, *own]).difference(place.lead)
    earlier = lead + await stored.find(connection, before & among(posts.c.id, wanted))
    return Chapter(place.number, own, sorted(earlier, key=lambda post: post.id), alone)


async def _threads(connection: AsyncConnection, episode: Episode) -> set[str]:
    if not episode.targets:
        return episode.threads
    since, until = episode.aftermath()
    asked = {"platform": episode.platform, "targets": list(episode.targets), "since": since, "until": until}
    latest = await connection.execute(_SENT_LATELY, asked)
    return episode.threads_read(reversed(latest.all()))


def _within(episode: Episode, threads: Collection[str]) -> ColumnElement[bool]:
    return (posts.c.platform == episode.platform) & among(posts.c.thread_id, threads)
