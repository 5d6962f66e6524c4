"""Storing and finding posts."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Select,
    Text,
    bindparam,
    case,
    delete,
    func,
    literal_column,
    select,
    true,
    union_all,
)
from sqlalchemy.dialects.postgresql import ARRAY, insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.bulk import as_rows, inserter, replacements
from storage.database import among
from storage.review.incidents import IS_ATTACK
from storage.tables import evidence, incidents, posts, versions
from upstander.core.policy import Aim
from upstander.core.post import SOURCED_FIELDS, Post, ScoredPost
from upstander.core.versions import joined

_FIELDS = ScoredPost.__struct_fields__
_GIVEN = (*SOURCED_FIELDS, "url", "media")
_THREAD = SOURCED_FIELDS.index("thread_id")
MOMENT = func.coalesce(posts.c.arrived_at, posts.c.created_at)
SCORED = select(*(posts.c[name] for name in _FIELDS))
_ADD = inserter(posts, _FIELDS)
_SAVE = _ADD.on_conflict_do_update(
    index_elements=posts.primary_key,
    set_=replacements(_ADD, _FIELDS) | {"context_since": func.now()},
)
_BY_INDEX = select(*(func.set_config(name, "off", True) for name in ("enable_seqscan", "jit")))


def _each(column: str) -> Select[*tuple[Any, ...]]:
    """The posts that have one of some values in a column, looked up a value at a time."""
    wanted = func.unnest(bindparam(f"{column}s", type_=ARRAY(Text))).table_valued("value").render_derived()
    chosen = (posts.c.platform == bindparam("platform")) & (posts.c[column] == wanted.c.value)
    found = SCORED.add_columns(posts.c.arrival).where(chosen).offset(literal_column("0")).lateral()
    return select(found).select_from(wanted.join(found, true()))


_BY_ID = _each("id").order_by("arrival")
_BELOW = union_all(_each("parent_id"), _each("thread_id")).order_by("arrival")


@dataclass(frozen=True)
class NewPosts:
    posts: list[ScoredPost]
    reported: bool  # one of them has been, by a user
    attacked: set[str]
    threatens: bool  # one of them may be a threat to a person
    quiet: bool  # their incident is


async def unseen(connection: AsyncConnection, batch: Sequence[Post]) -> list[bool]:
    """For each post, whether it says anything that the stored one does not. Replays need no scoring."""
    rows = await connection.execute(
        select(*posts.c["platform", "id", "edited_at", "deleted", "sources"], *posts.c[_GIVEN]).where(
            among(posts.c.platform, {post.platform for post in batch}),
            among(posts.c.id, {post.id for post in batch}),
        )
    )
    stored = {(row.platform, row.id): row for row in rows}

    def is_seen(post: Post) -> bool:
        if (row := stored.get((post.platform, post.id))) is None:
            return False
        given = (name for name in _GIVEN if getattr(post, name) not in (None, ()))
        same = all(getattr(row, name) == getattr(post, name) for name in ("edited_at", "deleted", *given))
        return same and bool(post.thread_id is None or not row.sources or row.sources[_THREAD])

    return [not is_seen(post) for post in batch]


async def around(
    connection: AsyncConnection, platform: str, batch: Sequence[ScoredPost]
) -> dict[str, ScoredPost]:
    """What filing a batch needs: its stored versions, its parents, and the replies that came before it."""
    # A plan that was made for a small table is kept while it grows. This holds until the transaction ends.
    await connection.execute(_BY_INDEX)
    ids = {post.id for post in batch}
    parents = {post.parent_id for post in batch if post.parent_id}
    known = await by_id(connection, platform, ids | parents)
    stored = {post.id: post for post in known}
    if parents := {stored[i].parent_id or i for i in ids & stored.keys()} - stored.keys() - parents:
        known += await by_id(connection, platform, parents)
    # A version that came early may have lacked the author or the thread that its replies need.
    placing = [
        p for p in batch if p.id not in stored or _place(joined(stored[p.id], p)) != _place(stored[p.id])
    ]
    new = {post.id for post in placing}
    waiting = {stored[p.id].thread_id if p.id in stored else p.id for p in placing if p.thread_id != p.id}
    below = {"platform": platform, "parent_ids": [*new], "thread_ids": [*waiting]}
    early = [ScoredPost(*row[:-1]) for row in await connection.execute(_BELOW, below)]
    return {post.id: post for post in (*early, *known)}


def _place(post: ScoredPost) -> tuple[str, str | None]:
    return post.thread_id, post.author_id


async def by_id(connection: AsyncConnection, platform: str, ids: Collection[str]) -> list[ScoredPost]:
    rows = await connection.execute(_BY_ID, {"platform": platform, "ids": [*ids]})
    return [ScoredPost(*row[:-1]) for row in rows]


async def new_in_evidence(connection: AsyncConnection, incident_id: str, version: int, most: int) -> NewPosts:
    """An incident's posts that have come or changed since that version. Of too many, the gravest."""
    attacked = case((IS_ATTACK, evidence.c.aimed_at))
    impersonal = func.coalesce(among(evidence.c.aim, (Aim.FIGURE, Aim.GROUP)), False)
    threatens = posts.c.threat & evidence.c.abusive.is_not(False) & ~impersonal
    query = (
        SCORED.add_columns(evidence.c.reported, attacked, threatens, incidents.c.quiet)
        .join_from(posts, evidence)
        .join(incidents)
        .where(
            evidence.c.incident_id == incident_id, evidence.c.version > version, evidence.c.quotes.is_(None)
        )
        .order_by(~evidence.c.reported, ~evidence.c.distress, ~IS_ATTACK, evidence.c.arrival.desc())
    )
    rows = (await connection.execute(query.limit(most))).all()
    reported, aims, threats, quiet = ([row[place] for row in rows] for place in range(-4, 0))
    found = [ScoredPost(*row[:-4]) for row in reversed(rows)]
    return NewPosts(found, any(reported), set(filter(None, aims)), any(threats), any(quiet))


async def save(connection: AsyncConnection, changed: Collection[ScoredPost]) -> None:
    if changed:
        await connection.execute(_SAVE, as_rows(changed))


async def keep_versions(
    connection: AsyncConnection, seen: Iterable[ScoredPost], filed: Mapping[str, ScoredPost]
) -> None:
    """Of a flagged or distress post, also keep the versions that do not stand: each is evidence."""
    for post in filed.values():
        if post.erased and post.edited:  # an edit that named no author may have come first
            await connection.execute(
                delete(versions).where(versions.c.platform == post.platform, versions.c.post_id == post.id)
            )
    rows = [
        {"platform": post.platform, "post_id": post.id, "written_at": post.edited_at or standing.created_at}
        | {"text": post.text, "score": post.score, "flagged": post.flagged}
        for post in seen
        if ((standing := filed[post.id]).flagged or standing.distress)
        and standing.text
        and post.text
        and post.edited_at != standing.edited_at
    ]
    if rows:
        await connection.execute(insert(versions).on_conflict_do_nothing(), rows)


async def find(connection: AsyncConnection, condition: ColumnElement[bool]) -> list[ScoredPost]:
    return [
        ScoredPost(*row)
        for row in await connection.execute(SCORED.where(condition).order_by(posts.c.arrival))
    ]
