"""Turning users' reports into incidents."""

import asyncio

from sqlalchemy.ext.asyncio import AsyncConnection

from detectors.incidents.episodes import Episodes
from storage.database import Database
from storage.pipeline import episodes, merges, outbox, posts, user_reports

_IDLE_SECONDS = 1.0


async def file_reports_for_ever(database: Database) -> None:
    while True:
        if not await database.run_with_retry(file_reports):
            await asyncio.sleep(_IDLE_SECONDS)


async def file_reports(connection: AsyncConnection) -> bool:
    """Says whether there were any."""
    if (platform := await user_reports.platform_with_ready(connection)) is None:
        return False
    await posts.lock_platform(connection, platform)
    reported = await posts.by_id(connection, platform, await user_reports.take(connection, platform))
    known = await episodes.involving(connection, platform, {post.thread_id for post in reported}, ())
    for episode in map(Episodes({}, known).report, reported):
        if not episode.opened:
            episode.sent_at = None  # no post opens it
    await episodes.save(connection, known.values())
    await merges.keep_visible(connection, known.values())
    await outbox.request_roles(connection, known.keys())
    return True
