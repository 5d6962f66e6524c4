"""What the cascade knows when it asks whether a post is abuse, and whom it is aimed at.

The first features look only at earlier posts. Later posts then cannot take back the opening of an incident,
so the stream, which reads a thread as it grows, agrees with a scan of the whole.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from detectors.models.outputs import Floats, Indices
from detectors.roles.conversation import HABITS, NOBODY, Conversation, at, sums_of_earlier, total
from detectors.roles.table import Features, Table
from upstander.core.signals import AIMS, Signal

_TONE = (Signal.HOSTILE, Signal.ABUSE, Signal.DEFEND, Signal.PROTEST, Signal.CHEER)
_SPEAKERS_IN_CHAT, _SPEAKERS_IN_COMMENTS, _MOST_ADDRESSED = 7, 2, 2
_NEARBY = np.array([-3, -2, -1, 1, 2])[:, None]  # posts before and after


def post_features(talk: Conversation) -> Table:
    """A row for each notable post."""
    everything, ones = np.arange(len(talk.posts)), np.ones(len(talk.posts))
    in_thread, by_author = sums_of_earlier(talk.thread), sums_of_earlier(talk.author)
    earlier, own_earlier = in_thread(ones), by_author(ones)
    hostile, notable = talk[Signal.HOSTILE], total(talk.notable, None, len(talk.posts))
    previous = np.where(np.diff(talk.thread, prepend=NOBODY) == 0, everything - 1, NOBODY)
    opening = np.where(talk.opening == everything, NOBODY, talk.opening)
    features = {
        **{signal.name: talk[signal] for signal in Signal},
        **dict(zip(HABITS, talk.habits.T, strict=True)),
        "length": np.array([len(post.text.encode()) for post in talk.posts]),
        "anonymous": np.array([post.author_id is None for post in talk.posts]),
        "names": np.array([len(named) for named in talk.named]),
        "replies": talk.parent != NOBODY,
        "replies_to_opening": (talk.parent != NOBODY) & (talk.parent == talk.opening),
        "in_inbox": talk.inbox != NOBODY,
        "own_thread": talk.author_of(talk.opening) == talk.author,
        "earlier": earlier,
        "own_earlier": own_earlier,
        "newcomers": in_thread(own_earlier == 0) / (earlier + 1),
        "thread_laughs": in_thread(talk.habit("laughs") * notable) / (earlier + 2),
    }
    for signal in (*_TONE, *AIMS, Signal.IDENTITY, Signal.DISTRESS):
        features[f"parent_{signal.name}"] = at(talk[signal], talk.parent)
        features[f"opening_{signal.name}"] = at(talk[signal], opening)
    for signal in _TONE:
        features[f"previous_{signal.name}"] = at(talk[signal], previous)
        features[f"thread_{signal.name}"] = in_thread(talk[signal]) / (earlier + 2)
        features[f"own_{signal.name}"] = by_author(talk[signal]) / (own_earlier + 1)
    personal = talk.signals[:, AIMS].sum(1)  # low for a post about a pest, a pet or a thing
    features |= {
        "personal": personal,
        "parent_personal": at(personal, talk.parent),
        "opening_personal": at(personal, opening),
        "first_personal": np.where(earlier > 0, in_thread(personal * (earlier == 0)), np.nan),
        "thread_fond": in_thread(talk.habit("fond") * notable) / (earlier + 2),
    }
    features["picks_on"], features["own_picks_on"] = (picks := _picking_on(talk)), by_author(picks)
    features["thread_DISTRESS"] = in_thread(talk[Signal.DISTRESS] ** 2)
    heat = in_thread(hostile) + 1
    for signal in AIMS:
        features[f"thread_{signal.name}"] = in_thread(hostile * talk[signal]) / heat
    return Table.of(features).take(talk.notable)


def _picking_on(talk: Conversation) -> Floats:
    """Each post's chance of abusing a commenter who had taken no side. One account may do that to many."""
    comment = (talk.parent != talk.opening) & (talk.author_of(talk.parent) != talk.author)
    calm = np.nan_to_num(at(1 - talk.signals[:, _TONE].max(1), talk.parent))
    return np.asarray(comment * calm * talk[Signal.ABUSE] * talk[Signal.AT_ADDRESSEE])


@dataclass(frozen=True)
class Pairs:
    """Each notable post with each target that it might be aimed at, and what links the two."""

    post: Indices
    target: Indices
    links: Features

    def shares(self, chances: Floats) -> Floats:
        """Scaled so that each post's add up to 1."""
        return np.asarray(chances / np.bincount(self.post, chances + 1e-9)[self.post])


def find_pairs(talk: Conversation) -> Pairs:
    """One pass, which keeps a few running figures for each thread and person."""
    author, parent, inbox = talk.author.tolist(), talk.parent.tolist(), talk.inbox.tolist()
    answered, opener = talk.author_of(talk.parent).tolist(), talk.author_of(talk.opening).tolist()
    personal = (talk[Signal.HOSTILE] * talk[Signal.AT_ADDRESSEE]).tolist()
    hostile, protest = talk[Signal.HOSTILE].tolist(), talk[Signal.PROTEST].tolist()
    notable = set(talk.notable.tolist())
    speakers: dict[int, list[int]] = defaultdict(list)
    most_addressed: dict[int, list[int]] = defaultdict(list)
    written_to: dict[int, set[int]] = defaultdict(set)
    latest: dict[int, int] = {}
    posts: Counter[int] = Counter()
    gave, protested, took, named_in = (defaultdict[int, float](float) for _ in range(4))
    between: dict[tuple[int, int], float] = defaultdict(float)
    rows = []
    for i, thread in enumerate(talk.thread.tolist()):
        who, above, named = author[i], parent[i], talk.named[i]
        if i in notable:
            behind = [answered[above], inbox[above], *talk.named[above]] if above != NOBODY else []
            recent = speakers[thread][: _SPEAKERS_IN_CHAT if above == NOBODY else _SPEAKERS_IN_COMMENTS]
            around = {opener[i], *recent, *most_addressed[thread]}
            if inbox[i] != NOBODY:  # private messages to several people may share a thread
                around -= written_to[thread]
            people = {inbox[i], answered[i], *named, *behind, *around}
            rows += [
                (
                    *(
                        i,
                        them,
                        latest.get(them, NOBODY),
                        them == inbox[i],
                        them == answered[i],
                        them == opener[i],
                    ),
                    *(them in named, them in behind, posts[them], gave[them], protested[them], took[them]),
                    *(named_in[them], between.get((who, them), 0), between.get((them, who), 0), took[who]),
                )
                for them in (*sorted(people - {who, NOBODY}), *talk.outside(thread))
            ]
            addressed = named or [them for them in (inbox[i], answered[i]) if them not in (who, NOBODY)][:1]
            for them in addressed:
                took[them] += personal[i]
                between[who, them] += personal[i]
                named_in[them] += hostile[i] * bool(named)
            leaders = sorted({*most_addressed[thread], *addressed}, key=lambda them: (-took[them], them))
            most_addressed[thread] = leaders[:_MOST_ADDRESSED]
        speakers[thread] = [who, *(them for them in speakers[thread] if them != who)][:_SPEAKERS_IN_CHAT]
        written_to[thread].add(inbox[i])
        latest[who] = i
        posts[who] += 1
        gave[who] += hostile[i]
        protested[who] += protest[i]

    names = [
        "inbox",
        "answered",
        "opener",
        "named",
        "behind",
        "posts",
        "gave",
        "protested",
        "took",
        "named_in",
        "sent",
        "returned",
        "own_took",
    ]
    table = np.array(rows, dtype=float).reshape(-1, 3 + len(names)).T
    post, target, last = table[:3].astype(np.intp)
    sort = talk.sort_of(target)
    links = {f"they_{name}": values for name, values in zip(names, table[3:], strict=True)}
    links |= {f"their_last_{signal.name}": at(talk[signal], last) for signal in _TONE}
    links |= {
        "sort": sort,
        "sort_chance": talk.signals[post, np.array([Signal.AT_ADDRESSEE, *AIMS])[sort]],
        "their_last_ago": post - at(np.arange(len(author)), last),
        "their_last_answered": at(talk.author_of(talk.parent), last) == talk.author[post],
        "rivals": np.bincount(post)[post],
    }
    return Pairs(post, target, links)


def pair_features(talk: Conversation, pairs: Pairs, posts: Table) -> Table:
    return posts.take(np.searchsorted(talk.notable, pairs.post)).beside(pairs.links)


def whole_thread_features(talk: Conversation, pairs: Pairs, shares: Floats) -> Features:
    """For each pair, what the whole conversation adds to a first guess at every post's aim."""
    post, target, author = pairs.post, pairs.target, talk.author[pairs.post]
    thread, hostile = talk.thread[post], talk[Signal.HOSTILE][post]
    weight = shares * hostile
    taken, heat = total(target, weight, talk.targets)[target] - weight, np.bincount(thread, weight)[thread]
    count = talk.by_author(np.ones(len(talk.posts)))
    size = len(talk.posts)
    nearby = sum_where(post, target, weight, post + _NEARBY, target)
    features = {
        "guess": shares,
        "taken": taken,
        "taken_share": taken / (heat - hostile + 0.5),
        "sent": sum_where(author, target, weight, author, target) - weight,
        "returned": sum_where(author, target, weight, target, author),
        "parent_guess": sum_where(post, target, shares, talk.parent[post], target),
        "nearby": nearby.sum(0),
        "own_taken_share": total(target, weight, talk.targets)[author] / (heat + 0.5),
        "their_posts": count[target],
        "own_posts": count[author],
        "own_all_picks_on": talk.by_author(_picking_on(talk))[author],
        "people": np.full(len(post), len(talk.people)),
    }
    for signal in _TONE:
        means = talk.by_author(talk[signal]) / (count + 1)
        features |= {f"their_mean_{signal.name}": means[target], f"own_mean_{signal.name}": means[author]}
    for signal in AIMS:
        features[f"whole_{signal.name}"] = np.bincount(thread, weight * talk[signal][post])[
            thread
        ] / heat.clip(0.5)

    spoken = np.append(np.sort(talk.author * size + np.arange(len(talk.posts))), np.iinfo(np.intp).max)
    speaker, following = np.divmod(spoken[np.searchsorted(spoken, target * size + post)], size)
    following = np.where(speaker == target, following, NOBODY)
    features["their_next_in"] = at(np.arange(len(talk.posts)), following) - post
    features["their_next_laughs"] = at(talk.habit("laughs"), following)
    features["their_next_answers"] = at(talk.parent, following) == post
    return features | {f"their_next_{signal.name}": at(talk[signal], following) for signal in _TONE}


def sum_where(first: Indices, second: Indices, values: Floats, firsts: Indices, seconds: Indices) -> Floats:
    """For each of `firsts` and `seconds`, the sum of the values that have that `first` and `second`."""
    keys, asked = (first << 32) + second, (firsts << 32) + seconds
    known = np.sort(keys)
    places = known.searchsorted(asked)
    found = known.searchsorted(asked, "right") > places
    return np.asarray(total(known.searchsorted(keys), values, len(keys) + 1)[places] * found)
