"""The role cascade: a series of questions about a conversation, each asked in the light of earlier answers.

It only asks. In serving a fitted model answers each question, and in training that model is fitted first,
so both see the same features.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from detectors.models.outputs import Floats, Indices
from detectors.roles import aims, conduct
from detectors.roles.conduct import Attacks
from detectors.roles.conversation import Conversation
from detectors.roles.severe import floors
from detectors.roles.table import Table
from upstander.core.policy import Kind
from upstander.core.signals import Signal

KINDS = (Kind.BULLYING, Kind.QUARREL, Kind.HATE, Kind.OUTRAGE)
_CONCEIVABLE = 0.03  # most of a crowd are less likely than this to be attackers
_WHOLE = np.zeros(1, np.intp)


@dataclass(frozen=True)
class Question:
    name: str
    table: Table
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

    @property
    def any_victim(self) -> float:
        return _any(self.victim)


Asking = Generator[Question, Floats, tuple[float, Attacks]]


def screen(talk: Conversation) -> Asking:
    """The chance that there is an incident of some kind. Later posts can only raise it."""
    posts = aims.post_features(talk)
    abusive = talk[Signal.ABUSE].copy()
    abusive[talk.notable] = yield Question("abuse", posts, talk.notable)
    pairs = aims.find_pairs(talk)
    table = aims.pair_features(talk, pairs, posts)
    shares = pairs.shares((yield Question("aim", table, pairs.post, pairs.target)))
    attacks = Attacks(talk, pairs, table, shares, abusive)
    opens = yield Question("incident", conduct.opening_features(attacks), _WHOLE)
    least = floors(attacks)
    return max(float(opens[0]), least.bullying, least.hate), attacks


def examine(guessed: Attacks) -> Generator[Question, Floats, CascadeScores]:
    """With the whole conversation in view: the aims again, the victims, the kinds, and then the roles."""
    talk, pairs = guessed.talk, guessed.pairs
    table = guessed.table.beside(aims.whole_thread_features(talk, pairs, guessed.shares))
    shares = pairs.shares((yield Question("final_aim", table, pairs.post, pairs.target)))
    attacks = replace(guessed, shares=shares)
    whole = {f"whole_{name}": value for name, value in conduct.overview(attacks).items()}
    style = conduct.style_features(attacks)

    def about(names: Sequence[str], table: Table, who: Indices) -> Generator[Question, Floats, Floats]:
        """A row of chances for each question."""
        table, chances = table.take(who).with_constants(whole), np.zeros((len(names), talk.targets))
        for name, row in zip(names, chances, strict=True):
            row[who] = yield Question(name, table, who)
        return chances

    table, possible = Table.of(conduct.victim_features(attacks, style)), conduct.possible_victims(attacks)
    victim, provoked = yield from about(("victim", "provoked"), table, possible)
    least = floors(attacks)
    victim = np.maximum(victim, least.victim)

    whole |= {"whole_victim": victim.max(), "whole_any_victim": _any(victim)}
    of_kinds = yield from about(KINDS, conduct.opening_features(attacks), _WHOLE)
    kinds = dict(zip(KINDS, of_kinds[:, 0].tolist(), strict=True))
    kinds[Kind.BULLYING] = max(kinds[Kind.BULLYING], least.bullying)
    kinds[Kind.HATE] = max(kinds[Kind.HATE], least.hate)

    # The paper's cascade: attacking or defending, and then which sort of attacker.
    whole["whole_bullying"] = kinds[Kind.BULLYING]
    table, authors = Table.of(conduct.role_features(attacks, style, victim)), np.unique(talk.author)
    attacking, defending = yield from about(("attacking", "defending"), table, authors)
    [leading] = yield from about(("leading",), table, np.flatnonzero(attacking >= _CONCEIVABLE))
    return CascadeScores(attacks, kinds, victim, provoked, attacking, defending, leading)


def _any(chances: Floats) -> float:
    return float(1 - (1 - chances).prod())
