"""A Faust agent that handles batches in order, and acknowledges each only once it is durable."""

import asyncio
import logging
import os
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from typing import Any

import faust
from faust.types import EventT

from upstander.core.errors import without_text
from upstander.core.record import HISTORY_HEADER, Record

log = logging.getLogger(__name__)
Finish = Callable[[], Awaitable[None]]
# Does the part of a batch's work that needs no order, and returns the rest.
Handler = Callable[[Sequence[Record]], Awaitable[Finish]]


def add_agent(
    app: faust.App, name: str, topics: list[str], begin: Handler, size: int, wait: float, depth: int
) -> None:
    """As many as `depth` batches may begin at once, but they finish one at a time, in order."""

    async def consume(stream: faust.StreamT[Any]) -> None:
        async def handle(events: list[EventT[Any]], earlier: Awaitable[None] | None) -> None:
            now = datetime.now(UTC)
            finish = await begin([_record(event, now) for event in events])
            if earlier:
                await earlier
            await finish()
            for event in events:
                await stream.ack(event)

        handling: deque[asyncio.Task[None]] = deque()
        # Not `take`, which acknowledges a batch even when handling it fails.
        async for events in stream.noack_take(size, within=wait):  # type: ignore[attr-defined]
            handling.append(asyncio.create_task(or_exit(handle(events, handling[-1] if handling else None))))
            if len(handling) == depth:
                await handling.popleft()

    @app.agent(app.topic(*topics, allow_empty=True), name=name, concurrency=1)
    async def agent(stream: faust.StreamT[Any]) -> None:
        await or_exit(consume(stream))


def _record(event: EventT[Any], now: datetime) -> Record:
    message = event.message
    # A producer chooses the timestamp, and may give none or one in the wrong unit.
    sent_at = datetime.fromtimestamp(message.timestamp, UTC) if 0 < message.timestamp < 2**32 else now
    history = HISTORY_HEADER in dict(message.headers or ())
    return Record(
        message.topic, message.partition, message.offset, sent_at, message.key, message.value, history
    )


async def or_exit(work: Awaitable[object]) -> None:
    """End the process on any failure: Faust would restart the agent and commit past its unhandled batch."""
    try:
        await work
    except Exception as error:
        log.critical("The worker is ending, and its batch will be read again: %s", without_text(error))
        os._exit(1)
