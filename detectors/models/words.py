"""Tokenizers whose tokens are whole words, for the baselines."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, pairwise

from tokenizers import NormalizedString, PreTokenizedString, Tokenizer, models, pre_tokenizers, processors

from detectors.text.words import split

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]


def words_of(text: str, language: str) -> list[str]:
    return [piece for piece in split(text, language) if not piece.isspace()]


def word_tokenizer(words: Iterable[str]) -> Tokenizer:
    tokenizer = Tokenizer(models.WordLevel({w: i for i, w in enumerate([*SPECIAL, *words])}, "[UNK]"))
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return tokenizer


def cut_into_words(stored: Tokenizer, language: str) -> Tokenizer:
    """A copy that finds words as `words_of` does. That step is Python, so its file cannot hold it."""
    tokenizer = Tokenizer.from_str(stored.to_str())
    tokenizer.pre_tokenizer = pre_tokenizers.PreTokenizer.custom(_Cutter(language))
    return tokenizer


@dataclass(frozen=True)
class _Cutter:
    language: str

    def pre_tokenize(self, text: PreTokenizedString) -> None:
        text.split(self._cut)

    def _cut(self, _: int, text: NormalizedString) -> list[NormalizedString]:
        pieces = split(str(text), self.language)
        spans = pairwise(accumulate(map(len, pieces), initial=0))
        words = (text[start:end] for piece, (start, end) in zip(pieces, spans, strict=True) if piece.strip())
        return [word for word in words if word is not None]
