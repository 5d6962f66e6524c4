"""Roles in a group chat, where a few people each say a lot and nothing links a post to its target."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import expit, softmax

from detectors.models.description import Strict
from detectors.models.outputs import Floats
from detectors.roles.conduct import conduct
from detectors.roles.remarks import Remark
from detectors.roles.replies import Casting
from upstander.incident import Role

_FEWEST_POSTS, _FEWEST_ATTACKS, _POSTS_EACH, _MOST_PEOPLE = 30, 3, 4, 40
_SECOND_VICTIM = 0.7
_NO_SIDE = (0.4, 0.55)  # somebody with no flagged post whose side is this unclear is a bystander


class Question(Strict):
    """A logistic regression over measures of conduct."""

    weights: dict[str, float]
    bias: float

    def log_odds(self, measures: Mapping[str, Floats]) -> Floats:
        return np.asarray(self.bias + sum(weight * measures[name] for name, weight in self.weights.items()))


class ChatModel(Strict):
    victim: Question
    bullying: Question  # asked of those who are not the victim
    leading: Question  # asked of those who bully


def is_chat(remarks: Sequence[Remark]) -> bool:
    people = {remark.person for remark in remarks}
    linked = sum(bool(remark.post.parent_id or remark.post.target_id) for remark in remarks)
    return (
        len(remarks) >= max(_FEWEST_POSTS, _POSTS_EACH * len(people))
        and 3 <= len(people) <= _MOST_PEOPLE
        and linked < len(remarks) / 2
        and sum(bool(remark.post.flagged) for remark in remarks) >= _FEWEST_ATTACKS
    )


def cast_chat(remarks: Sequence[Remark], model: ChatModel) -> Casting:
    people, measures = conduct(remarks)
    flags = Counter(remark.person for remark in remarks if remark.post.flagged)
    odds = model.victim.log_odds(measures)
    victim, likeliest = expit(odds), softmax(odds)
    bullying, leading = expit(model.bullying.log_odds(measures)), expit(model.leading.log_odds(measures))
    victims = (victim >= _SECOND_VICTIM) | (odds == odds.max())
    ringleader = np.argmax(bullying * leading * ~victims * [flags[person] > 0 for person in people])

    casting: Casting = {}
    for i, person in enumerate(people):
        if victims[i]:
            casting[person] = (Role.VICTIM, (victim[i] + likeliest[i]) / 2)
        elif flags[person] and (i == ringleader or (bullying[i] > 0.5 and leading[i] > 0.5)):
            casting[person] = (Role.HARASSER, bullying[i] * leading[i])
        elif not flags[person] and _NO_SIDE[0] < bullying[i] < _NO_SIDE[1]:
            casting[person] = (Role.BYSTANDER, 1 - bullying[i])
        elif bullying[i] > 0.5:
            casting[person] = (Role.ASSISTANT, bullying[i] * (1 - leading[i]))
        else:
            casting[person] = (Role.DEFENDER, 1 - bullying[i])
    return casting
