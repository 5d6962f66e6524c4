"""Following a source: its posts go to Kafka, and only then does its cursor move in Postgres."""

import asyncio
import hashlib
import logging
import math
import time
import uuid
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import AsyncExitStack, aclosing, suppress
from datetime import UTC, datetime
from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import Database
from storage.pipeline import dead_letters, feeds
from storage.schema import require_current
from streams.kafka.cluster import Cluster, KafkaRefusalError
from streams.kafka.lag import read_lag
from streams.kafka.sender import Sender
from streams.live.backoff import Backoff
from streams.live.selection import Key, Limits, Selection
from upstander.core.errors import UpstanderError
from upstander.core.post import MAX_MESSAGE_BYTES, Post
from upstander.core.record import Record
from upstander.core.settings import Settings
from upstander.feeds.live.source import Cursor, Event, Reject, Source, SourceUnavailableError, advance

log = logging.getLogger(__name__)
_BATCH = 500
_LAST_WORD_SECONDS = 5


class Follower:
    """Without a database it still sends posts, but keeps no cursor, totals or dead letters."""

    def __init__(
        self, settings: Settings, source: Source, name: str, limits: Limits, database: Database | None
    ) -> None:
        self._settings, self._source, self._name, self._database = settings, source, name, database
        self._selection = Selection(limits, self._stored, self._backlog_seconds)
        self._sender, self._id = Sender(settings), uuid.uuid4().hex
        self._waiting: asyncio.Queue[Event | Exception] = asyncio.Queue(2 * _BATCH)
        self._cursor: Cursor = {}
        self._state: feeds.State = "following"
        self.totals: Counter[str] = Counter()  # of this run
        self.state_at_end: feeds.State = "down"

    async def run(self) -> None:
        """Until it is cancelled, or fails for good. What was read but not sent is read again next time."""
        async with AsyncExitStack() as stack:
            await Cluster(self._settings).create_topics()
            if self._database:
                await stack.enter_async_context(aclosing(self._database))
                async with self._database.transaction() as connection:
                    await require_current(connection)
                    self._cursor = await feeds.claim(connection, self._name, self._id)
            await stack.enter_async_context(aclosing(self._sender))
            stack.push_async_callback(self._sign_off)
            log.info("Following %s%s", self._name, ", from its saved cursor" if self._cursor else "")
            reader = asyncio.create_task(self._read(dict(self._cursor)))
            stack.push_async_callback(asyncio.wait, [reader])
            stack.callback(reader.cancel)
            while True:
                batch = [await self._next()]
                batch += [self._waiting.get_nowait() for _ in range(min(self._waiting.qsize(), _BATCH))]
                await self._deliver(batch)
                if isinstance(last := batch[-1], Exception) and not isinstance(last, SourceUnavailableError):
                    raise last
                if len(batch) < _BATCH:  # so that a trickle does not cost a transaction for each post
                    await asyncio.sleep(self._settings.batch_seconds)

    async def _next(self) -> Event | Exception:
        """Wait for the source, saving meanwhile so that `status` can tell waiting from being killed."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(feeds.PULSE_SECONDS):
                    return await self._waiting.get()
            await self._save(feeds.Checkpoint(self._state, None, {}))

    async def _read(self, cursor: Cursor) -> None:
        """Its cursor runs ahead of the saved one by the events that are waiting to be sent."""
        backoff = Backoff()
        while True:
            started = time.monotonic()
            try:
                async with aclosing(self._source.events(cursor)) as events:
                    async for event in events:
                        advance(cursor, event.cursor)
                        await self._waiting.put(event)
                        lasted = time.monotonic() - started > self._settings.follow_timeout_seconds
                        if lasted or (event.posts and event.cursor):  # being let in is not yet progress
                            backoff.reset()
            except SourceUnavailableError as error:
                pause = backoff.pause(error.headers)
                log.warning("%s: %s; trying again in %.1f s", self._name, error, pause)
                await self._waiting.put(error)
                await asyncio.sleep(pause)
            except Exception as error:
                await self._waiting.put(error)
                return

    async def _deliver(self, batch: Sequence[Event | Exception]) -> None:
        events = [item for item in batch if isinstance(item, Event)]
        posts = await self._selection.posts(events)
        await self._send(posts)

        letters = [
            self._letter(e.reject, e.at) for e in events if e.reject and self._selection.wants_reject(e)
        ]
        gaps = [event.gap for event in events if event.gap is not None]
        counts = {
            "sent": len(posts),
            "skipped": sum(len(event.posts) for event in events) - len(posts),
            "rejected": len(letters),
            "retries": sum(isinstance(item, SourceUnavailableError) for item in batch),
            "gaps": len(gaps),
        }
        self.totals.update(counts, read=sum(bool(event.posts or event.reject) for event in events))
        for event in events:
            advance(self._cursor, event.cursor)
        latest = max((event.at.timestamp() for event in events if event.at), default=math.inf)
        self._state = "following" if isinstance(batch[-1], Event) else "retrying"
        checkpoint = feeds.Checkpoint(
            state=self._state,
            cursor=self._cursor if any(event.cursor for event in events) else None,
            added=counts | {"gap_seconds": sum(gaps), "offline_seconds": sum(e.offline for e in events)},
            heard=bool(events),
            behind_seconds=max(0.0, time.time() - latest),
        )
        await self._save(checkpoint, letters)
        for seconds in gaps:
            span = f" over {seconds:,.0f} s" if seconds else ""
            log.warning("%s: the source no longer has our place; posts%s may be lost", self._name, span)
        if letters and self._database:
            log.warning("%s: %d unreadable messages are dead letters", self._name, len(letters))

    async def _send(self, posts: Sequence[Post]) -> None:
        backoff = Backoff()
        while True:
            try:
                return await self._sender.send(posts)
            except KafkaRefusalError:
                raise
            except UpstanderError as error:
                pause = backoff.pause()
                log.warning("%s: %s Trying again in %.1f s", self._name, error, pause)
                await asyncio.sleep(pause)

    async def _save(self, checkpoint: feeds.Checkpoint, letters: Collection[tuple[Record, str]] = ()) -> None:
        async def write(connection: AsyncConnection) -> None:
            await feeds.save(connection, self._name, self._id, checkpoint)
            await dead_letters.add(connection, letters)

        if self._database:
            await self._database.run_with_retry(write)

    async def _sign_off(self) -> None:
        with suppress(UpstanderError, TimeoutError):
            async with asyncio.timeout(_LAST_WORD_SECONDS):
                await self._save(feeds.Checkpoint(self.state_at_end, None, {}))

    def _letter(self, reject: Reject, at: datetime | None) -> tuple[Record, str]:
        """Its offset is a digest, so that a dated message is stored once however often it is repeated."""
        digest = int.from_bytes(hashlib.sha256(reject.raw).digest()[:6])
        record = Record(self._name, 0, digest, at or datetime.now(UTC), None, reject.raw[:MAX_MESSAGE_BYTES])
        return record, reject.reason

    async def _stored(self, keys: Collection[Key]) -> set[Key]:
        if not self._database:
            return set()
        return await self._database.run_with_retry(partial(feeds.stored_posts, keys=keys))

    async def _backlog_seconds(self) -> float:
        """The age of the oldest message that workers have not handled."""
        try:
            return (await read_lag(Cluster(self._settings))).seconds
        except UpstanderError:
            return math.inf
