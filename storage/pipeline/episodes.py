"""Storing the detect agent's state: tallies and episodes."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Row, Table, Text, case, func, literal, select, true, update
from sqlalchemy.dialects.postgresql import ARRAY, insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.bulk import insert_all
from storage.database import among
from storage.review.incidents import OPENED
from storage.tables import episodes, incidents, posts, tallies
from upstander.core.episode import QUIET_GAP, Episode, Reason, Tally

# An incident is read again after any post, and a candidate only after one that could open it.
_WANTED = case((OPENED, episodes.c.revision), else_=episodes.c.notable_revision)
UNASSESSED = func.coalesce(incidents.c.revision, 0) < _WANTED
_SIDE_THREAD_POSTS = 10  # searched for whom a thread was sent to, so that a long one costs no more


async def load_tallies(connection: AsyncConnection, platform: str, keys: Iterable[str]) -> dict[str, Tally]:
    rows = await connection.execute(
        select(tallies).where(tallies.c.platform == platform, among(tallies.c.key, keys))
    )
    return {
        row.key: Tally(row.level, row.posts, row.first_attack, row.last_attack, row.threads) for row in rows
    }


async def save_tallies(connection: AsyncConnection, platform: str, changed: Mapping[str, Tally]) -> None:
    await _upsert(
        connection, tallies, [vars(t) | {"platform": platform, "key": key} for key, t in changed.items()]
    )


async def involving(
    connection: AsyncConnection, platform: str, threads: Collection[str], targets: Collection[str]
) -> dict[str, Episode]:
    linked = episodes.c.threads.overlap(list(threads)) | episodes.c.targets.overlap(list(targets))
    return {
        episode.id: episode for episode in await _find(connection, (episodes.c.platform == platform) & linked)
    }


async def unassessed(connection: AsyncConnection, ids: Collection[str] | None = None) -> list[Episode]:
    """Episodes that are owed an assessment: all of them, or those among `ids`.

    The smallest come first, and so the new ones, whose first alert is waiting.
    """
    return await _find(connection, UNASSESSED if ids is None else UNASSESSED & among(episodes.c.id, ids))


async def revise_readers(
    connection: AsyncConnection, platform: str, threads: Collection[str], since: datetime
) -> set[str]:
    """Raise the revision of episodes that read these threads only because they were sent to a target.

    A later post there, such as the target's answer, names no target itself. Returns the episodes' ids.
    """
    thread = func.unnest(literal(list(threads), ARRAY(Text))).table_valued("id").render_derived()
    some = (
        select(posts.c.target_id)
        .where(posts.c.platform == platform, posts.c.thread_id == thread.c.id)
        .limit(_SIDE_THREAD_POSTS)
        .lateral()
    )
    sent_to = select(some.c.target_id).select_from(thread.join(some, true())).distinct()
    if not (targets := list(filter(None, await connection.scalars(sent_to)))):
        return set()
    revised = (
        update(episodes)
        .where(episodes.c.platform == platform, episodes.c.targets.overlap(targets))
        .where(episodes.c.merged_into.is_(None), episodes.c.last_attack >= since - QUIET_GAP)
        .values(revision=episodes.c.revision + 1)
    )
    return set(await connection.scalars(revised.returning(episodes.c.id)))


async def lock_assessment(connection: AsyncConnection, episode_id: str) -> Row[*tuple[Any, ...]]:
    """An episode's row in `incidents`, made if need be. It is locked until the transaction ends."""
    blank = insert(incidents).values(id=episode_id, revision=0, thread_ids=[], size=0)
    await connection.execute(blank.on_conflict_do_nothing())
    return (
        await connection.execute(select(incidents).where(incidents.c.id == episode_id).with_for_update())
    ).one()


async def save(connection: AsyncConnection, changed: Iterable[Episode]) -> None:
    sets = ("threads", "targets", "reasons")
    rows = [vars(e) | {name: sorted(getattr(e, name)) for name in sets} for e in changed]
    await _upsert(connection, episodes, rows)


async def _find(connection: AsyncConnection, condition: ColumnElement[bool]) -> list[Episode]:
    rows = await connection.execute(
        select(episodes, OPENED.label("opened"))
        .outerjoin(incidents)
        .where(condition)
        .order_by(incidents.c.size.nulls_first())
    )
    return [_episode(**row._asdict()) for row in rows]


def _episode(threads: list[str], targets: list[str], reasons: list[str], **others: Any) -> Episode:
    return Episode(threads=set(threads), targets=set(targets), reasons=set(map(Reason, reasons)), **others)


async def _upsert(connection: AsyncConnection, table: Table, rows: list[dict[str, Any]]) -> None:
    if rows:
        statement = insert_all(table, [name for name in table.c.keys() if name in rows[0]], rows)  # noqa: SIM118
        await connection.execute(
            statement.on_conflict_do_update(index_elements=table.primary_key, set_=dict(statement.excluded))
        )
