"""Which examples each step of training sees."""

from collections.abc import Sequence
from random import Random

import numpy as np

from detectors.models.batching import by_length
from detectors.research.training.examples import Example
from detectors.research.training.recipe import Recipe

Step = list[list[int]]  # indices of examples, in pieces of similar length whose gradients add up
_PIECES = 2  # so that no step sees only short or only long posts


def plan_steps(examples: Sequence[Example], lengths: Sequence[int], recipe: Recipe) -> list[Step]:
    random, everyone = Random(recipe.seed), range(len(examples))

    def pieces(drawn: list[int]) -> Step:
        batches = by_length([lengths[i] for i in drawn], recipe.batch_tokens // _PIECES)
        return [[drawn[i] for i in batch] for batch in batches]

    steps = []
    for _ in range(recipe.epochs):
        if recipe.balance == "sampling":
            drawn = random.choices(everyone, balancing_weights(examples), k=len(examples))
        else:
            drawn = random.sample(everyone, len(examples))
        if size := recipe.batch_posts:
            steps += [pieces(drawn[i : i + size]) for i in range(0, len(drawn), size)]
        else:
            random.shuffle(batches := pieces(drawn))
            steps += [batches[i : i + _PIECES] for i in range(0, len(batches), _PIECES)]
    return steps


def balancing_weights(examples: Sequence[Example]) -> list[float]:
    """For each example, the weight at which the two classes count the same. Their mean is 1."""
    labels = [example.label for example in examples]
    return list((len(labels) / 2 / np.bincount(labels)[labels]).tolist())
