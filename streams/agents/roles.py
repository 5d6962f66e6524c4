"""The roles agent's work: assess the episodes that the gate has passed, and queue their alerts."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from operator import attrgetter
from weakref import WeakValueDictionary

from sqlalchemy.ext.asyncio import AsyncConnection

from detectors.incidents.builder import IncidentBuilder, unjudged
from storage.database import Database
from storage.pipeline import assessments, attempts, dead_letters, episodes
from streams.agents.batching import Finish
from streams.assessor import Assessor, MovedError, Plan, Read
from upstander.core.episode import Episode
from upstander.core.errors import without_text
from upstander.core.record import Record

log = logging.getLogger(__name__)
_TOGETHER = 24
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
        self._database, self._on_commit = database, on_commit
        self._assessor = Assessor(builder, quiet_alerts=quiet_alerts, inline=True)
        self._places = asyncio.Semaphore(_AT_ONCE)
        self._alone = asyncio.Lock()
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def __call__(self, records: Sequence[Record]) -> Finish:
        """Assessments may be stored in any order, so nothing is left to finish but the acknowledgement."""
        await self.assess(records)
        return partial(asyncio.sleep, 0)

    async def assess(self, records: Sequence[Record]) -> None:
        """A message only names an episode. Postgres says whether it needs work, so repeats cost nothing."""
        ids = {(record.value or b"").decode(errors="replace") for record in records}
        async with self._places:
            named = [name for name in ids if name.isprintable()]
            owed = await self._database.run_with_retry(partial(episodes.unassessed, ids=named))
        for group in _groups(owed):
            async with AsyncExitStack() as held:
                for episode in group:
                    await held.enter_async_context(self._turns.setdefault(episode.id, asyncio.Lock()))
                async with self._places:
                    await self._assess(group)

    async def _assess(self, group: Sequence[Episode]) -> None:
        """No episode may stop the others. One that cannot be judged is shown to moderators as it is."""
        spans = attempts.of_episodes(episode.id for episode in group)
        if await self._database.run_with_retry(partial(attempts.begin, spans=spans)):
            for episode in group:
                await self._assess_suspect(episode)
        else:
            await self._judge(group)

    async def _assess_suspect(self, episode: Episode) -> None:
        run = self._database.run_with_retry
        async with self._alone:  # a worker ended during this one, and perhaps because of it
            tries = await run(partial(attempts.begin_alone, subject=episode.id))
            if tries < attempts.MOST_ALONE:
                await self._judge([episode])
                return
            cause = "a worker ended or stalled twice while judging it"
            await self._give_up(episode, cause, readable=tries < 2 * attempts.MOST_ALONE)

    async def _judge(self, group: Sequence[Episode]) -> None:
        try:
            await self._store(group)
        except Exception as error:
            if len(group) == 1:
                log.error("Incident %s could not be judged: %s", group[0].id, without_text(error))
                await self._give_up(group[0], f"could not be judged ({type(error).__name__})", readable=True)
            else:
                for episode in group:
                    await self._judge([episode])

    async def _give_up(self, episode: Episode, cause: str, *, readable: bool) -> None:
        await self._database.run_with_retry(partial(dead_letters.add_episode, episode=episode, cause=cause))
        try:
            if readable:
                await self._store([episode], unjudged)
                await self._database.run_with_retry(partial(attempts.take_back, subject=episode.id))
        except Exception as error:
            log.error("Incident %s could not be shown: %s", episode.id, without_text(error))
        await self._database.run_with_retry(partial(assessments.skip, episode=episode))

    async def _store(self, group: Sequence[Episode], read: Read | None = None) -> None:
        """One that is long, or that has opened or been merged since the group was made, is saved apart."""
        ids = [episode.id for episode in group]
        plans = await self._database.run_with_retry(partial(self._assessor.plans, ids=ids))
        apart = {p.episode.id: p for p in plans if not _may_share(p.episode) or len(p.outlines) > 1}
        if together := [name for name in ids if name not in apart]:
            await self._save(together, [plan for plan in plans if plan.episode.id not in apart], read)
        for name, plan in apart.items():
            await self._save([name], [plan], read)

    async def _save(self, ids: Sequence[str], plans: Sequence[Plan], read: Read | None) -> None:
        run, done = self._database.run_with_retry, []
        for plan in plans:
            with suppress(MovedError):  # the move has asked for another assessment
                done.append(await self._assessor.read(run, plan, read))

        async def write(connection: AsyncConnection) -> None:
            await self._assessor.save(connection, done)
            if read is None:  # or each new post in an unjudged one would end more workers
                await attempts.finish(connection, attempts.of_episodes(ids))

        await run(write)
        self._on_commit()


def _may_share(episode: Episode) -> bool:
    """A candidate may share a transaction, because no moderator waits for its row."""
    return not (episode.opened or episode.merged_into)


def _groups(owed: Sequence[Episode]) -> list[list[Episode]]:
    """Merged episodes go first, to hand their incidents over. Within a group, locks are taken by id."""
    shared = [*filter(_may_share, owed)]
    return [
        *([episode] for episode in owed if episode.merged_into),
        *(sorted(shared[i : i + _TOGETHER], key=attrgetter("id")) for i in range(0, len(shared), _TOGETHER)),
        *([episode] for episode in owed if episode.opened and not episode.merged_into),
    ]
