"""Storing the detect agent's state: tallies and episodes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields
from typing import Any

from sqlalchemy import ColumnElement, Row, Text, any_, bindparam, case, false, func, literal, select, true
from sqlalchemy.dialects.postgresql import ARRAY, insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.bulk import as_rows, upserter
from storage.database import among
from storage.review.incidents import OPENED
from storage.tables import episodes, incidents, posts, tallies
from upstander.core.assessment import ChapterSummary
from upstander.core.episode import Episode, Reason, Tally

# An incident is read again after any post, and a candidate only after one that could open it.
_WANTED = case((OPENED, episodes.c.revision), else_=episodes.c.notable_revision)
UNASSESSED = func.coalesce(incidents.c.revision, 0) < _WANTED
_SIDE_THREAD_POSTS = 10  # searched for whom a thread was sent to, so that a long one costs no more
_TALLY = [field.name for field in fields(Tally)]
_SAVE_TALLIES = upserter(tallies, ["platform", "key", *_TALLY])
_SAVE = upserter(episodes, episodes.c.keys())
_EPISODES = select(episodes, OPENED.label("opened")).outerjoin(incidents)
_IDS = bindparam("ids", type_=ARRAY(Text))
_WITH_ASSESSMENTS = _EPISODES.add_columns(
    UNASSESSED.label("owed"), incidents.c.ruled_version, incidents.c.chapters
).where(episodes.c.id == any_(_IDS))
_NAMED = func.unnest(_IDS).column_valued()
_BLANKS = insert(incidents).from_select(
    ["id", "revision", "thread_ids", "size"], select(_NAMED, literal(0), literal([], ARRAY(Text)), literal(0))
)
# This adds or locks each row in turn, and changes none. Naming the key makes the lock an exclusive one.
_LOCK_ASSESSMENTS = _BLANKS.on_conflict_do_update(
    index_elements=incidents.primary_key, set_={"id": _BLANKS.excluded.id}, where=false()
)
_ASSESSMENTS = select(incidents).where(incidents.c.id == any_(_IDS))


async def lock_tallies(connection: AsyncConnection, platform: str, keys: Iterable[str]) -> dict[str, Tally]:
    query = (
        select(tallies.c.key, *(tallies.c[name] for name in _TALLY)).order_by(tallies.c.key).with_for_update()
    )
    rows = await connection.execute(query.where(tallies.c.platform == platform, among(tallies.c.key, keys)))
    return {key: Tally(*values) for key, *values in rows}


async def save_tallies(connection: AsyncConnection, platform: str, changed: Mapping[str, Tally]) -> None:
    if changed:
        rows = (vars(tally) | {"platform": platform, "key": key} for key, tally in changed.items())
        await connection.execute(_SAVE_TALLIES, as_rows(rows))


async def lock_involving(
    connection: AsyncConnection, platform: str, threads: Collection[str], targets: Collection[str]
) -> dict[str, Episode]:
    linked = episodes.c.threads.overlap(list(threads)) | episodes.c.targets.overlap(list(targets))
    chosen = (episodes.c.platform == platform) & linked & episodes.c.merged_into.is_(None)
    locking = select(episodes.c.id).where((episodes.c.platform == platform) & linked).order_by(episodes.c.id)
    # While we waited for one, it may have been merged into another that we have not locked.
    while held := set(await connection.scalars(locking.with_for_update(key_share=True))):
        found = await _find(connection, chosen | among(episodes.c.id, held))
        if held.issuperset(episode.id for episode in found):
            return {episode.id: episode for episode in found}
    return {}


async def unassessed(connection: AsyncConnection, ids: Collection[str] | None = None) -> list[Episode]:
    """Episodes that are owed an assessment: all of them, or those among `ids`.

    The smallest come first, and so the new ones, whose first alert is waiting.
    """
    return await _find(connection, UNASSESSED if ids is None else UNASSESSED & among(episodes.c.id, ids))


async def with_assessments(
    connection: AsyncConnection, ids: Collection[str], *, owed: bool
) -> list[tuple[Episode, int, list[ChapterSummary]]]:
    """Each episode, the version at which a person last changed its incident, and its stored chapters."""
    rows = await connection.execute(_WITH_ASSESSMENTS, {"ids": list(ids)})
    return [
        (_episode(row), row.ruled_version or 0, [ChapterSummary(**each) for each in row.chapters or ()])
        for row in sorted(rows, key=lambda row: row.id)
        if row.owed or not owed
    ]


async def sent_to(
    connection: AsyncConnection, platform: str, threads: Collection[str]
) -> dict[str, set[str]]:
    """Whom each of these stored threads was sent to. Their own answer there does not say."""
    thread = func.unnest(literal(list(threads), ARRAY(Text))).table_valued("id").render_derived()
    some = (
        select(posts.c.target_id)
        .where(posts.c.platform == platform, posts.c.thread_id == thread.c.id)
        .order_by(posts.c.arrival)
        .limit(_SIDE_THREAD_POSTS)
        .lateral()
    )
    query = select(thread.c.id, some.c.target_id).select_from(thread.join(some, true())).distinct()
    found = defaultdict(set)
    for name, target in (
        await connection.execute(query.where(some.c.target_id.is_not(None))) if threads else ()
    ):
        found[name].add(target)
    return found


async def lock_assessments(
    connection: AsyncConnection, ids: Iterable[str]
) -> dict[str, Row[*tuple[Any, ...]]]:
    """Each episode's row in `incidents`, made if need be. They are locked until the transaction ends."""
    named = {"ids": sorted(ids)}
    await connection.execute(_LOCK_ASSESSMENTS, named)
    return {row.id: row for row in await connection.execute(_ASSESSMENTS, named)}


async def lock_assessment(connection: AsyncConnection, episode_id: str) -> Row[*tuple[Any, ...]]:
    return (await lock_assessments(connection, [episode_id]))[episode_id]


async def save(connection: AsyncConnection, changed: Iterable[Episode]) -> None:
    sets = ("threads", "targets", "reasons")
    if rows := [vars(e) | {name: sorted(getattr(e, name)) for name in sets} for e in changed]:
        await connection.execute(_SAVE, as_rows(rows))


async def _find(connection: AsyncConnection, condition: ColumnElement[bool]) -> list[Episode]:
    query = _EPISODES.where(condition).order_by(incidents.c.size.nulls_first())
    return [*map(_episode, await connection.execute(query))]


def _episode(row: Row[*tuple[Any, ...]]) -> Episode:
    values = {field.name: getattr(row, field.name) for field in fields(Episode)}
    sets: dict[str, Any] = {
        "threads": set(row.threads),
        "targets": set(row.targets),
        "reasons": set(map(Reason, row.reasons)),
    }
    return Episode(**values | sets)
