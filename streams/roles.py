"""The roles agent's work: report on flagged episodes and queue their alerts."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from detectors.reporter import Reporter
from storage import episodes, posts, reports
from storage.database import Database
from streams.agents import Finish
from upstander.record import Record


@dataclass(frozen=True)
class Roles:
    database: Database
    reporter: Reporter
    on_commit: Callable[[], None] = lambda: None

    async def __call__(self, records: Sequence[Record]) -> Finish:
        """None of its work can begin early."""
        return partial(self.report, records)

    async def report(self, records: Sequence[Record]) -> None:
        """A message only names an episode. Postgres says whether it needs work, so repeats cost nothing."""
        ids = {(record.value or b"").decode(errors="replace") for record in records}
        named = [name for name in ids if name.isprintable()]
        for episode in await self.database.transact(partial(episodes.unreported, ids=named)):
            incident = None
            if episode.merged_into is None:
                context = await self.database.transact(partial(posts.context, episode=episode))
                if not any(post.thread_id in episode.threads for post in context):
                    continue  # its posts have just moved to their parent's thread, and it is flagged again
                incident = await asyncio.to_thread(self.reporter.report, episode, context)
            await self.database.transact(partial(reports.save, episode=episode, incident=incident))
            self.on_commit()
