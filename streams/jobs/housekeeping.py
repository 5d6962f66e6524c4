"""A worker's periodic chores."""

import asyncio
import logging
from datetime import timedelta
from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from storage.alerts import announcements
from storage.database import Database
from storage.metrics import volumes
from storage.pipeline import assessments, attempts, episodes, expiries, outbox, seen
from storage.privacy import retention
from streams.kafka.cluster import Cluster
from upstander.core.episode import QUIET_GAP
from upstander.core.settings import Settings

log = logging.getLogger(__name__)
_SECONDS, _UPDATE_SECONDS = 60.0, 2.0


async def run_housekeeping(database: Database, settings: Settings) -> None:
    while True:
        await database.run_with_retry(_request_again)
        await database.run_with_retry(assessments.decay_growth)
        await enforce_retention(database, settings)
        await asyncio.sleep(_SECONDS)


async def enforce_retention(database: Database, settings: Settings) -> None:
    for step, age in (
        (seen.rotate, timedelta(days=max(settings.replay_days, settings.topic_days or 0))),
        (retention.expire_context, timedelta(hours=settings.context_hours)),
        (retention.expire_decided, timedelta(days=settings.incident_days)),
        (retention.expire_low, timedelta(days=settings.low_incident_days)),
        (retention.expire_tallies, QUIET_GAP),
        (volumes.roll_up, volumes.HOURLY_LIFE),
        (retention.expire_candidates, QUIET_GAP),
        (retention.expire_flagged, timedelta(days=settings.incident_days)),
        (retention.expire_dead_letters, timedelta(days=settings.dead_letter_days)),
        (retention.expire_reports, timedelta(days=settings.dead_letter_days)),
        (attempts.expire, attempts.LIFE),
        (retention.expire_deliveries, retention.DELIVERY_LOG_LIFE),
    ):
        while await database.run_with_retry(partial(step, age=age)):
            pass


async def announce_updates(database: Database) -> None:
    while True:
        if not await database.run_with_retry(announcements.announce_one_due):
            await asyncio.sleep(_UPDATE_SECONDS)


async def count_expiries(
    database: Database, cluster: Cluster, expired: asyncio.Queue[tuple[str, int, range]]
) -> None:
    while True:
        topic, partition, lost = await expired.get()
        if topic in cluster.sources():  # a request for roles is made again
            log.error("Kafka deleted %d messages of %s:%d before they were read", len(lost), topic, partition)
            await database.run_with_retry(partial(expiries.add, topic=topic, partition=partition, lost=lost))


async def _request_again(connection: AsyncConnection) -> None:
    """Kafka may have expired or lost a request for roles, and Postgres knows which are still owed."""
    await outbox.request_roles(connection, [episode.id for episode in await episodes.unassessed(connection)])
