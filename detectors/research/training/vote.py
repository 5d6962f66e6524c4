"""The samples on which a vote's three classifiers are trained."""

from collections.abc import Sequence
from random import Random

from detectors.research.training.examples import Example
from upstander.core.errors import UpstanderError


def biased_samples(examples: Sequence[Example], bias: float, seed: int) -> list[list[Example]]:
    """A mostly offensive sample and a mostly inoffensive one, each as large as the rarer class allows."""
    harmless, offensive = _classes(examples, seed)
    most = min(len(harmless), len(offensive))
    few = round(most * (1 - bias) / bias)
    return [offensive[:most] + harmless[len(harmless) - few :], harmless[:most] + offensive[:few]]


def balanced_sample(disputed: Sequence[Example], seed: int) -> list[Example]:
    harmless, offensive = _classes(disputed, seed)
    if not (size := min(len(harmless), len(offensive))):
        raise UpstanderError(
            "The first two voters do not disagree on posts of both classes, so the third has nothing to "
            "learn from. Give more data, or raise vote_bias."
        )
    return harmless[:size] + offensive[:size]


def _classes(examples: Sequence[Example], seed: int) -> list[list[Example]]:
    shuffled = Random(seed).sample(examples, len(examples))
    return [[example for example in shuffled if example.label == label] for label in (0, 1)]
