"""The detect agent's work: score a batch of posts and make its effects durable."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import Database
from storage.metrics import measurements
from storage.pipeline import attempts, dead_letters, posts
from streams.agents.batching import Finish
from streams.agents.commit import commit
from streams.tuning import Tuned, Tuning
from upstander.core.post import Post, ScoredPost, with_verdict
from upstander.core.record import Record
from upstander.core.versions import REUSED_ID
from upstander.feeds.messages import Messages

log = logging.getLogger(__name__)
Reject = tuple[Record, str]
_POISON = "a worker ended or stalled twice while handling it alone"


@dataclass(frozen=True)
class Detect:
    database: Database
    tuning: Tuning
    messages: Messages
    on_commit: Callable[[], None] = lambda: None
    on_progress: Callable[[], None] = lambda: None

    async def __call__(self, records: Sequence[Record]) -> Finish:
        """Score a batch, and return its commit. Safe to run twice, even in two workers at once."""
        if await self.database.run_with_retry(partial(attempts.begin, spans=_spans(records))):
            return partial(self._one_at_a_time, records)
        return await self._begin(records)

    async def _one_at_a_time(self, records: Sequence[Record]) -> None:
        """A worker ended during these. If one of them was the cause, this finds which."""
        log.warning("An earlier attempt at %s did not finish; trying each alone", _spans(records))
        for record in records:
            alone = partial(attempts.begin_alone, subject=_subject(record), offset=record.offset)
            if await self.database.run_with_retry(alone) < attempts.MOST_ALONE:
                await (await self._begin([record]))()
            else:
                await self._finish([record], [], [(record, _POISON)])
            self.on_progress()

    async def _begin(self, records: Sequence[Record]) -> Finish:
        readable: list[tuple[Record, Post]] = []
        rejects: list[Reject] = []
        for record in records:
            found, fault = self.messages.read(record)
            readable += [(record, post) for post in found]
            rejects += [(record, fault)] if fault else []

        async def look_up(connection: AsyncConnection) -> tuple[list[bool], Tuned]:
            return await posts.unseen(connection, [post for _, post in readable]), await self.tuning.current(
                connection
            )

        unseen, tuned = await self.database.run_with_retry(look_up)
        fresh = [pair for pair, is_unseen in zip(readable, unseen, strict=True) if is_unseen]
        scored, unscorable = await asyncio.to_thread(self._score, tuned, fresh)
        return partial(self._finish, records, scored, rejects + unscorable)

    async def _finish(
        self, records: Sequence[Record], scored: list[tuple[Record, ScoredPost]], rejects: list[Reject]
    ) -> None:
        sent = {(post.platform, post.id): record.sent_at for record, post in scored}

        async def write(connection: AsyncConnection) -> int:
            refused = await commit(connection, [post for _, post in scored], sent)
            letters = [*rejects, *((scored[i][0], REUSED_ID) for i in refused)]
            await dead_letters.add(connection, letters)
            await attempts.finish(connection, _spans(records))
            await measurements.observe(connection, measurements.BATCH_SIZE, [len(records)])
            return len(letters)

        letters = await self.database.run_with_retry(write)
        self.on_commit()
        if letters:
            log.warning("%d of the messages in %s are dead letters", letters, _spans(records))

    def _score(
        self, tuned: Tuned, batch: list[tuple[Record, Post]]
    ) -> tuple[list[tuple[Record, ScoredPost]], list[Reject]]:
        """Halves a batch that fails, so that one post cannot stop the stream."""
        try:
            verdicts = tuned.live.judge([post for _, post in batch], communities=tuned.communities)
        except Exception as error:
            tuned.live.check()  # if this fails too, the posts are not to blame: the worker ends
            if len(batch) == 1:
                return [], [(batch[0][0], f"could not be scored ({type(error).__name__})")]
            first, second = (
                self._score(tuned, batch[: len(batch) // 2]),
                self._score(tuned, batch[len(batch) // 2 :]),
            )
            return first[0] + second[0], first[1] + second[1]
        return [
            (record, with_verdict(post, v, record.sent_at, live=not record.history))
            for (record, post), v in zip(batch, verdicts, strict=True)
        ], []


def _subject(record: Record) -> str:
    return f"{record.topic}:{record.partition}"


def _spans(records: Sequence[Record]) -> attempts.Spans:
    offsets = defaultdict(list)
    for record in records:
        offsets[_subject(record)].append(record.offset)
    return {subject: (min(some), max(some)) for subject, some in sorted(offsets.items())}
