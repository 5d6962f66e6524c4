"""What the cascade knows when it asks about a whole conversation, a possible victim or a person's role."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from detectors.models.outputs import Floats, Indices
from detectors.roles.aims import Pairs, sum_where
from detectors.roles.conversation import ANONYMOUS, HABITS, NOBODY, Conversation, at, highest, total
from detectors.roles.table import Features, Table
from upstander.core.policy import Aim, Harm
from upstander.core.signals import AIMS, STANCES, Signal

SORTS = list(Aim)
_PRIOR_POSTS = 3  # a person's averages start from everybody's, as if they had this many typical posts
_RANKS = 4
_LEAST_HOSTILITY = 0.1  # somebody who took less is not asked about


@dataclass(frozen=True)
class Attacks:
    """For each pair of a post and a target, the chance that the post is of each gravity and aimed there."""

    talk: Conversation
    pairs: Pairs
    table: Table  # what is known of each pair from earlier posts
    shares: Floats  # the chance of the aim alone
    abusive: Floats  # of each post, read in its context

    @cached_property
    def author(self) -> Indices:
        return self.talk.author[self.pairs.post]

    @cached_property
    def abuse(self) -> Floats:
        return np.asarray(self.shares * self.abusive[self.pairs.post])

    @cached_property
    def received(self) -> Features:
        return _abuse_received(self)

    def of(self, signal: Signal) -> Floats:
        return np.asarray(self.shares * self.talk[signal][self.pairs.post])

    def taken(self, values: Floats) -> Floats:
        return total(self.pairs.target, values, self.talk.targets)

    def given(self, values: Floats) -> Floats:
        return total(self.author, values, self.talk.targets)

    def worst(self, values: Floats, count: int = 1) -> Floats:
        return highest(self.pairs.target, values, self.talk.targets, count)

    def sent(self, values: Floats) -> Floats:
        """For each pair, all that its author sent to its target."""
        return sum_where(self.author, self.pairs.target, values, self.author, self.pairs.target)

    def returned(self, values: Floats) -> Floats:
        return sum_where(self.author, self.pairs.target, values, self.pairs.target, self.author)


def _abuse_received(attacks: Attacks) -> Features:
    """What each target took. None of these can fall as posts are added."""
    abuse, hostile = attacks.abuse, attacks.of(Signal.HOSTILE)
    hateful = abuse * attacks.talk[Signal.IDENTITY][attacks.pairs.post]
    features = {
        "abuse": attacks.taken(abuse),
        "hostility": attacks.taken(hostile),
        "hate": attacks.taken(hateful),
    }
    ranked = {"abuse": abuse, "hostility": hostile, "hate": hateful, "other": abuse - hateful}
    for name, values in ranked.items():
        features |= {f"{name}_{rank}": row for rank, row in enumerate(attacks.worst(values, _RANKS))}
    return features | {
        "severe": attacks.worst(attacks.of(Signal.SEVERE))[0],
        "all_severe": attacks.taken(attacks.of(Signal.SEVERE)),
        "abuse_sure": attacks.taken(abuse**2),
        "abuse_enough": _enough(attacks, abuse, attacks.of(Signal.SEVERE)),
        "threat": attacks.worst(attacks.of(Signal.SEVERE_THREAT))[0],
        **{f"worst_{harm}": attacks.worst(attacks.of(Signal[harm.name]))[0] for harm in Harm},
        "from_one": attacks.worst(sent := attacks.sent(abuse))[0],
        "traded": attacks.worst(np.minimum(sent, attacks.returned(abuse)))[0],
        **_reactions(attacks, features["abuse_0"], features["abuse"]),
    }


def _reactions(attacks: Attacks, worst: Floats, taken: Floats) -> Features:
    """How each target and the others answered, weighed by the abuse that there was to answer."""
    talk, notable = attacks.talk, attacks.talk.notable
    size, calm = talk.targets, 1 - attacks.abusive[notable]
    features: Features = {}
    for signal in (Signal.PROTEST, Signal.DISTRESS):
        own = highest(talk.author[notable], talk[signal][notable] * calm, size)[0]
        features |= {f"own_{signal.name}": own * worst, f"own_{signal.name}_all": own * taken}
    for signal in STANCES:
        said = talk[signal][notable]
        features[f"any_{signal.name}"] = worst * said.max(initial=0)
        features[f"all_{signal.name}"] = taken * said.sum()
    return features


def _enough(attacks: Attacks, abuse: Floats, severe: Floats) -> Floats:
    """Each target's chance of the policy's one severe post or two clear ones, were posts independent."""
    abuse = np.where(abuse >= _LEAST_HOSTILITY, abuse, 0).clip(max=0.99)  # a crowd's faint chances add up
    none = np.exp(attacks.taken(np.log1p(-abuse)))
    return np.asarray(1 - none * (1 + attacks.taken((abuse - severe).clip(0) / (1 - abuse))))


def opening_features(attacks: Attacks) -> Table:
    """One row: the heaviest burdens on each sort of target."""
    taken = attacks.received
    table, sorts = np.array([*taken.values()]), attacks.talk.sort_of(attacks.talk.every_target)
    heaviest = (table[:, sorts == number].max(1) for number in range(len(SORTS)))
    worst = np.sort(np.append(attacks.abusive[attacks.talk.notable], np.zeros(_RANKS)))[::-1]
    row = np.concatenate([[attacks.abuse.sum()], *heaviest, worst[:_RANKS]], dtype=np.float32)
    return Table(_opening_names(tuple(taken)), row[None])


@cache
def _opening_names(burdens: tuple[str, ...]) -> tuple[str, ...]:
    each = (f"{sort}_{name}" for sort in SORTS for name in burdens)
    return ("all_abuse", *each, *(f"worst_{rank}" for rank in range(_RANKS)))


def overview(attacks: Attacks) -> dict[str, float]:
    talk, hostile = attacks.talk, attacks.of(Signal.HOSTILE)
    by_sort = total(talk.sort_of(attacks.pairs.target), hostile, len(SORTS)) / (hostile.sum() + 0.5)
    personal = attacks.abuse * (attacks.pairs.target < len(talk.people))
    taken, given = attacks.taken(personal), attacks.given(personal)
    most = taken.argmax()
    return {
        "one_sided": (taken - given).max(),
        "outnumbered": attacks.taken(hostile)[most] / (attacks.given(hostile)[most] + 0.3),
        "assailants": attacks.taken(hostile / attacks.sent(hostile).clip(1))[most],
        "pleads": talk.by_author(talk[Signal.PROTEST] * (1 - attacks.abusive))[most],
        "two_sided": np.minimum(taken, given).sum() / (personal.sum() + 0.2),
        "posts": len(talk.posts),
        "posts_each": len(talk.posts) / len(talk.people),
        "replies": float((talk.parent != NOBODY).mean()),
        "fondness": float(talk.habit("fond").mean()),
        **{f"opening_{signal.name}": at(talk[signal], talk.opening[:1])[0] for signal in AIMS},
        "inbox": float((talk.inbox != NOBODY).mean()),
        "mean_abuse": float(attacks.abusive.mean()),
        "laughter": float(talk.habit("laughs").mean()),
        **{f"share_{sort}": share for sort, share in zip(SORTS, by_sort, strict=True)},
        **{f"any_{signal.name}": talk[signal].max() for signal in (*STANCES, Signal.DISTRESS)},
        **{f"all_{signal.name}": talk[signal].sum() for signal in STANCES},
    }


def style_features(attacks: Attacks) -> Features:
    """How each target writes, against the others. Nobody outside the thread writes at all."""
    talk, size = attacks.talk, attacks.talk.targets
    count = talk.by_author(np.ones(len(talk.posts)))
    personal = talk.sort_of(attacks.pairs.target) == SORTS.index(Aim.PARTICIPANT)

    def leaning(values: Floats) -> Floats:
        above = talk.by_author(values - values.sum() / len(values))
        return np.asarray(above.round(6) / (count + _PRIOR_POSTS))  # or trees would split on rounding errors

    features = {
        "own_posts": count,
        "post_share": count * len(talk.people) / len(talk.posts),
        "spoke_early": talk.by_author(np.exp(-np.arange(len(talk.posts)) / 8)),
        "opened": talk.marking(talk.author_of(talk.opening)),
        "has_inbox": talk.marking(talk.inbox),
        "anonymous": talk.marking([i for i, p in enumerate(talk.people) if p.startswith(ANONYMOUS)]),
        "named": total(np.array([who for named in talk.named for who in named], np.intp), None, size),
        "gave_abuse": attacks.given(attacks.abuse),
        "gave_personal_abuse": attacks.given(attacks.abuse * personal),
        "gave_hostility": attacks.given(attacks.of(Signal.HOSTILE)),
        "own_worst": highest(talk.author, attacks.abusive, size)[0],
        "own_warmth": talk.by_author(np.maximum(talk.habit("laughs"), talk.habit("fond"))) / (count + 1),
        "leans_abuse": leaning(attacks.abusive),
        **{f"leans_{name}": leaning(values) for name, values in zip(HABITS, talk.habits.T, strict=True)},
    }
    for signal in (*STANCES, Signal.HOSTILE, Signal.SEVERE, Signal.DISTRESS):
        features[f"most_{signal.name}"] = highest(talk.author, talk[signal], size)[0]
        features[f"sum_{signal.name}"] = talk.by_author(talk[signal])
        features[f"leans_{signal.name}"] = leaning(talk[signal])
    return features


def possible_victims(attacks: Attacks) -> Indices:
    sorts = attacks.talk.sort_of(attacks.talk.every_target)
    people = (sorts != SORTS.index(Aim.FIGURE)) & (sorts != SORTS.index(Aim.GROUP))
    return np.flatnonzero(people & (attacks.taken(attacks.of(Signal.HOSTILE)) >= _LEAST_HOSTILITY))


def victim_features(attacks: Attacks, known: Features) -> Features:
    """A row for each target. `known` holds their style."""
    talk, abuse, post = attacks.talk, attacks.abuse, attacks.pairs.post
    taken = attacks.received
    first_taken = len(talk.posts) - attacks.worst(np.where(abuse > 0.2, len(talk.posts) - post, 0.0))[0]
    unprompted = talk[Signal.HOSTILE] * (np.arange(len(talk.posts)) < first_taken[talk.author])
    return {
        **taken,
        **known,
        "sort": talk.sort_of(talk.every_target),
        "abuse_share": taken["abuse"] / (abuse.sum() + 0.2),
        "hostility_against_most": taken["hostility"] / (taken["hostility"].max() + 0.2),
        "attackers": attacks.taken(abuse / attacks.sent(abuse).clip(1)),
        "one_sided": (taken["abuse"] + 0.3) / (known["gave_personal_abuse"] + 0.3),
        "rude_first": highest(talk.author, unprompted, talk.targets)[0],
        "abusive_first": highest(talk.author, unprompted * attacks.abusive, talk.targets)[0],
        "hit_by_protests": attacks.taken(abuse * (talk[Signal.PROTEST] + talk[Signal.DEFEND])[post]),
    }


def role_features(attacks: Attacks, known: Features, victim: Floats) -> Features:
    """A row for each target. `victim` is each one's chance of being a victim."""
    talk, post, size = attacks.talk, attacks.pairs.post, attacks.talk.targets
    victims = victim / victim.max(initial=0.05)
    on_victim = total(post, attacks.shares * victims[attacks.pairs.target], len(talk.posts))
    abuse, hostility = on_victim * attacks.abusive, on_victim * talk[Signal.HOSTILE]
    attacker = talk.by_author(hostility).clip(max=1)
    on_attacker = total(post, attacks.of(Signal.HOSTILE) * attacker[attacks.pairs.target], len(talk.posts))
    answers_attack = np.nan_to_num(at(hostility, talk.parent))
    sums = talk.by_author(abuse)
    each = {
        "abuse": abuse,
        "hostility": hostility,
        "severe": on_victim * talk[Signal.SEVERE],
        "first": abuse * np.cumprod(np.append(1, 1 - abuse[:-1])),
        "on_attacker": on_attacker,
        "answers_attack": answers_attack,
        "answers_victim": np.nan_to_num(at(victims, talk.author_of(talk.parent))),
        "after_attack": np.append(0, hostility[:-1]),
        "cheers_attack": answers_attack * talk[Signal.CHEER],
        "rebukes_attack": answers_attack * talk[Signal.DEFEND],
    }
    features = known | {
        "victim": victim,
        "surest_victim": np.full(size, victim.max()),
        "outside_victim": np.full(size, victim[len(talk.people) :].max()),
        "taken": attacks.taken(attacks.of(Signal.HOSTILE)),
        "against_most": sums / (sums.max() + 0.05),
        "abuse_share": sums / (sums.sum() + 0.05),
        "second_abuse": highest(talk.author, abuse, size, 2)[1],
        "side": (talk.by_author(hostility) + 0.3) / (talk.by_author(on_attacker + talk[Signal.DEFEND]) + 0.3),
    }
    for name, values in each.items():
        features |= {
            f"sum_{name}": talk.by_author(values),
            f"most_{name}": highest(talk.author, values, size)[0],
        }
    return features
