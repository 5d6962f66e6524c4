"""How each person behaves in a group chat, measured against the others in it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from detectors.models.outputs import Floats
from detectors.roles.cascade import CASCADE_ROLES
from detectors.roles.remarks import Remark
from detectors.text.patterns import pattern

_PRIOR_POSTS = 5  # a person's averages start from the chat's, as if they had this many typical posts
_HABITS = {
    "says_i": pattern(r"我(?!们)|\b(i|me|my|myself)\b"),
    "says_we": pattern(r"我们|咱|\b(we|us|our)\b"),
    "says_he_or_she": pattern(r"[他她](?![们妈])|\b(he|she|him|her|his)\b"),
    "says_you_all": pattern(r"[你他她]们|\b(guys|they|them|all|yourselves|everyone)\b"),
    "asks": pattern(r"\?"),
    "denies": pattern(r"[不没]|\b(not|no|nothing)\b|n't"),
    "laughs": pattern(r"哈哈|ha ?ha|ahah|\b(lol|lmao)|[😂🤣]"),
}


def conduct(remarks: Sequence[Remark]) -> tuple[list[str], dict[str, Floats]]:
    """The people in order of first appearance, and each measure with a value for each of them."""
    people = list(dict.fromkeys(remark.person for remark in remarks))
    wrote = np.array([[remark.person == person for remark in remarks] for person in people], dtype=float)
    named = np.array([[person in remark.named for remark in remarks] for person in people], dtype=float)
    scores = np.array([remark.post.score or 0.0 for remark in remarks])

    def leaning(values: ArrayLike) -> Floats:
        each = np.asarray(values, dtype=float)
        return np.asarray(wrote @ (each - each.mean()) / (wrote.sum(1) + _PRIOR_POSTS))

    def share(amounts: Floats, prior: float) -> Floats:
        return np.asarray(np.log((amounts + prior) / (amounts.mean() + prior)))

    first_attacks = scores * np.exp(-np.cumsum(scores) / 3)
    return people, {
        "posts": share(wrote.sum(1), 0.0),
        "attacks": share(wrote @ scores, 0.5),
        "spoke_early": wrote @ np.exp(-np.arange(len(remarks)) / 8),
        "attacked_early": wrote @ first_attacks / first_attacks.sum(),
        "named": share(named.sum(1), 1.0),
        "named_in_attacks": share(named @ scores, 0.5),
        "attacks_by_name": leaning(named.any(0) * scores),
        "score": leaning(scores),
        "support": leaning([remark.tone.support**0.5 for remark in remarks]),
        "plea": leaning([remark.tone.plea**0.5 for remark in remarks]),
        **{role.value: leaning([remark.tone.of(role) for remark in remarks]) for role in CASCADE_ROLES},
        **{name: leaning([bool(habit.search(r.text)) for r in remarks]) for name, habit in _HABITS.items()},
    }
