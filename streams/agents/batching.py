"""A Faust agent that handles batches in order, and acknowledges each only once it is durable."""

import asyncio
import logging
import os
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

import faust

from upstander.core.errors import without_text
from upstander.core.record import Record

log = logging.getLogger(__name__)
_GATHERING = 0.01  # seconds, after a lull, for messages that were fetched together
_USUAL_BYTES = 2048
Run = Any  # a Faust event, whose value is a list of neighbouring records
Finish = Callable[[], Awaitable[None]]
# Does the part of a batch's work that needs no order, and returns the rest.
Handler = Callable[[Sequence[Record]], Awaitable[Finish]]


def add_agent(
    app: faust.App, name: str, topics: list[str], begin: Handler, size: int, wait: float, depth: int
) -> None:
    """As many as `depth` batches may begin at once, but they finish one at a time, in order."""

    async def consume(stream: faust.StreamT[Any]) -> None:
        async def handle(events: list[Run], earlier: Awaitable[None] | None) -> None:
            finish = await begin([record for event in events for record in event.value])
            if earlier:
                await earlier
            await finish()
            for event in events:
                await stream.ack(event)

        handling: deque[asyncio.Task[None]] = deque()
        # Faust's `take` would acknowledge a batch even when handling it fails.
        stream.enable_acks = False
        async for events in batches(stream.events(), size, wait):
            handling.append(asyncio.create_task(or_exit(handle(events, handling[-1] if handling else None))))
            if len(handling) == depth:
                await handling.popleft()

    @app.agent(app.topic(*topics, allow_empty=True), name=name, concurrency=1)
    async def agent(stream: faust.StreamT[Any]) -> None:
        await or_exit(consume(stream))


async def batches(runs: AsyncIterable[Run], size: int, wait: float) -> AsyncIterator[list[Run]]:
    """Runs of at most `size` records together. A batch closes `wait` seconds after the one before it."""
    arrived: asyncio.Queue[Run] = asyncio.Queue(1)

    async def receive() -> None:  # a time limit on the stream itself would end it
        async for run in runs:
            await arrived.put(run)

    receiving, left_over = asyncio.create_task(or_exit(receive())), list[Run]()
    try:
        while True:
            deadline = asyncio.get_running_loop().time() + wait
            batch, left_over = left_over or [await arrived.get()], []
            room = size - _weight(batch[0])
            with suppress(TimeoutError):
                async with asyncio.timeout_at(max(deadline, asyncio.get_running_loop().time() + _GATHERING)):
                    while room > 0:
                        run = await arrived.get()
                        room -= _weight(run)
                        (batch if room >= 0 else left_over).append(run)
            yield batch
    finally:
        receiving.cancel()


def _weight(run: Run) -> int:
    """A long message counts as several, so that a batch of them does not take minutes."""
    return sum(1 + len(record.value or b"") // _USUAL_BYTES for record in run.value)


async def or_exit(work: Awaitable[object]) -> None:
    """End the process on any failure: Faust would restart the agent and commit past its unhandled batch."""
    try:
        await work
    except Exception as error:
        log.critical("The worker is ending, and its batch will be read again: %s", without_text(error))
        os._exit(1)
