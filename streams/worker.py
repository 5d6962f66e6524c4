"""A worker: the detect and roles agents, the outbox publisher and housekeeping, in one Faust app."""

import asyncio
import gc
import logging
import socket
import sys
from collections.abc import Awaitable, Callable
from functools import partial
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
from streams.jobs.housekeeping import announce_updates, count_expiries, run_housekeeping
from streams.jobs.learning import learn_for_ever
from streams.jobs.publisher import publish_for_ever
from streams.jobs.user_reports import file_reports_for_ever
from streams.kafka.cluster import Cluster
from streams.kafka.consumer import new_app, run_app
from streams.kafka.lag import read_lag
from streams.probes import answer_probes
from streams.readiness import Readiness
from streams.tuning import Tuning
from upstander.core.errors import without_text
from upstander.core.settings import Settings
from upstander.feeds.messages import Messages

log = logging.getLogger(__name__)
Job = Callable[[], Awaitable[None]]
_DETECT_DEPTH = 3  # one batch commits, one is in a network, and one is being read
_ROLES_SECONDS, _ROLES_DEPTH = 0.05, 64
_SWITCH_SECONDS = 0.001
_FAULT_SECONDS = 10.0


def run_worker(
    settings: Settings, detector: Detector, builder: IncidentBuilder, listener: socket.socket | None
) -> NoReturn:
    """With a `listener`, it answers liveness and readiness checks there."""
    watchdog = Watchdog(settings.stall_seconds)
    cluster, database = Cluster(settings), Database(settings.database_address(), watchdog.excuse, ping=False)
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    loop.run_until_complete(_check(cluster, database))

    committed = {channel: asyncio.Event() for channel in (outbox.ROLE_REQUESTS, outbox.ALERTS)}
    expired: asyncio.Queue[tuple[str, int, range]] = asyncio.Queue()
    app = new_app(cluster, settings, on_expiry=lambda *loss: expired.put_nowait(loss))

    requested, announced = committed[outbox.ROLE_REQUESTS].set, committed[outbox.ALERTS].set
    tuning = Tuning(detector)
    detect = watchdog.timed(
        DETECT, Detect(database, tuning, Messages(settings.topics), requested, watchdog.excuse)
    )
    add_agent(
        app, DETECT, cluster.sources(), detect, settings.batch_size, settings.batch_seconds, _DETECT_DEPTH
    )
    roles = watchdog.timed("roles", Roles(database, builder, announced, quiet_alerts=settings.quiet_alerts))
    add_agent(
        app,
        "roles",
        [cluster.topic(outbox.ROLE_REQUESTS)],
        roles,
        settings.batch_size,
        _ROLES_SECONDS,
        _ROLES_DEPTH,
    )

    async def waiting() -> int:
        return (await read_lag(cluster, app.consumer.assignment())).posts

    async def chores() -> None:
        log.info("The worker is reading %s", ", ".join(cluster.sources()))
        jobs: list[Job] = [
            *(partial(publish_for_ever, database, cluster, settings, *pair) for pair in committed.items()),
            DeliveryWorker(database, settings).deliver_for_ever,
            partial(announce_updates, database),
            partial(file_reports_for_ever, database),
            partial(learn_for_ever, database, tuning, builder),
            partial(run_housekeeping, database, settings),
            partial(count_expiries, database, cluster, expired),
        ]
        readiness = Readiness(settings, database, needs_kafka=True)
        work = [
            *map(_again_after_faults, jobs),
            asyncio.to_thread(detector.warm_up),
            watchdog.watch(waiting),
            *([answer_probes(listener, readiness)] if listener else []),
        ]
        await or_exit(asyncio.gather(*work))

    app.task(chores)
    gc.freeze()  # the libraries' millions of objects need not be searched for cycles again
    sys.setswitchinterval(_SWITCH_SECONDS)  # or a scoring thread idles for 5 ms between batches
    run_app(app, loop)


async def _again_after_faults(job: Job) -> NoReturn:
    """A background job keeps its state in Postgres, so its failure is no reason to stop detection."""
    while True:
        try:
            await job()
        except Exception as error:
            log.error("A background job failed, and will start again: %s", without_text(error))
        await asyncio.sleep(_FAULT_SECONDS)


async def _check(cluster: Cluster, database: Database) -> None:
    async with database.transaction() as connection:
        await schema.require_current(connection)
    await cluster.create_topics()
