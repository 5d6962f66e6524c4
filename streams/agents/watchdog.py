"""Ending a worker that has stopped making progress, so that its supervisor can start a sound one."""

import asyncio
import logging
import os
import threading
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import NoReturn

from streams.agents.batching import Finish, Handler
from streams.kafka.cluster import KafkaUnavailableError
from upstander.core.record import Record

log = logging.getLogger(__name__)
DETECT = "detect"
_LOOP = "the event loop has stopped"
_UNREAD = "posts are waiting in its partitions, and it is not reading them"


class Watchdog:
    def __init__(self, limit_seconds: float) -> None:
        self._limit = limit_seconds
        self._since: dict[str, float] = {}  # each thing that would be wrong if it lasted, and when it began
        self._batches = 0
        self._numbers = count(1)

    def excuse(self) -> None:
        """Waiting for a service that is down is no stall, and a restart would not help."""
        self._since = dict.fromkeys(self._since, time.monotonic())

    def timed(self, agent: str, begin: Handler) -> Handler:
        async def timed_begin(records: Sequence[Record]) -> Finish:
            with self._limited(f"the {agent} agent has not read its batch"):
                finish = await begin(records)

            async def timed_finish() -> None:
                with self._limited(f"the {agent} agent has not finished its batch"):
                    await finish()
                if agent == DETECT:
                    self._batches += 1
                    self._since.pop(_UNREAD, None)

            return timed_finish

        return timed_begin

    @contextmanager
    def _limited(self, fault: str) -> Iterator[None]:
        fault = f"{fault} (number {next(self._numbers)})"  # several batches may be under way
        self._since[fault] = time.monotonic()
        try:
            yield
        finally:
            del self._since[fault]

    async def watch(self, waiting: Callable[[], Awaitable[int]]) -> None:
        threading.Thread(target=self._guard, daemon=True).start()
        await asyncio.gather(self._beat(), self._look_for_unread(waiting))

    async def _beat(self) -> NoReturn:
        while True:
            self._since[_LOOP] = time.monotonic()
            await asyncio.sleep(self._limit / 10)

    async def _look_for_unread(self, waiting: Callable[[], Awaitable[int]]) -> NoReturn:
        while True:
            batches = self._batches
            await asyncio.sleep(self._limit / 4)
            try:
                unread = batches == self._batches and await waiting() > 0 and batches == self._batches
            except KafkaUnavailableError:
                unread = False
            if unread:
                self._since.setdefault(_UNREAD, time.monotonic())
            else:
                self._since.pop(_UNREAD, None)

    def _guard(self) -> NoReturn:
        """In a thread, which goes on when the event loop does not."""
        while True:
            time.sleep(self._limit / 10)
            for fault, since in self._since.copy().items():
                if time.monotonic() - since > self._limit:
                    log.critical("The worker is ending after %.0f s without progress: %s", self._limit, fault)
                    os._exit(1)
