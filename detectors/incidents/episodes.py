"""Opening, extending and merging episodes, so that each is one incident."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Mapping

from detectors.incidents import gate
from detectors.incidents.filing import PostEvent
from detectors.roles.chances import is_notable
from upstander.core.episode import Episode, Reason, Tally
from upstander.core.post import ScoredPost

_NAMESPACE = uuid.UUID("6f1d0c1e-5b0a-4c58-9d53-7a3f0d2b9e41")


def episode_id(post: ScoredPost) -> str:
    """From the post that opened it, so that a scan and the stream agree on it."""
    return str(uuid.uuid5(_NAMESPACE, f"{post.platform}\0{post.id}"))


def tally_keys(events: Iterable[PostEvent]) -> set[str]:
    """The tallies that weighing these events reads."""
    keys = set()
    for event in events:
        keys.add(gate.thread_key(event.post))
        keys.update(key for _, key in gate.links_of(event))
    return keys


def affected_threads(events: Collection[PostEvent], tallies: Mapping[str, Tally]) -> set[str]:
    """The threads whose episodes weighing these events may change."""
    threads = {thread for s in events for thread in (s.post.thread_id, s.moved_from) if thread}
    attacks = (event for event in events if gate.is_personal(event.post))
    return threads.union(*(tallies[key].threads for key in tally_keys(attacks) & tallies.keys()))


def affected_people(events: Iterable[PostEvent]) -> set[str]:
    """Those whose episodes weighing these events may change, or who may gain a tally."""
    people: set[str | None] = set()
    for event in events:
        people.update((event.post.target_id, _at_risk(event.post)))
        if event.target and gate.is_personal(event.post):
            people.update((event.target, event.post.author_id))
    return set(filter(None, people))


def _at_risk(post: ScoredPost) -> str | None:
    return post.author_id if post.distress else None


class Episodes:
    """Works in place on one platform's tallies and episodes."""

    def __init__(
        self, tallies: dict[str, Tally], episodes: dict[str, Episode], watched: Container[str] = ()
    ) -> None:
        self._tallies, self._watched = tallies, watched
        self._episodes = episodes
        self._by_thread: dict[str, set[str]] = defaultdict(set)
        self._by_target: dict[str, set[str]] = defaultdict(set)
        for episode in episodes.values():
            self._link(episode, episode.threads, episode.targets)

    def weigh(
        self, events: Iterable[PostEvent], sent_to: Mapping[str, Collection[str]] | None = None
    ) -> None:
        """`sent_to` has the targets of threads that were stored before. Their episodes read those threads."""
        for event in events:
            self._weigh(event, (sent_to or {}).get(event.post.thread_id, ()))

    def report(self, post: ScoredPost, reason: Reason = Reason.REPORTED) -> Episode:
        """Somebody wants this post looked at. Returns the episode that it opens or raises."""
        moment = post.moment
        found = [
            episode
            for episode in self._live(self._by_thread.get(post.thread_id, ()))
            if episode.covers(moment)
        ]
        opened = Episode(episode_id(post), post.platform, moment, moment)
        episode = self._merge(found) if found else self._episodes.setdefault(opened.id, opened)
        episode.reasons.add(reason)
        _revise(episode, notable=True)
        self._link(episode, [post.thread_id], [])
        return episode

    def _weigh(self, event: PostEvent, sent_to: Collection[str]) -> None:
        post, target = event.post, event.target
        for episode in self._live(self._by_thread.pop(event.moved_from or "", ())):
            if event.vacated:
                episode.threads.discard(event.moved_from)
            self._link(episode, episode.threads & {event.moved_from or ""}, [])
            self._link(episode, [post.thread_id], [])
            _revise(episode, notable=True)

        thread = self._tallies.setdefault(gate.thread_key(post), Tally())
        direct = gate.is_small(thread)
        passed = gate.passes(thread, post, counts=event.counts_in_thread)
        threads, targets = {post.thread_id}, set(filter(None, [_at_risk(post)]))
        moments = [post.moment, *filter(None, [thread.first_attack] if passed else [])]
        for link, key in gate.links_of(event):
            tally = self._tallies.setdefault(key, Tally())
            if link.joins(tally, post, direct=direct):
                passed = True
                threads.update(tally.threads)
                moments += filter(None, (tally.first_attack, tally.last_attack))
                targets.update([target] if target and link is gate.ONE_TARGET else [])
        if watched := (event.counts_for_target and target in self._watched and gate.is_personal(post)):
            passed = True
            targets.add(str(target))
        # Attacks in one person's inbox are one episode, however the first was noticed.
        if (
            target
            and direct
            and gate.is_personal(post)
            and (target == post.target_id or self._by_target.get(target))
        ):
            targets.add(target)

        ids = {i for t in threads for i in self._by_thread.get(t, ())}
        ids.update(i for t in targets for i in self._by_target.get(t, ()))
        episodes = [episode for episode in self._live(ids) if episode.covers(post.moment)]
        if (
            ids and not episodes and episode_id(post) in ids
        ):  # it opened that one, and has since been given its date
            episodes = self._live([episode_id(post)])
        if new := (passed and not episodes and episode_id(post) not in self._episodes):
            episodes = [Episode(episode_id(post), post.platform, post.moment, post.moment)]
            self._episodes[episodes[0].id] = episodes[0]
        if episodes:
            episode = self._merge(episodes)
            _revise(episode, notable=is_notable(post) or post.id == post.thread_id)
            episode.reasons.update([Reason.WATCHLIST] if watched else [])
            if new or post.flagged or post.distress:
                episode.first_attack = min(episode.first_attack, *moments)
                episode.last_attack = max(episode.last_attack, *moments)
                self._link(episode, threads, targets)
        # A defender may write to the target in a thread of their own.
        for episode in self._live(
            {i for t in (post.target_id, *sent_to) for i in self._by_target.get(t or "", ())}
        ):
            if episode not in episodes and episode.covers(post.moment):
                episode.revision += 1

    def _live(self, ids: Iterable[str]) -> list[Episode]:
        return [self._episodes[i] for i in ids if self._episodes[i].merged_into is None]

    def _merge(self, episodes: list[Episode]) -> Episode:
        kept, *others = sorted(episodes, key=lambda episode: (episode.first_attack, episode.id))
        for other in others:
            self._link(kept, other.threads, other.targets)
            kept.reasons |= other.reasons
            kept.last_attack = max(kept.last_attack, other.last_attack)
            other.merged_into = kept.id
            _revise(other, notable=True)
            _revise(kept, notable=True)
        return kept

    def _link(self, episode: Episode, threads: Collection[str], targets: Collection[str]) -> None:
        episode.threads.update(threads)
        episode.targets.update(targets)
        for thread in threads:
            self._by_thread[thread].add(episode.id)
        for target in targets:
            self._by_target[target].add(episode.id)


def _revise(episode: Episode, *, notable: bool) -> None:
    episode.revision += 1
    if notable:
        episode.notable_revision = episode.revision
