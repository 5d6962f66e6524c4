"""The stream's decisions over posts held in memory."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from detectors.incidents.builder import IncidentBuilder
from detectors.incidents.episodes import Episodes, episode_id
from detectors.incidents.filing import ThreadIndex
from upstander.core.episode import SIDE_POSTS, Episode
from upstander.core.incident import Incident
from upstander.core.post import ScoredPost


@dataclass
class _Index:
    order: dict[str, int] = field(default_factory=dict)
    by_thread: dict[str, list[ScoredPost]] = field(default_factory=lambda: defaultdict(list))
    by_target: dict[str | None, list[ScoredPost]] = field(default_factory=lambda: defaultdict(list))

    def context(self, episode: Episode) -> list[ScoredPost]:
        start, end = episode.aftermath()
        sent = [
            post
            for target in episode.targets
            for post in self.by_target[target]
            if start <= post.created_at <= end
        ]
        threads = episode.threads | {post.thread_id for post in sorted(sent, key=self._place)[-SIDE_POSTS:]}
        return sorted((post for thread in threads for post in self.by_thread[thread]), key=self._place)

    def _place(self, post: ScoredPost) -> tuple[float, int]:
        return post.created_at.timestamp(), self.order[post.id]


def scan(
    posts: Iterable[ScoredPost], builder: IncidentBuilder, *, all_threads: bool = False
) -> Iterator[Incident]:
    """The incidents that the stream would have after these posts, or one for each of `all_threads`."""
    for episode, context in find_episodes(posts, all_threads=all_threads):
        if incident := builder.build(episode, context, always=all_threads):
            yield incident


def find_episodes(
    posts: Iterable[ScoredPost], *, all_threads: bool = False
) -> Iterator[tuple[Episode, list[ScoredPost]]]:
    """Each episode with the posts that the cascade reads for it, as the gate finds them on arrival."""
    platforms = defaultdict(list)
    for post in posts:
        platforms[post.platform].append(post)
    for arrivals in platforms.values():
        filed: dict[str, ScoredPost] = {}
        episodes: dict[str, Episode] = {}
        Episodes({}, episodes).weigh(ThreadIndex(filed).add(arrivals))
        index = _Index()
        for position, post in enumerate(filed.values()):
            index.order[post.id] = position
            index.by_thread[post.thread_id].append(post)
            index.by_target[post.target_id].append(post)

        found = [episode for episode in episodes.values() if episode.merged_into is None]
        if all_threads:
            opened = {thread for episode in found for thread in episode.threads}
            found += [_whole(thread) for name, thread in index.by_thread.items() if name not in opened]
        for episode in found:
            yield episode, index.context(episode)


def _whole(thread: list[ScoredPost]) -> Episode:
    moments = [post.created_at for post in thread]
    first = thread[0]
    return Episode(episode_id(first), first.platform, min(moments), max(moments), {first.thread_id})
