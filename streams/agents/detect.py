"""The detect agent's work: score a batch of posts and make its effects durable."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from detectors.detector import Detector
from detectors.incidents.episodes import Episodes, affected, tally_keys
from detectors.incidents.filing import PostEvent, ThreadIndex
from detectors.incidents.gate import thread_key
from detectors.roles.chances import is_notable
from storage.database import Database
from storage.metrics import measurements, volumes
from storage.pipeline import attempts, dead_letters, episodes, merges, outbox, posts, seen
from storage.privacy import arrivals
from storage.privacy.arrivals import Sent
from streams.agents.batching import Finish
from upstander.core.episode import Episode, Tally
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
    detector: Detector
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

        unseen = await self.database.run_with_retry(
            partial(posts.unseen, batch=[post for _, post in readable])
        )
        fresh = [pair for pair, is_unseen in zip(readable, unseen, strict=True) if is_unseen]
        scored, unscorable = await asyncio.to_thread(self._score, fresh)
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
        self, batch: list[tuple[Record, Post]]
    ) -> tuple[list[tuple[Record, ScoredPost]], list[Reject]]:
        """Halves a batch that fails, so that one post cannot stop the stream."""
        try:
            verdicts = self.detector.judge([post for _, post in batch])
        except Exception as error:
            self.detector.check()  # if this fails too, the posts are not to blame: the worker ends
            if len(batch) == 1:
                return [], [(batch[0][0], f"could not be scored ({type(error).__name__})")]
            first, second = self._score(batch[: len(batch) // 2]), self._score(batch[len(batch) // 2 :])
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


async def commit(connection: AsyncConnection, scored: Sequence[ScoredPost], sent: Sent) -> list[int]:
    """Returns the places in `scored` of the posts that it refuses, because their ids are other posts'."""
    platforms = defaultdict(list)
    for place, post in enumerate(scored):
        platforms[post.platform].append(place)
    refused = []
    for platform, places in sorted(platforms.items()):  # in one order everywhere, so that none deadlock
        refused += [places[i] for i in await _absorb(connection, platform, [scored[i] for i in places], sent)]
    return refused


async def _absorb(
    connection: AsyncConnection, platform: str, batch: list[ScoredPost], sent: Sent
) -> list[int]:
    # 1. Take turns. Messages may have any key, so another worker may hold posts of the same thread or target.
    await posts.lock_platform(connection, platform)
    batch = await arrivals.apply_erasures(connection, platform, batch, sent)

    # 2. File the posts. Replays give no events, so nothing below repeats.
    before = await posts.around(connection, platform, batch)
    new, counted = await seen.without_replays(connection, platform, batch, before)
    filed = dict(before)
    index = ThreadIndex(filed)
    events, refused = index.add(new), {id(post) for post in index.refused}
    taken = [post for post in new if id(post) not in refused]
    await posts.save(connection, [post for post in filed.values() if post is not before.get(post.id)])
    await posts.keep_versions(connection, [*before.values(), *taken], filed)
    await volumes.add(
        connection, platform, before.values(), [post for post in filed.values() if post.id not in counted]
    )

    # 3. Weigh what is new.
    tallies = await episodes.load_tallies(connection, platform, tally_keys(events))
    known = await episodes.involving(connection, platform, *affected(events, tallies.values()))
    weighed = {key: replace(tally) for key, tally in tallies.items()}
    revisions = {episode.id: episode.revision for episode in known.values()}
    Episodes(tallies, known).weigh(events)
    changed = [episode for episode in known.values() if episode.revision != revisions.get(episode.id)]
    candidates = [e for e in changed if not e.opened and e.notable_revision > revisions.get(e.id, 0)]
    await _note_causes(connection, candidates, events, sent)
    blank = Tally()
    await episodes.save_tallies(
        connection, platform, {key: t for key, t in tallies.items() if t != weighed.get(key, blank)}
    )
    await episodes.save(connection, changed)
    revised = {episode.id for episode in changed}
    if follow_ups := [event.post for event in events if thread_key(event.post) in weighed]:
        threads, since = {p.thread_id for p in follow_ups}, min(p.moment for p in follow_ups)
        revised |= await episodes.revise_readers(connection, platform, threads, since)
    await merges.keep_visible(connection, changed)

    # 4. Tell the roles agent, in the same transaction.
    await outbox.request_roles(connection, revised)
    return [place for place, post in enumerate(batch) if id(post) in refused]


async def _note_causes(
    connection: AsyncConnection, candidates: list[Episode], events: Sequence[PostEvent], sent: Sent
) -> None:
    """If a candidate opens now, its alert is timed from the first notable post not yet assessed."""
    if not candidates:
        return
    already_owed = {
        episode.id for episode in await episodes.unassessed(connection, [e.id for e in candidates])
    }
    first: dict[str, datetime] = {}
    for post in (event.post for event in events):
        if is_notable(post) and (moment := sent.get((post.platform, post.id))):
            first[post.thread_id] = min(moment, first.get(post.thread_id, moment))
    for episode in candidates:
        if episode.id not in already_owed:
            episode.sent_at = min((first[thread] for thread in episode.threads & first.keys()), default=None)
