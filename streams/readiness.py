"""Whether the deployment is keeping up, as /readyz answers it."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from storage.database import Database
from storage.pipeline import outbox
from storage.schema import require_current
from streams.kafka.cluster import Cluster
from streams.kafka.lag import read_lag
from upstander.core.errors import UpstanderError
from upstander.core.settings import Settings

_ANSWER_SECONDS = 2.0
_KAFKA_FRESH, _KAFKA_STALE = 5.0, 30.0


class _Check:
    """Runs apart from the request, because even cancelling a call to a frozen service waits for it."""

    def __init__(self, check: Callable[[], Awaitable[str | None]], silence: str | None) -> None:
        self._check, self._silence = check, silence
        self._task: asyncio.Task[None] | None = None
        self._fault, self._at = silence, -float("inf")

    async def fault(self, fresh: float = 0.0, stale: float = 0.0) -> str | None:
        """An answer that is `fresh` is used again, and one that is not `stale` will do if no other comes."""
        asked = time.monotonic()
        if self._at < asked - fresh:
            if self._task is None or self._task.done():
                self._task = asyncio.create_task(self._run())
            await asyncio.wait([self._task], timeout=_ANSWER_SECONDS)
        return self._fault if self._at >= asked - stale else self._silence

    async def _run(self) -> None:
        try:
            self._fault = await self._check()
        except UpstanderError:
            self._fault = self._silence
        self._at = time.monotonic()


class Readiness:
    def __init__(self, settings: Settings, database: Database, *, needs_kafka: bool) -> None:
        self._settings, self._database = settings, database
        self._postgres = _Check(self._check_postgres, "Postgres cannot be used")
        self._kafka = _Check(self._check_kafka, "Kafka cannot be used" if needs_kafka else None)

    async def fault(self) -> str | None:
        try:
            self._settings.require_room()
        except UpstanderError:
            return "The disk is full"
        faults = await asyncio.gather(self._postgres.fault(), self._kafka.fault(_KAFKA_FRESH, _KAFKA_STALE))
        return next(filter(None, faults), None)

    async def _check_postgres(self) -> str | None:
        async with self._database.transaction() as connection:
            await require_current(connection)
            return self._late("A message in the outbox", await outbox.longest_wait(connection))

    async def _check_kafka(self) -> str | None:
        return self._late("A message in Kafka", (await read_lag(Cluster(self._settings))).seconds)

    def _late(self, what: str, seconds: float) -> str | None:
        return f"{what} has waited for {seconds:.0f} s" if seconds > self._settings.ready_seconds else None
