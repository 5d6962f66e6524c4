"""Faust as we run it, with our corrections. They rely on its internals, so it is pinned exactly."""

import asyncio
import logging
import os
import sys
import threading
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, NoReturn, cast

import faust
from aiokafka import ConsumerRecord
from aiokafka.errors import KafkaError
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message
from faust.types.transports import TransportT

from streams.kafka.cluster import POSTS, Cluster
from streams.kafka.progress import Progress
from upstander.core.record import HISTORY_HEADER, Record
from upstander.core.settings import Settings

# Faust would log each start and stop under this module's name, as if they were our own news.
logging.getLogger(__name__).setLevel(logging.WARNING)
SHUTDOWN_SECONDS = 10.0
_POLL_SECONDS = 0.1
_RUNS_A_BATCH = 10
OnExpiry = Callable[[str, int, range], None]  # a topic, a partition, and offsets that were deleted unread


class _Thread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: driver.Transport) -> Any:
        consumer = super()._create_worker_consumer(transport)
        # Faust would also read posts whose producer aborted its transaction.
        consumer._isolation_level = "read_committed"
        # A broker gets one fetch at a time, so waiting on a quiet partition holds up a busy one.
        consumer._fetch_max_wait_ms = int(1000 * _POLL_SECONDS)
        return consumer


def _as_one(messages: Sequence[ConsumerRecord]) -> ConsumerRecord:
    now = datetime.now(UTC)
    return replace(messages[-1], value=[_record(message, now) for message in messages])


def _record(message: ConsumerRecord, now: datetime) -> Record:
    # A producer chooses the timestamp, and may give none or one in the wrong unit.
    seconds = (message.timestamp or 0) / 1000
    sent_at = datetime.fromtimestamp(seconds, UTC) if 0 < seconds < 2**32 else now
    history = HISTORY_HEADER in dict(message.headers or ())
    return Record(
        message.topic, message.partition, message.offset, sent_at, message.key, message.value, history
    )


class _Consumer(driver.Consumer):
    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._progress: dict[TP, Progress] = defaultdict(Progress)

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:  # noqa: ASYNC109
        """Neighbouring messages go through Faust as one, whose value is a list of records.

        Faust's costs, a turn of the event loop among them, are for each message.
        """
        app: Any = self.app
        fetched, size = await super()._getmany(active_partitions, timeout), app.run_length
        return {
            tp: [_as_one(messages[start : start + size]) for start in range(0, len(messages), size)]
            for tp, messages in fetched.items()
        }

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Message]]:  # noqa: ASYNC109
        # Partitions that were paused for a full queue are looked at again only when this returns.
        async for tp, message in super().getmany(_POLL_SECONDS):
            progress, records = self._progress[tp], cast(list[Record], message.value)
            # A gap of one is a transaction's marker.
            if progress.expected is not None and records[0].offset > progress.expected + 1:
                await self._look_for_expiry({tp: progress.expected}, records[0].offset)
            progress.deliver(records[0].offset, message.offset)
            # Or Faust would drop what is below the committed offset, and list each offset of a gap.
            self._read_offset.pop(tp, None)
            yield tp, message

    async def perform_seek(self) -> None:
        """After each rebalance, reading begins again from what is committed."""
        await super().perform_seek()
        app: Any = self.app
        starts = {tp: self._committed_offset[tp] for tp in self.assignment()}
        # Another's topic may have lost its history before we ever came to read it.
        known = {tp: start or 0 for tp, start in starts.items() if start or tp.topic == app.own_topic}
        self._progress = defaultdict(Progress, {tp: Progress(start) for tp, start in known.items()})
        await self._look_for_expiry(known)

    async def _look_for_expiry(self, expected: Mapping[TP, int], below: int = sys.maxsize) -> None:
        app: Any = self.app
        try:
            firsts = await self.earliest_offsets(*expected) if expected else {}
        except KafkaError:
            return
        for tp, first in firsts.items():
            if lost := range(expected[tp], min(first, below)):
                app.on_expiry(tp.topic, tp.partition, lost)

    def ack(self, message: Message) -> bool:
        self._progress[message.tp].handle(message.offset)
        self._unacked_messages.discard(message)
        self._committed_offset.pop(message.tp, None)  # a restored log's offsets are below it
        return super().ack(message)

    def _new_offset(self, tp: TP) -> int | None:
        """Faust's own can pass a message that is not handled, and can stop for good at a gap."""
        self._acked[tp].clear()
        self._acked_index[tp].clear()
        return self._progress[tp].advance()


class _Transport(driver.Transport):
    Consumer = _Consumer


class _App(faust.App):
    own_topic: str
    run_length: int  # the most messages that go as one
    on_expiry: OnExpiry

    def _new_transport(self) -> TransportT:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """Postgres holds all state, so a worker needs no folder."""


def new_app(
    cluster: Cluster, settings: Settings, kind: type[faust.App] = _App, on_expiry: OnExpiry = lambda *_: None
) -> faust.App:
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
    app = kind(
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
        stream_buffer_maxsize=4 * _RUNS_A_BATCH,
        stream_recovery_delay=0,
    )
    if isinstance(app, _App):
        app.own_topic, app.on_expiry = cluster.topic(POSTS), on_expiry
        app.run_length = max(1, settings.batch_size // _RUNS_A_BATCH)
    return app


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
