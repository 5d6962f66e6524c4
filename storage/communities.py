"""Each platform's own settings, and its watchlist."""

from collections.abc import Collection
from datetime import datetime, timedelta

from pydantic import BaseModel
from sqlalchemy import Text, any_, bindparam, case, delete, func, select
from sqlalchemy.dialects.postgresql import ARRAY, insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.accounts import audit
from storage.accounts.platforms import within
from storage.database import among
from storage.paging import Page, Paging, fetch_page
from storage.tables import communities, episodes, incidents, watchlist
from upstander.core.access import Actor
from upstander.core.community import MARGINS, Community, Sensitivity
from upstander.core.episode import ASKED_FOR
from upstander.core.policy import Kind

USUAL = Community()
_WEEK = timedelta(weeks=1)
_REVISIONS = select(*communities.c["platform", "revision"])
_WATCHED = select(watchlist.c.author_id).where(
    watchlist.c.platform == bindparam("platform"),
    watchlist.c.author_id == any_(bindparam("people", type_=ARRAY(Text))),
)


class Watched(BaseModel):
    platform: str
    author_id: str
    added_at: datetime


class Communities:
    """A process's copy, which it checks before each use, so that a change is live at once."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[int, Community]] = {}

    async def current(self, connection: AsyncConnection) -> dict[str, Community]:
        known = dict(self._known)
        revisions: dict[str, int] = dict((await connection.execute(_REVISIONS)).all())
        if stale := [name for name, revision in revisions.items() if known.get(name, [0])[0] != revision]:
            for row in await connection.execute(
                select(communities).where(among(communities.c.platform, stale))
            ):
                known[row.platform] = row.revision, Community(**row.settings)
            self._known = known
        return {name: known[name][1] for name in revisions}

    async def of(self, connection: AsyncConnection, platform: str) -> Community:
        return (await self.current(connection)).get(platform, USUAL)


async def change(connection: AsyncConnection, actor: Actor, platform: str, new: Community) -> None:
    settings = new.model_dump(mode="json")
    statement = insert(communities).values(platform=platform, settings=settings)
    later = {"settings": statement.excluded.settings, "revision": communities.c.revision + 1}
    await connection.execute(statement.on_conflict_do_update(index_elements=["platform"], set_=later))
    # A term may be somebody's name, and the log cannot be erased.
    counted = {"terms": len(new.terms), "harmless_terms": len(new.harmless_terms)}
    await audit.record(connection, actor, "community.changed", None, platform=platform, **settings | counted)


async def weekly_incidents(
    connection: AsyncConnection, platform: str, kinds: Collection[Kind]
) -> dict[Sensitivity, int]:
    """How many of the last week's episodes each sensitivity would have opened, of these kinds."""
    # A candidate has no kind yet, but it would have opened already if it held distress.
    wanted = case(
        (incidents.c.severity.is_(None), bool(set(kinds) - {Kind.WELFARE})),
        else_=incidents.c.kinds.overlap(list(kinds)) | incidents.c.reasons.overlap(sorted(ASKED_FOR)),
    )
    margin = func.coalesce(incidents.c.margin, case((incidents.c.severity.is_not(None), MARGINS["normal"])))
    counts = (
        select(*(func.count().filter(margin >= least) for least in MARGINS.values()))
        .select_from(incidents.join(episodes))
        .where(episodes.c.platform == platform, episodes.c.merged_into.is_(None))
        .where(incidents.c.opened_at >= func.now() - _WEEK, wanted)
    )
    return dict(zip(MARGINS, (await connection.execute(counts)).one(), strict=True))


async def watched(connection: AsyncConnection, platform: str, people: Collection[str]) -> set[str]:
    if not people:
        return set()
    return set(await connection.scalars(_WATCHED, {"platform": platform, "people": list(people)}))


async def watch(
    connection: AsyncConnection, actor: Actor, platform: str, author_id: str, *, on: bool
) -> None:
    this = (watchlist.c.platform == platform, watchlist.c.author_id == author_id)
    add = insert(watchlist).values(platform=platform, author_id=author_id).on_conflict_do_nothing()
    if (await connection.execute(add if on else delete(watchlist).where(*this))).rowcount:
        who = audit.person(platform, author_id)
        await audit.record(connection, actor, "watchlist.added" if on else "watchlist.removed", None, **who)


async def page_of_watched(connection: AsyncConnection, actor: Actor, paging: Paging) -> Page[Watched]:
    query = select(watchlist).where(within(actor, watchlist.c.platform))
    return await fetch_page(connection, query, list(watchlist.primary_key), paging, Watched)
