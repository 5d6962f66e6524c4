"""Opening, extending and merging episodes, so that each is one incident."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable

from detectors.incidents import rules
from detectors.incidents.filing import Sighting
from upstander.episode import Episode, Reason, Tally
from upstander.post import ScoredPost

_NAMESPACE = uuid.UUID("6f1d0c1e-5b0a-4c58-9d53-7a3f0d2b9e41")


def episode_id(post: ScoredPost) -> str:
    """From the post that opened it, so that a scan and the stream agree on it."""
    return str(uuid.uuid5(_NAMESPACE, f"{post.platform}\0{post.id}"))


def tally_keys(sightings: Iterable[Sighting]) -> set[str]:
    """The tallies that weighing these sightings reads."""
    keys = set()
    for sighting in sightings:
        keys.add(rules.key(rules.THREAD, sighting.post.thread_id))
        keys.update(key for _, key in rules.tallies_of(sighting))
    return keys


def reach(sightings: Collection[Sighting], tallies: Iterable[Tally]) -> tuple[set[str], set[str]]:
    """The threads and the targets whose episodes weighing these sightings may change."""
    threads = {thread for s in sightings for thread in (s.post.thread_id, s.moved_from) if thread}
    threads.update(thread for tally in tallies for thread in tally.threads)
    return threads, {person for s in sightings for person in (s.target, s.post.target_id) if person}


class Episodes:
    """Works in place on one platform's tallies and episodes."""

    def __init__(self, tallies: dict[str, Tally], episodes: dict[str, Episode]) -> None:
        self._tallies = tallies
        self._episodes = episodes
        self._by_thread: dict[str, set[str]] = defaultdict(set)
        self._by_target: dict[str, set[str]] = defaultdict(set)
        for episode in episodes.values():
            self._link(episode, episode.threads, episode.targets)

    def weigh(self, sightings: Iterable[Sighting]) -> None:
        for sighting in sightings:
            self._weigh(sighting)

    def report(self, post: ScoredPost) -> Episode:
        """A user has reported this post. Returns the episode that it opens or raises."""
        moment = post.created_at
        found = [
            episode
            for episode in self._live(self._by_thread.get(post.thread_id, ()))
            if episode.covers(moment)
        ]
        opened = Episode(episode_id(post), post.platform, moment, moment)
        episode = self._merge(found) if found else self._episodes.setdefault(opened.id, opened)
        episode.reasons.add(Reason.REPORTED)
        episode.revision += 1
        self._link(episode, [post.thread_id], [])
        return episode

    def _weigh(self, sighting: Sighting) -> None:
        post, target = sighting.post, sighting.target
        for episode in self._live(self._by_thread.pop(sighting.moved_from or "", ())):
            episode.threads.discard(sighting.moved_from)
            self._link(episode, [post.thread_id], [])
            episode.revision += 1

        thread = self._tallies.setdefault(rules.key(rules.THREAD, post.thread_id), Tally())
        small = thread.posts < rules.SMALL_THREAD
        reasons = {Reason.THREAT} if rules.is_personal_threat(post, small_thread=small) else set()
        threads, targets, moments = {post.thread_id}, set(), [post.created_at]
        for rule, key in rules.tallies_of(sighting):
            tally = self._tallies.setdefault(key, Tally())
            if rules.count(rule, tally, post, small_thread=small):
                reasons.add(rule.reason)
                threads.update(tally.threads)
                moments += filter(None, (tally.first_attack, tally.last_attack))
                if target and rule.across_threads:
                    targets.add(target)
        # Attacks in one person's inbox are one episode, whichever rule noticed them.
        if target and post.flagged and small and (target == post.target_id or self._by_target.get(target)):
            targets.add(target)

        ids = {i for t in threads for i in self._by_thread.get(t, ())}
        ids.update(i for t in targets for i in self._by_target.get(t, ()))
        episodes = [episode for episode in self._live(ids) if episode.covers(post.created_at)]
        if reasons and not episodes and episode_id(post) not in self._episodes:
            episodes = [Episode(episode_id(post), post.platform, post.created_at, post.created_at)]
            self._episodes[episodes[0].id] = episodes[0]
        if episodes:
            episode = self._merge(episodes)
            episode.revision += 1
            if post.flagged:
                episode.reasons |= reasons
                episode.first_attack = min(episode.first_attack, *moments)
                episode.last_attack = max(episode.last_attack, *moments)
                self._link(episode, threads, targets)
        # A defender may write to the target in a thread of their own.
        for episode in self._live(self._by_target.get(post.target_id or "", ())):
            if episode not in episodes and episode.covers(post.created_at):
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
            other.revision += 1
        return kept

    def _link(self, episode: Episode, threads: Collection[str], targets: Collection[str]) -> None:
        episode.threads.update(threads)
        episode.targets.update(targets)
        for thread in threads:
            self._by_thread[thread].add(episode.id)
        for target in targets:
            self._by_target[target].add(episode.id)
