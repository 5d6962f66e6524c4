"""Erasing a person. That a post was made, and its score, stay under an alias; its text and their name go."""

from collections.abc import Collection
from dataclasses import dataclass

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, delete, exists, select, true, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage import tables as t
from storage.accounts import audit
from storage.accounts.platforms import known as known_platforms
from storage.database import among
from storage.pipeline.locks import lock_platform
from storage.privacy import tombstones
from storage.privacy.sweep import Excerpt, Sweep, survey
from upstander.core.access import Actor
from upstander.core.errors import InvalidError
from upstander.core.redaction import Redaction
from upstander.core.traces import Traces

_LISTED = 200
_SURVEYS = 3
NOBODY_KNOWN = (
    "Nothing of theirs was stored. They are recorded as erased, in case their posts are still in Kafka. "
    "Check the id and the platform."
)


class Counts(BaseModel):
    posts: int = Field(description="Their own.")
    mentions: int = Field(description="Other people's posts that named or quoted them.")
    notes: int = Field(description="Notes, reasons and names typed by moderators that did.")
    threads: int = Field(description="Those whose id held theirs.")
    incidents: int
    dead_letters: int
    doubtful: int = Field(description="Texts that were left with something that may or may not be them.")


class Erasure(Counts):
    changed: list[Excerpt] = Field(
        description=f"The first {_LISTED} of other people's texts, as they now read."
    )
    left: list[Excerpt] = Field(
        description=f"The first {_LISTED} that are doubtful. Send their places in `also`."
    )
    warning: str | None


async def erase(
    connection: AsyncConnection,
    actor: Actor | None,
    platform: str,
    author_id: str,
    names: Collection[str] = (),
    *,
    also: Collection[str] = (),
    preview: bool = False,
) -> Erasure:
    """`names` are any beyond those in their stored posts. `also` are doubtful places that do mean them."""
    known = await connection.scalar(select(exists().where(t.volumes.c.platform == platform)))
    if not known and (platforms := await known_platforms(connection, None)):
        raise InvalidError(
            "No post from that platform is stored. These are known: %(platforms)s.",
            platforms=", ".join(platforms),
        )
    async with connection.begin_nested() as work:
        done = await _erase(connection, platform, author_id, names, also, actor)
        if preview:
            await work.rollback()
    return done


async def _erase(
    connection: AsyncConnection,
    platform: str,
    author_id: str,
    names: Collection[str],
    also: Collection[str],
    actor: Actor | None,
) -> Erasure:
    own, searched = await _survey_and_lock(connection, platform, author_id, names)
    stone = await tombstones.add(connection, platform, author_id)
    names, texts = own.names, own.texts
    here, either = t.posts.c.platform == platform, [author_id, stone.alias]
    theirs = here & (t.posts.c.author_id == author_id)
    await connection.execute(
        delete(t.versions).where(t.versions.c.platform == platform, among(t.versions.c.post_id, own.ids))
    )
    await connection.execute(
        delete(t.watchlist).where(t.watchlist.c.platform == platform, t.watchlist.c.author_id == author_id)
    )
    took_part = t.posts.c.author_id.in_(either) | t.posts.c.target_id.in_(either)
    near = set(await connection.scalars(select(t.posts.c.thread_id).where(here, took_part)))

    traces = Traces(platform)
    traces.add(names, near, texts, await connection.scalars(select(t.posts.c.id).where(here, took_part)))
    await tombstones.remember(connection, stone, traces)
    blank = {
        "author_id": stone.alias,
        "author_name": None,
        "text": "",
        "words": (),
        "terms": (),
        "erased": True,
        "url": None,
        "media": (),
    }
    await connection.execute(update(t.posts).where(theirs).values(blank))
    await connection.execute(
        update(t.posts).where(here, t.posts.c.target_id == author_id).values(target_id=stone.alias)
    )
    redaction = Redaction(stone.alias, traces, texts)
    sweep = Sweep(connection, platform, author_id, redaction, names, None, own.ids, set(also), searched)
    await sweep.run(near, everywhere=True)

    counts = Counts(
        posts=len(own.ids),
        mentions=len(sweep.mentions),
        notes=len(sweep.changed) - len(sweep.mentions),
        threads=len(sweep.threads),
        incidents=sweep.incidents,
        dead_letters=sweep.dead_letters,
        doubtful=len(sweep.left),
    )
    await audit.record(connection, actor, "person.erased", alias=stone.alias, **counts.model_dump())
    return Erasure(
        **dict(counts),
        changed=[*sweep.changed.values()][:_LISTED],
        left=[*sweep.left.values()][:_LISTED],
        warning=None if near or any(count for _, count in counts) else NOBODY_KNOWN,
    )


@dataclass(frozen=True)
class _Own:
    ids: set[str]
    names: set[str]
    texts: set[str]


async def _survey_and_lock(
    connection: AsyncConnection, platform: str, author_id: str, given: Collection[str]
) -> tuple[_Own, ColumnElement[bool]]:
    """What is theirs, and the posts that must be searched. Once this returns, detection waits.

    If they wrote more during the survey, it lets the lock go and surveys again.
    """
    for _ in range(_SURVEYS):
        surveyed, traces = await _own(connection, platform, author_id, given), Traces(platform)
        traces.add(surveyed.names, texts=surveyed.texts)
        searched = await survey(
            connection, platform, author_id, surveyed.names, Redaction("", traces, surveyed.texts)
        )
        async with connection.begin_nested() as locking:
            await lock_platform(connection, platform)
            own = await _own(connection, platform, author_id, given)
            if own.names <= surveyed.names and own.texts <= surveyed.texts:
                return own, searched
            await locking.rollback()
    await lock_platform(connection, platform)
    return await _own(connection, platform, author_id, given), true()


async def _own(connection: AsyncConnection, platform: str, author_id: str, given: Collection[str]) -> _Own:
    theirs = (t.posts.c.platform == platform, t.posts.c.author_id == author_id)
    rows = (await connection.execute(select(*t.posts.c["id", "text", "author_name"]).where(*theirs))).all()
    ids = {row.id for row in rows}
    earlier = select(t.versions.c.text).where(
        t.versions.c.platform == platform, among(t.versions.c.post_id, ids)
    )
    # A post's name expires with its text, and an incident's does not.
    cast = select(t.participants.c.author_name).join(
        t.episodes, t.episodes.c.id == t.participants.c.incident_id
    )
    known = await connection.scalars(
        cast.where(t.episodes.c.platform == platform, t.participants.c.author_id == author_id)
    )
    names = {name.strip() for name in (author_id, *given, *known, *(row.author_name for row in rows)) if name}
    return _Own(ids, names - {""}, {*await connection.scalars(earlier), *(row.text for row in rows)})
