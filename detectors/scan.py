"""The stream's decisions over posts held in memory."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from detectors.incidents.builder import IncidentBuilder
from detectors.incidents.episodes import Episodes, episode_id
from detectors.incidents.filing import ThreadIndex
from upstander.core.assessment import Rules
from upstander.core.community import Community
from upstander.core.episode import Episode
from upstander.core.incident import Incident
from upstander.core.post import ScoredPost

Refuse = Callable[[ScoredPost], None]  # hears of each post that is left out because its id is taken
Keep = Callable[[ScoredPost], None]  # hears of each post as it is filed, with its versions joined


def _ignore(post: ScoredPost) -> None:
    pass


@dataclass
class _Index:
    order: dict[str, int] = field(default_factory=dict)
    by_thread: dict[str, list[ScoredPost]] = field(default_factory=lambda: defaultdict(list))
    by_target: dict[str | None, list[ScoredPost]] = field(default_factory=lambda: defaultdict(list))

    def around(self, episode: Episode) -> list[ScoredPost]:
        """The posts that the cascade reads for the episode, in order of arrival."""
        sent = self._in_order(post for target in episode.targets for post in self.by_target[target])
        return self._in_order(post for name in episode.threads_read(sent) for post in self.by_thread[name])

    def _in_order(self, posts: Iterable[ScoredPost]) -> list[ScoredPost]:
        return sorted(posts, key=lambda post: self.order[post.id])


def scan(
    posts: Iterable[ScoredPost],
    builder: IncidentBuilder,
    *,
    all_threads: bool = False,
    refuse: Refuse = _ignore,
    keep: Keep = _ignore,
    communities: Mapping[str, Community] | None = None,
) -> Iterator[Incident]:
    """The incidents that the stream would have after these posts, or one for each of `all_threads`."""
    for episode, context in find_episodes(posts, all_threads=all_threads, refuse=refuse, keep=keep):
        rules = Rules((communities or {}).get(episode.platform, Community()))
        if incident := builder.build(episode, context, always=all_threads, rules=rules):
            yield incident


def find_episodes(
    posts: Iterable[ScoredPost], *, all_threads: bool = False, refuse: Refuse = _ignore, keep: Keep = _ignore
) -> Iterator[tuple[Episode, list[ScoredPost]]]:
    """Each episode with the posts that the cascade reads for it, as the gate finds them on arrival."""
    platforms = defaultdict(list)
    for post in posts:
        platforms[post.platform].append(post)
    for arrivals in platforms.values():
        filed: dict[str, ScoredPost] = {}
        episodes: dict[str, Episode] = {}
        threads = ThreadIndex(filed)
        Episodes({}, episodes).weigh(threads.add(arrivals))
        for post in threads.refused:
            refuse(post)
        index = _Index()
        for position, post in enumerate(filed.values()):
            keep(post)
            index.order[post.id] = position
            index.by_thread[post.thread_id].append(post)
            index.by_target[post.target_id].append(post)

        found = [episode for episode in episodes.values() if episode.merged_into is None]
        if all_threads:
            opened = {thread for episode in found for thread in episode.threads}
            found += [_whole(thread) for name, thread in index.by_thread.items() if name not in opened]
        for episode in found:
            yield episode, index.around(episode)


def _whole(thread: list[ScoredPost]) -> Episode:
    moments = [post.moment for post in thread]
    first = thread[0]
    return Episode(episode_id(first), first.platform, min(moments), max(moments), {first.thread_id})
