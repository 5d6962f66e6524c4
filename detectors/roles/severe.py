"""The policy's rule that one severe post is enough, as a floor under the trees' answers.

Corpora hold few threads with nothing else in them, so trees alone would pass such a post.
"""

from dataclasses import dataclass

import numpy as np

from detectors.models.outputs import Floats
from detectors.roles.conduct import SORTS, Attacks
from detectors.roles.conversation import total
from upstander.core.policy import SEVERE, Aim, Harm
from upstander.core.signals import Signal

_LIKELY, _SURE = 0.5, 0.7


@dataclass(frozen=True)
class Floors:
    victim: Floats  # for each target
    bullying: float
    hate: float


def floors(attacks: Attacks) -> Floors:
    """Whoever answers an attack, however fiercely, makes no victim here: that is for the trees to weigh."""
    talk, post, links = attacks.talk, attacks.pairs.post, attacks.pairs.links
    in_context = np.minimum(talk[Signal.SEVERE], attacks.abusive)
    severe = (in_context * [each.hostility == SEVERE for each in talk.posts])[post]
    if not severe.any():
        return Floors(np.zeros(talk.targets), 0.0, 0.0)
    sort = talk.sort_of(attacks.pairs.target)
    unprovoked = (links["they_gave"] < _LIKELY) & (links["they_own_took"] < _LIKELY)
    personal = attacks.shares * ((sort <= SORTS.index(Aim.PRIVATE)) & unprovoked)
    bullying = severe * ((severe >= _SURE) & (total(post, personal, len(talk.posts))[post] >= _LIKELY))
    identity = np.array([Harm.IDENTITY in each.harms for each in talk.posts])[post]
    hateful = identity & (sort == SORTS.index(Aim.GROUP)) & (np.minimum(severe, attacks.shares) >= _LIKELY)
    return Floors(
        attacks.worst(bullying * personal)[0], float(bullying.max()), float((severe * hateful).max())
    )
