"""Scoring for the console. The models are loaded only if somebody may ask for a score.

They run in a process of their own: in a thread, they would hold the interpreter's lock against every page.
"""

import asyncio
import logging
import multiprocessing
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import TypeVar

from sqlalchemy.ext.asyncio import AsyncConnection

from dashboards import scoring_process
from dashboards.scale import Thresholds
from dashboards.scoring_process import Customisation
from detectors.models.adapter import Adapter
from storage.communities import Communities
from storage.learning import adapters
from upstander.core.errors import TooManyError, UpstanderError
from upstander.core.post import Post, Verdict
from upstander.core.settings import Settings

T = TypeVar("T")
MOST_WAITING = 32


class Scorer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._pool: ProcessPoolExecutor | None = None
        self._running = ExitStack()
        self._waiting = 0
        self._thresholds: dict[str | None, Thresholds] = {}
        self._communities = Communities()
        self._live: tuple[int | None, Adapter | None] = None, None

    @asynccontextmanager
    async def lifespan(self, app: object) -> AsyncIterator[None]:
        """End the process when the application ends."""
        with self._running:
            yield

    def warm_up(self) -> None:
        """Begin to load the models. A failure here is met again, and reported, by the first request."""
        self._submit(scoring_process.warm_up)

    async def customisation(self, connection: AsyncConnection, platform: str) -> Customisation:
        """What a worker would now apply to a post from that platform."""
        live, number = self._live, (await adapters.in_use(connection)).get(adapters.State.LIVE)
        if number != live[0]:
            adapter = Adapter.model_validate(await adapters.weights(connection, number)) if number else None
            self._live = live = number, adapter
        return Customisation(live[1], await self._communities.of(connection, platform))

    async def judge(self, posts: Sequence[Post], custom: Customisation, *, explain: bool) -> list[Verdict]:
        if self._waiting >= MOST_WAITING:
            raise TooManyError("Too many requests are waiting for a score. Try again soon.", seconds=1)
        self._waiting += 1
        try:
            verdicts, thresholds = await asyncio.wrap_future(
                self._submit(partial(scoring_process.judge, posts, custom, explain=explain))
            )
        except BrokenProcessPool:
            raise UpstanderError(
                "The scoring process ended, perhaps for lack of memory. The next request starts another."
            ) from None
        finally:
            self._waiting -= 1
        self._thresholds |= thresholds
        return verdicts

    def thresholds(self, verdict: Verdict) -> Thresholds:
        """The thresholds behind a verdict that `judge` gave, and that has a score."""
        return self._thresholds[verdict.model]

    def _submit(self, task: Callable[[Settings], T]) -> Future[T]:
        try:
            return (self._pool or self._start()).submit(task, self._settings)
        except BrokenProcessPool:
            return self._start().submit(task, self._settings)

    def _start(self) -> ProcessPoolExecutor:
        self._running.close()
        context = multiprocessing.get_context("spawn")
        lifeline, our_end = context.Pipe(duplex=False)
        records, log = context.Pipe(duplex=False)
        threading.Thread(target=_relay, args=[records], daemon=True).start()
        self._pool = ProcessPoolExecutor(1, context, scoring_process.begin, (lifeline, log))
        # Our end is closed first, which ends the process, so that nothing waits for a model to load.
        for resource in (self._pool, log, lifeline, our_end):
            self._running.enter_context(resource)
        return self._pool


def _relay(records: Connection) -> None:
    """Log the scoring process's records here, at the console's levels and in its format."""
    with records, suppress(EOFError, OSError):
        while record := records.recv():
            if (logger := logging.getLogger(record.name)).isEnabledFor(record.levelno):
                logger.handle(record)
