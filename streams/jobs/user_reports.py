"""Turning users' reports into incidents."""

import asyncio
from collections.abc import Collection

from sqlalchemy.ext.asyncio import AsyncConnection

from detectors.incidents.episodes import Episodes
from storage.database import Database
from storage.pipeline import episodes, merges, outbox, posts, user_reports
from storage.pipeline.locks import Locks
from upstander.core.episode import Episode, Reason

_IDLE_SECONDS = 1.0


async def file_reports_for_ever(database: Database) -> None:
    while True:
        if not await database.run_with_retry(file_reports):
            await asyncio.sleep(_IDLE_SECONDS)


async def file_reports(connection: AsyncConnection) -> bool:
    """Says whether there were any."""
    if (platform := await user_reports.platform_with_ready(connection)) is None:
        return False
    await open_for(connection, platform, await user_reports.take(connection, platform), Reason.REPORTED)
    return True


async def open_for(
    connection: AsyncConnection, platform: str, post_ids: Collection[str], reason: Reason
) -> list[Episode]:
    """Open or raise an incident on each post's thread."""
    locks = Locks(
        connection, platform, {p.thread_id for p in await posts.by_id(connection, platform, post_ids)}
    )

    async def work() -> list[Episode]:
        chosen = await posts.by_id(connection, platform, post_ids)
        locks.require(threads := {post.thread_id for post in chosen})
        known = await episodes.lock_involving(connection, platform, threads, ())
        gate = Episodes({}, known)
        opened = [gate.report(post, reason) for post in chosen]
        for episode in opened:
            if not episode.opened:
                episode.sent_at = None  # no post opens it
        await episodes.save(connection, known.values())
        await merges.keep_visible(connection, known.values())
        await outbox.request_roles(connection, known.keys())
        return opened

    return await locks.hold(work)
