"""Finding, in a post as it was written, the words that drove its score."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby, islice

import regex

from detectors.text.preparation import prepare
from detectors.text.words import split
from upstander.core.folding import fold, fold_character

_TOKEN = regex.compile(r"[^\s\p{Han},.?;:，。！？、]{1,40}")
_MOST_TOKENS = 200


def marked(text: str, words: Iterable[str], language: str) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether it is one of the words. Those have had their disguises undone."""
    if not (wanted := {fold(word) for word in words} - {""}):
        return [(text, False)]
    inside = [False] * len(text)
    for start, end in (*_spelt(text, wanted), *_disguised(text, wanted, language)):
        inside[start:end] = [True] * (end - start)
    runs = groupby(zip(text, inside, strict=True), key=lambda pair: pair[1])
    return [("".join(character for character, _ in run), is_word) for is_word, run in runs]


def _spelt(text: str, words: set[str]) -> Iterator[tuple[int, int]]:
    """Letter for letter, with whatever spacing or punctuation lies between."""
    folded = [(i, c) for i, character in enumerate(text) for c in fold_character(character)]
    letters = "".join(c for _, c in folded)
    for word in words:
        for match in _spelling(word).finditer(letters):
            yield folded[match.start()][0], folded[match.end() - 1][0] + 1


@lru_cache(maxsize=10_000)
def _spelling(word: str) -> re.Pattern[str]:
    pattern = r"[\W_]{0,3}".join(map(re.escape, word))
    return re.compile(rf"(?<![a-z]){pattern}(?![a-z])" if word.isascii() else pattern)


def _disguised(text: str, words: set[str], language: str) -> Iterator[tuple[int, int]]:
    """Slang, digits for letters and the like, which the model read as one of the words."""
    for token in islice(_TOKEN.finditer(text), _MOST_TOKENS):
        read = _read(token[0], language)
        if read != fold(token[0]) and any(
            word in (split(read, "en") if word.isascii() else read) for word in words
        ):
            yield token.span()


@lru_cache(maxsize=50_000)
def _read(token: str, language: str) -> str:
    return fold(prepare(token, language))
