"""Roles in a group chat, where a few people each say a lot and nothing links a post to its target."""

from collections.abc import Sequence

import numpy as np
import regex
from scipy.special import softmax

from detectors.models.description import Strict
from detectors.models.model import Floats
from detectors.roles.remarks import Remark
from detectors.roles.replies import Casting
from upstander.incident import Role

ROLES = tuple(Role)
_FEWEST_POSTS, _POSTS_EACH, _MOST_PEOPLE = 30, 4, 40
_PRIOR_POSTS = 3  # a person's averages start from the chat's, as if they had this many typical posts
_PRONOUNS = [
    regex.compile(r"我(?!们)|\b(i|me|my|myself)\b"),
    regex.compile(r"你|\b(you|your|u)\b"),
    regex.compile(r"[他她](?![们妈])|\b(he|she|him|her|his)\b"),
    regex.compile(r"我们|咱|\b(we|us|our)\b"),
    regex.compile(r"[你他她]们|\b(guys|they|them|all|yourselves|everyone)\b"),
]


class ChatModel(Strict):
    """Multinomial logistic regression over `describe`'s features: a row for each of ROLES."""

    weights: list[list[float]]
    biases: list[float]


def is_chat(remarks: Sequence[Remark]) -> bool:
    people = {remark.person for remark in remarks}
    linked = sum(bool(remark.post.parent_id or remark.post.target_id) for remark in remarks)
    return (
        len(remarks) >= max(_FEWEST_POSTS, _POSTS_EACH * len(people))
        and 3 <= len(people) <= _MOST_PEOPLE
        and linked < len(remarks) / 2
    )


def cast_chat(remarks: Sequence[Remark], model: ChatModel) -> Casting:
    people, features = describe(remarks)
    odds = softmax(features @ np.array(model.weights).T + model.biases, axis=1)
    return {person: (ROLES[row.argmax()], float(row.max())) for person, row in zip(people, odds, strict=True)}


def describe(remarks: Sequence[Remark]) -> tuple[list[str], Floats]:
    people = list(dict.fromkeys(remark.person for remark in remarks))
    return people, np.array([[float(i == 0)] for i in range(len(people))])
