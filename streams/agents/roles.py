"""The roles agent's work: assess the episodes that the gate has passed, and queue their alerts."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from weakref import WeakValueDictionary

from detectors.incidents.builder import IncidentBuilder
from storage.database import Database
from storage.pipeline import assessments, episodes, posts
from streams.agents.batching import Finish
from upstander.core.episode import Episode
from upstander.core.record import Record

_AT_ONCE = 3  # so that a new incident's alert does not wait for a large one's roles


class Roles:
    def __init__(
        self,
        database: Database,
        builder: IncidentBuilder,
        on_commit: Callable[[], None] = lambda: None,
        *,
        quiet_alerts: bool = False,
    ) -> None:
        self._database, self._builder, self._on_commit = database, builder, on_commit
        self._save = partial(assessments.save, quiet_alerts=quiet_alerts)
        self._places = asyncio.Semaphore(_AT_ONCE)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def __call__(self, records: Sequence[Record]) -> Finish:
        """Assessments may be stored in any order, so nothing is left to finish but the acknowledgement."""
        await self.assess(records)
        return partial(asyncio.sleep, 0)

    async def assess(self, records: Sequence[Record]) -> None:
        """A message only names an episode. Postgres says whether it needs work, so repeats cost nothing."""
        ids = {(record.value or b"").decode(errors="replace") for record in records}
        async with self._places:
            owed = await self._unassessed([name for name in ids if name.isprintable()])
        for name in (episode.id for episode in owed):
            async with self._turns.setdefault(name, asyncio.Lock()), self._places:
                for episode in await self._unassessed([name]):  # it may have changed while it waited
                    await self._assess(episode)

    async def _unassessed(self, ids: list[str]) -> list[Episode]:
        return await self._database.run_with_retry(partial(episodes.unassessed, ids=ids))

    async def _assess(self, episode: Episode) -> None:
        incident, size = None, 0
        if episode.merged_into is None:
            context = await self._database.run_with_retry(partial(posts.context, episode=episode))
            if not any(post.thread_id in episode.threads for post in context):
                return  # its posts have just moved to their parent's thread, and it is flagged again
            incident, size = await asyncio.to_thread(self._builder.build, episode, context), len(context)
        await self._database.run_with_retry(
            partial(self._save, episode=episode, incident=incident, size=size)
        )
        self._on_commit()
