"""A worker: the detect and roles agents, the outbox publisher and housekeeping, in one Faust app."""

import asyncio
import gc
import logging
import socket
import sys
from typing import NoReturn

from detectors.detector import Detector
from detectors.incidents.builder import IncidentBuilder
from storage import schema
from storage.database import Database
from storage.pipeline import outbox
from streams.agents.batching import add_agent, or_exit
from streams.agents.detect import Detect
from streams.agents.roles import Roles
from streams.agents.watchdog import DETECT, Watchdog
from streams.delivery.worker import DeliveryWorker
from streams.jobs.housekeeping import announce_updates, keep_house
from streams.jobs.publisher import publish_for_ever
from streams.jobs.user_reports import file_reports_for_ever
from streams.kafka.cluster import Cluster
from streams.kafka.consumer import new_app, run_app
from streams.kafka.lag import waiting_posts
from streams.probes import answer_probes
from upstander.core.settings import Settings
from upstander.feeds.messages import Messages

log = logging.getLogger(__name__)
_DETECT_DEPTH = 3  # one batch commits, one is in a network, and one is being read
_ROLES_SECONDS, _ROLES_DEPTH = 0.05, 64
_SWITCH_SECONDS = 0.001


def run_worker(
    settings: Settings, detector: Detector, builder: IncidentBuilder, listener: socket.socket | None
) -> NoReturn:
    """With a `listener`, it answers liveness and readiness checks there."""
    watchdog = Watchdog(settings.stall_seconds)
    cluster, database = Cluster(settings), Database(settings.database_address(), watchdog.excuse)
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    loop.run_until_complete(_check(cluster, database))

    app, committed = new_app(cluster, settings), asyncio.Event()
    detect = watchdog.timed(DETECT, Detect(database, detector, Messages(settings.topics), committed.set))
    add_agent(
        app, DETECT, cluster.sources(), detect, settings.batch_size, settings.batch_seconds, _DETECT_DEPTH
    )
    roles = watchdog.timed(
        "roles", Roles(database, builder, committed.set, quiet_alerts=settings.quiet_alerts)
    )
    add_agent(
        app,
        "roles",
        [cluster.topic(outbox.FLAGGED)],
        roles,
        settings.batch_size,
        _ROLES_SECONDS,
        _ROLES_DEPTH,
    )

    async def waiting() -> int:
        return await waiting_posts(cluster, app.consumer.assignment())

    async def chores() -> None:
        log.info("The worker is reading %s", ", ".join(cluster.sources()))
        work = [
            asyncio.to_thread(detector.warm_up),
            publish_for_ever(database, cluster, settings, committed),
            DeliveryWorker(database, settings).deliver_for_ever(),
            announce_updates(database),
            file_reports_for_ever(database),
            keep_house(database, settings),
            watchdog.watch(waiting),
            *([answer_probes(listener, database, cluster)] if listener else []),
        ]
        await or_exit(asyncio.gather(*work))

    app.task(chores)
    gc.freeze()  # the libraries' millions of objects need not be searched for cycles again
    sys.setswitchinterval(_SWITCH_SECONDS)  # or a scoring thread idles for 5 ms between batches
    run_app(app, loop)


async def _check(cluster: Cluster, database: Database) -> None:
    async with database.transaction() as connection:
        await schema.require_current(connection)
    await cluster.create_topics()
