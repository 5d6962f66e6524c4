"""The role cascade: a series of questions about a conversation, each asked in the light of earlier answers.

It only asks. In serving a fitted model answers each question, and in training that model is fitted first,
so both see the same features.
"""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from detectors.models.outputs import Floats, Indices
from detectors.roles import aims, conduct
from detectors.roles.conduct import Attacks
from detectors.roles.conversation import Conversation, Features
from upstander.core.policy import Kind
from upstander.core.signals import Signal

KINDS = (Kind.BULLYING, Kind.QUARREL, Kind.HATE, Kind.OUTRAGE)
_WHOLE = np.zeros(1, np.intp)


@dataclass(frozen=True)
class Question:
    name: str
    features: Features
    subjects: Indices  # the post, or else the target, that each row is about
    targets: Indices | None = None  # for a question about pairs


@dataclass(frozen=True)
class CascadeScores:
    """The answers, as calibrated chances. Those about people have one for each target."""

    attacks: Attacks
    kinds: dict[Kind, float]
    victim: Floats
    provoked: Floats
    attacking: Floats
    defending: Floats
    leading: Floats  # supposing that they attack


Asking = Generator[Question, Floats, tuple[float, Attacks]]


def screen(talk: Conversation) -> Asking:
    """The chance that there is an incident of some kind. Later posts can only raise it."""
    posts = aims.post_features(talk)
    abusive = talk[Signal.ABUSE].copy()
    abusive[talk.notable] = yield Question("abuse", posts, talk.notable)
    pairs = aims.find_pairs(talk)
    shares = pairs.shares(
        (yield Question("aim", aims.pair_features(talk, pairs, posts), pairs.post, pairs.target))
    )
    attacks = Attacks(talk, pairs, shares, abusive)
    opens = yield Question("incident", conduct.opening_features(attacks), _WHOLE)
    return float(opens[0]), attacks


def examine(guessed: Attacks) -> Generator[Question, Floats, CascadeScores]:
    """With the whole conversation in view: the aims again, the victims, the kinds, and then the roles."""
    talk, pairs = guessed.talk, guessed.pairs
    features = aims.pair_features(talk, pairs, aims.post_features(talk))
    features |= aims.whole_thread_features(talk, pairs, guessed.shares)
    shares = pairs.shares((yield Question("final_aim", features, pairs.post, pairs.target)))
    attacks = Attacks(talk, pairs, shares, guessed.abusive)
    whole, style = conduct.overview(attacks), conduct.style_features(attacks)

    def about(name: str, features: Features, who: Indices) -> Generator[Question, Floats, Floats]:
        rows = {name: values[who] for name, values in features.items()}
        rows |= {f"whole_{name}": np.full(len(who), value) for name, value in whole.items()}
        chances = np.zeros(talk.targets)
        chances[who] = yield Question(name, rows, who)
        return chances

    features, possible = conduct.victim_features(attacks, style), conduct.possible_victims(attacks)
    victim = yield from about("victim", features, possible)
    provoked = yield from about("provoked", features, possible)

    whole |= {"victim": victim.max(), "any_victim": 1 - (1 - victim).prod()}
    features, kinds = conduct.opening_features(attacks), {}
    for kind in KINDS:
        kinds[kind] = float((yield from about(kind, features, _WHOLE))[0])

    # The paper's cascade: attacking or defending, and then which sort of attacker.
    whole["bullying"] = kinds[Kind.BULLYING]
    features, authors = conduct.role_features(attacks, style, victim), np.unique(talk.author)
    attacking = yield from about("attacking", features, authors)
    defending = yield from about("defending", features, authors)
    leading = yield from about("leading", features, authors)
    return CascadeScores(attacks, kinds, victim, provoked, attacking, defending, leading)
