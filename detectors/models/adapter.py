"""What a team has taught: a small linear model that moves the post models' chance of abuse."""

import hashlib
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
from pydantic import BaseModel, field_validator
from scipy.special import logit

from detectors.models.outputs import Floats
from detectors.text.patterns import pattern
from upstander.core.signals import CERTAIN, Signal, Signals

_WORD, _HAN_RUN = pattern(r"[^\W\p{Han}]+|\p{Extended_Pictographic}"), pattern(r"\p{Han}+")
_RUN_LENGTHS = (1, 2, 3, 4)
_SCALE = 4.0  # of log-odds, so that a signal weighs about as much as a word
_TELLING, _MOST_WORDS = 1.0, 3  # log-odds; as many as a verdict shows
_FAINT = 0.3  # log-odds
Span = tuple[int, int]


class Weights(BaseModel, frozen=True, extra="forbid"):
    """Words are kept only as checksums."""

    signals: tuple[float, ...] = (0.0,) * (len(Signal) + 1)  # and last, a constant
    grams: dict[int, float] = {}
    texts: dict[int, float] = {}  # whole texts that the rest would still get wrong, or might excuse

    @field_validator("signals")
    @classmethod
    def _without_negative_zero(cls, signals: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(weight + 0.0 for weight in signals)

    @field_validator("grams", "texts")
    @classmethod
    def _in_order(cls, weights: dict[int, float]) -> dict[int, float]:
        return {key: weights[key] + 0.0 for key in sorted(weights)}

    def shifts(self, texts: Sequence[str], signals: Sequence[Signals]) -> Floats:
        """What to add to each prepared text's log-odds of abuse."""
        by_words = [
            sum(self.grams.get(gram, 0.0) for gram in grams_of(text)) + self.texts.get(digest_of(text), 0.0)
            for text in texts
        ]
        return np.asarray(signal_features(signals) @ self.signals + by_words)

    def telling(self, text: str) -> tuple[str, ...]:
        """The taught words that most raise a prepared text's score, without any that another holds."""
        raised = {gram: self.grams.get(key, 0.0) for key, gram in grams_of(text).items()}
        strong = sorted((gram for gram in raised if raised[gram] >= _TELLING), key=lambda g: -raised[g])
        return tuple(g for g in strong if not any(g != other and g in other for other in strong))[
            :_MOST_WORDS
        ]

    def taught(self, text: str) -> list[Span]:
        """Where a prepared text has taught words, in order. If none is telling, the strongest is given."""
        raised: dict[Span, float] = defaultdict(float)
        for gram, pieces in _placed_grams(text):
            if weight := self.grams.get(zlib.crc32(gram.encode())):
                for piece in pieces:
                    raised[piece] += weight
        least = max(_FAINT, min(_TELLING, max(raised.values(), default=0.0)))
        spans: list[Span] = []
        for start, end in sorted(piece for piece, weight in raised.items() if weight >= least):
            if spans and not text[spans[-1][1] : start].strip():
                start = spans.pop()[0]
            spans.append((start, end))
        return spans

    def plus(self, other: "Weights") -> "Weights":
        def added(ours: dict[int, float], theirs: dict[int, float]) -> dict[int, float]:
            return {key: ours.get(key, 0.0) + theirs.get(key, 0.0) for key in ours | theirs}

        signals = tuple(np.add(self.signals, other.signals).tolist())
        return Weights(
            signals=signals, grams=added(self.grams, other.grams), texts=added(self.texts, other.texts)
        )


class Adapter(BaseModel, frozen=True, extra="forbid"):
    format: Literal[2] = 2
    languages: dict[str, Weights] = {}

    @field_validator("languages")
    @classmethod
    def _in_order(cls, languages: dict[str, Weights]) -> dict[str, Weights]:
        return dict(sorted(languages.items()))

    @cached_property
    def version(self) -> str:
        """A digest of the weights. Validation undoes what JSONB does to the order of keys and to -0.0."""
        return f"learnt-{hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:8]}"


def grams_of(text: str) -> dict[int, str]:
    """Words and their pairs, and runs of up to four Chinese characters, by checksum."""
    words = [*map(_singular, _WORD.findall(text))]
    runs = (
        run[i : i + n]
        for run in _HAN_RUN.findall(text)
        for n in _RUN_LENGTHS
        for i in range(len(run) - n + 1)
    )
    return {zlib.crc32(gram.encode()): gram for gram in (*words, *map(" ".join, pairwise(words)), *runs)}


def _placed_grams(text: str) -> Iterator[tuple[str, list[Span]]]:
    """The same grams as `grams_of`, more slowly, each with the places of its words or characters."""
    words = [(_singular(word[0]), word.span()) for word in _WORD.finditer(text)]
    yield from ((word, [span]) for word, span in words)
    yield from ((f"{one} {other}", [first, second]) for (one, first), (other, second) in pairwise(words))
    for run in _HAN_RUN.finditer(text):
        for n in _RUN_LENGTHS:
            for i in range(run.start(), run.end() - n + 1):
                yield text[i : i + n], [(place, place + 1) for place in range(i, i + n)]


def _singular(word: str) -> str:
    return word.removesuffix("s") if len(word) > 4 else word


def digest_of(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=6).digest())


def log_odds(signals: Sequence[Signals]) -> Floats:
    return np.asarray(
        logit(np.array(signals, float).reshape(-1, len(Signal)).clip(0.5, CERTAIN - 0.5) / CERTAIN)
    )


def signal_features(signals: Sequence[Signals]) -> Floats:
    return np.column_stack([log_odds(signals) / _SCALE, np.ones(len(signals))])
