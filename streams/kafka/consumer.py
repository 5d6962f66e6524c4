"""Faust as we run it, with our corrections. They rely on its internals, so it is pinned exactly."""

import asyncio
import logging
import os
import threading
from collections.abc import AsyncIterator
from datetime import timedelta
from typing import Any, NoReturn

import faust
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message
from faust.types.transports import TransportT

from streams.kafka.cluster import Cluster
from upstander.core.settings import Settings

# Faust would log each start and stop under this module's name, as if they were our own news.
logging.getLogger(__name__).setLevel(logging.WARNING)
SHUTDOWN_SECONDS = 10.0
_POLL_SECONDS = 0.1


class _Thread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: driver.Transport) -> Any:
        consumer = super()._create_worker_consumer(transport)
        # Faust would also read posts whose producer aborted its transaction.
        consumer._isolation_level = "read_committed"
        # A broker gets one fetch at a time, so waiting on a quiet partition holds up a busy one.
        consumer._fetch_max_wait_ms = int(1000 * _POLL_SECONDS)
        return consumer


class _Consumer(driver.Consumer):
    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Message]]:
        # Partitions that were paused for a full queue are looked at again only when this returns.
        return super().getmany(_POLL_SECONDS)

    async def wait_first(self, *work: Any, **options: Any) -> Any:
        """Faust races each message's delivery against a rebalance, at more than the cost of all the rest.

        The race is needed only if the delivery could block.
        """
        if len(work) == 2 and self._can_deliver():  # it is the only race of two in a consumer
            delivery, rebalance = work
            rebalance.close()
            return await delivery
        return await super().wait_first(*work, **options)

    def _can_deliver(self) -> bool:
        return (
            self.flow_active
            and self.app.flow_control.is_active()
            and not any(topic.queue.full() for topic in self.app.topics)
        )

    async def _add_gap(self, tp: TP, offset_from: int, offset_to: int) -> None:
        # Faust counts the message after a gap as part of it, and then commits past only one gap at a time.
        await super()._add_gap(tp, offset_from, offset_to - 1)


class _Transport(driver.Transport):
    Consumer = _Consumer


class _App(faust.App):
    def _new_transport(self) -> TransportT:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """Postgres holds all state, so a worker needs no folder."""


def new_app(cluster: Cluster, settings: Settings, kind: type[faust.App] = _App) -> faust.App:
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
    return kind(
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


def run_app(app: faust.App, loop: asyncio.AbstractEventLoop) -> NoReturn:
    _Worker(app, loop).execute_from_commandline()


class _Worker(faust.Worker):
    logger = logging.getLogger("faust.worker")

    def __init__(self, app: faust.App, loop: asyncio.AbstractEventLoop) -> None:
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
