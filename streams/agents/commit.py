"""Making a scored batch's effects durable: its posts, tallies and episodes, and its requests for roles."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy.ext.asyncio import AsyncConnection

from detectors.incidents.episodes import Episodes, affected_people, affected_threads, tally_keys
from detectors.incidents.filing import PostEvent, ThreadIndex
from detectors.roles.chances import is_notable
from storage import communities
from storage.metrics import volumes
from storage.pipeline import episodes, merges, outbox, posts, seen
from storage.pipeline.locks import Locks
from storage.privacy import arrivals
from storage.privacy.arrivals import Sent
from upstander.core.assessment import answered
from upstander.core.episode import Episode, Tally
from upstander.core.post import ScoredPost


@dataclass(frozen=True)
class _Filed:
    refused: list[int]  # places in the batch
    before: list[ScoredPost]
    after: list[ScoredPost]


async def commit(connection: AsyncConnection, scored: Sequence[ScoredPost], sent: Sent) -> list[int]:
    """Returns the places in `scored` of the posts that it refuses, because their ids are other posts'."""
    platforms = defaultdict(list)
    for place, post in enumerate(scored):
        platforms[post.platform].append(place)
    done = {}
    for platform, places in sorted(platforms.items()):  # in one order everywhere, so that none deadlock
        done[platform] = await _Commit(connection, platform, [scored[i] for i in places], sent).run()
    for platform, filed in done.items():  # last, because every worker waits for these rows
        await volumes.add(connection, platform, filed.before, filed.after)
    return [platforms[platform][i] for platform, filed in done.items() for i in filed.refused]


class _Commit:
    def __init__(
        self, connection: AsyncConnection, platform: str, batch: list[ScoredPost], sent: Sent
    ) -> None:
        self._connection, self._platform, self._batch, self._sent = connection, platform, batch, sent
        # Messages may have any key, so another worker may hold posts of the same thread or target.
        self._locks = Locks(connection, platform, answered(batch) | {post.id for post in batch})

    async def run(self) -> _Filed:
        return await self._locks.hold(self._file)

    async def _file(self) -> _Filed:
        """Replays give no events, so nothing that follows from them repeats."""
        connection, platform = self._connection, self._platform
        batch = await arrivals.apply_erasures(connection, self._locks, platform, self._batch, self._sent)
        before = await posts.around(connection, platform, batch)
        self._locks.require(
            {post.thread_id for post in (*batch, *before.values())} | {post.id for post in batch}
        )
        new, counted = await seen.without_replays(connection, platform, batch, before)
        filed = dict(before)
        index = ThreadIndex(filed)
        events, refused = index.add(new), {id(post) for post in index.refused}
        changed = await self._weigh(events)

        await posts.save(connection, [post for post in filed.values() if post is not before.get(post.id)])
        taken = [post for post in new if id(post) not in refused]
        await posts.keep_versions(connection, [*before.values(), *taken], filed)
        await merges.keep_visible(connection, changed)
        await outbox.request_roles(connection, [episode.id for episode in changed])
        places = [place for place, post in enumerate(batch) if id(post) in refused]
        return _Filed(places, [*before.values()], [post for post in filed.values() if post.id not in counted])

    async def _weigh(self, events: list[PostEvent]) -> list[Episode]:
        """Returns the episodes that have changed."""
        connection, platform = self._connection, self._platform
        sent_to = await episodes.sent_to(connection, platform, {event.post.thread_id for event in events})
        people = affected_people(events).union(*sent_to.values())
        await self._locks.take_people(people)
        tallies = await episodes.lock_tallies(connection, platform, tally_keys(events))
        self._locks.require(threads := affected_threads(events, tallies))
        known = await episodes.lock_involving(connection, platform, threads, people)

        weighed = {key: replace(tally) for key, tally in tallies.items()}
        revisions = {episode.id: episode.revision for episode in known.values()}
        Episodes(tallies, known, await communities.watched(connection, platform, people)).weigh(
            events, sent_to
        )
        changed = [episode for episode in known.values() if episode.revision != revisions.get(episode.id)]
        await self._note_causes(
            [e for e in changed if not e.opened and e.notable_revision > revisions.get(e.id, 0)], events
        )
        blank = Tally()
        await episodes.save_tallies(
            connection, platform, {key: t for key, t in tallies.items() if t != weighed.get(key, blank)}
        )
        await episodes.save(connection, changed)
        return changed

    async def _note_causes(self, candidates: list[Episode], events: Sequence[PostEvent]) -> None:
        """If a candidate opens now, its alert is timed from the first notable post not yet assessed."""
        if not candidates:
            return
        already_owed = {e.id for e in await episodes.unassessed(self._connection, [e.id for e in candidates])}
        first: dict[str, datetime] = {}
        for post in (event.post for event in events):
            if is_notable(post) and (moment := self._sent.get((post.platform, post.id))):
                first[post.thread_id] = min(moment, first.get(post.thread_id, moment))
        for episode in candidates:
            if episode.id not in already_owed:
                episode.sent_at = min(
                    (first[thread] for thread in episode.threads & first.keys()), default=None
                )
