"""A worker: the detect and roles agents, the outbox publisher and housekeeping, in one Faust app."""

import asyncio
import logging
import os
import socket
import threading
import traceback
from collections.abc import Awaitable
from datetime import UTC, datetime, timedelta
from typing import Any, NoReturn

import faust
from faust.types import EventT

from detectors.detector import Detector
from detectors.reporter import Reporter
from storage import outbox, schema
from storage.database import Database
from streams.cluster import Cluster
from streams.consumer import App
from streams.delivery.courier import Courier
from streams.detect import Detect
from streams.housekeeping import announce_updates, keep_house
from streams.lag import waiting_posts
from streams.probes import answer_probes
from streams.publisher import publish_for_ever
from streams.reported import file_reports_for_ever
from streams.roles import Roles
from streams.watchdog import DETECT, Handler, Watchdog
from upstander.feeds.messages import Messages
from upstander.record import Record
from upstander.settings import Settings

log = logging.getLogger(__name__)
SHUTDOWN_SECONDS = 10.0


def run_worker(
    settings: Settings, detector: Detector, reporter: Reporter, listener: socket.socket | None
) -> NoReturn:
    """With a `listener`, it answers liveness and readiness checks there."""
    watchdog = Watchdog(settings.stall_seconds)
    cluster, database = Cluster(settings), Database(settings.database_address(), watchdog.excuse)
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    loop.run_until_complete(_check(cluster, database))

    app = _app(cluster, settings)
    detect = watchdog.timed(DETECT, Detect(database, detector, Messages(settings.topics)))
    _add_agent(app, DETECT, cluster.sources(), detect, settings)
    roles = watchdog.timed("roles", Roles(database, reporter))
    _add_agent(app, "roles", [cluster.topic(outbox.FLAGGED)], roles, settings)

    async def waiting() -> int:
        return await waiting_posts(cluster, app.consumer.assignment())

    async def chores() -> None:
        log.info("The worker is reading %s", ", ".join(cluster.sources()))
        work = [
            publish_for_ever(database, cluster, settings),
            Courier(database, settings).deliver_for_ever(),
            announce_updates(database),
            file_reports_for_ever(database),
            keep_house(database, settings),
            watchdog.watch(waiting),
            *([answer_probes(listener, database, cluster)] if listener else []),
        ]
        await _or_exit(asyncio.gather(*work))

    app.task(chores)
    _Worker(app, loop).execute_from_commandline()


async def _check(cluster: Cluster, database: Database) -> None:
    async with database.attempt() as connection:
        await schema.require_current(connection)
    await cluster.create_topics()


def _app(cluster: Cluster, settings: Settings) -> App:
    security = cluster.security
    credentials: Any = None
    if "sasl_mechanism" in security:
        credentials = faust.SASLCredentials(
            username=security["sasl_plain_username"],
            password=security["sasl_plain_password"],
            mechanism=security["sasl_mechanism"],
            ssl_context=security.get("ssl_context"),
        )
    elif "ssl_context" in security:
        credentials = faust.SSLCredentials(security["ssl_context"])
    return App(
        cluster.group,
        broker=[f"kafka://{server}" for server in cluster.servers],
        broker_credentials=credentials,
        # Faust's JSON decoding would drop a bad message and silently stop the agent.
        key_serializer="raw",
        value_serializer="raw",
        web_enabled=False,
        topic_disable_leader=True,
        topic_allow_declare=False,
        table_standby_replicas=0,  # there are no tables, and this selects Kafka's plain assignor
        broker_session_timeout=12,
        broker_heartbeat_interval=2,
        broker_request_timeout=70,
        broker_commit_interval=0.5,
        broker_commit_livelock_soft_timeout=timedelta(days=365).total_seconds(),
        broker_max_poll_records=500,
        stream_buffer_maxsize=max(512, 2 * settings.batch_size),
        stream_recovery_delay=0,
    )


def _add_agent(app: App, name: str, topics: list[str], handle: Handler, settings: Settings) -> None:
    async def consume(stream: faust.StreamT[Any]) -> None:
        # Not `take`, which acknowledges a batch even when handling it fails.
        async for events in stream.noack_take(settings.batch_size, within=settings.batch_seconds):  # type: ignore[attr-defined]
            await handle([_record(event) for event in events])
            for event in events:
                await stream.ack(event)

    @app.agent(app.topic(*topics, allow_empty=True), name=name, concurrency=1)
    async def agent(stream: faust.StreamT[Any]) -> None:
        await _or_exit(consume(stream))


def _record(event: EventT[Any]) -> Record:
    message = event.message
    # A producer chooses the timestamp, and may give none or one in the wrong unit.
    now = datetime.now(UTC)
    sent_at = datetime.fromtimestamp(message.timestamp, UTC) if 0 < message.timestamp < 2**32 else now
    return Record(message.topic, message.partition, message.offset, sent_at, message.key, message.value)


async def _or_exit(work: Awaitable[object]) -> None:
    """End the process on any failure: Faust would restart the agent and commit past its unhandled batch."""
    try:
        await work
    except Exception as error:
        # Without the error's own message, which might quote a post.
        frames = "".join(traceback.format_tb(error.__traceback__))
        log.critical(
            "The worker is ending, and its batch will be read again: %s\n%s", type(error).__name__, frames
        )
        os._exit(1)


class _Worker(faust.Worker):
    logger = logging.getLogger("faust.worker")

    def __init__(self, app: App, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(app, loop=loop, quiet=True, redirect_stdouts=False)
        self.spinner = None  # it would write to standard output

    def _setup_logging(self) -> None:
        """Logging is already set up."""

    def _schedule_shutdown(self, signal: Any) -> None:
        # Faust waits for ever on a batch that is waiting for Postgres. Unacknowledged, it is read again.
        deadline = threading.Timer(SHUTDOWN_SECONDS, os._exit, [0])
        deadline.daemon = True
        deadline.start()
        super()._schedule_shutdown(signal)

    def _on_sigint(self) -> None:
        self._on_sigterm()  # without the note that Faust prints on standard output
