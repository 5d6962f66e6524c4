"""The baselines' words, and their word2vec vectors."""

import zlib
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import torch
from gensim.models import KeyedVectors, Word2Vec
from tokenizers import Tokenizer
from torch import Tensor

from detectors.models.description import Words
from detectors.models.words import SPECIAL, word_tokenizer, words_of
from detectors.research.training.recipe import Recipe
from upstander.core.errors import UpstanderError

_EPOCHS = 10


def word_vectors(recipe: Recipe, texts: Sequence[str], sizes: Words) -> tuple[Tokenizer, Tensor]:
    """A word seen once and absent from the vectors is unknown, so that the unknown token is trained too."""
    sentences = tuple(tuple(words_of(text, recipe.language)) for text in texts)
    known = _read(recipe.vectors, sizes) if recipe.vectors else _trained(sentences, sizes, recipe.seed)
    counts = Counter(word for sentence in sentences for word in sentence)
    words = [word for word, count in counts.most_common() if count > 1 or word in known][: sizes.vocabulary]
    vectors = torch.randn(len(SPECIAL) + len(words), sizes.width) * float(known.vectors.std())
    for index, word in enumerate(words, len(SPECIAL)):
        if word in known:
            vectors[index] = torch.tensor(known[word])
    return word_tokenizer(words), vectors


def _read(path: Path, sizes: Words) -> KeyedVectors:
    try:
        known = KeyedVectors.load_word2vec_format(str(path.absolute()), binary=".bin" in path.suffixes)
    except (OSError, ValueError, EOFError) as error:
        raise UpstanderError(
            f"{path} cannot be read as word2vec vectors (UTF-8 text, or binary if named .bin): {error}"
        ) from error
    if known.vector_size != sizes.width:
        raise UpstanderError(
            f"{path} has vectors of {known.vector_size} numbers, and the recipe wants {sizes.width}; "
            f"pass --set architecture.words.width={known.vector_size}"
        )
    return known


@lru_cache(maxsize=1)  # the rows of a table share them
def _trained(sentences: tuple[tuple[str, ...], ...], sizes: Words, seed: int) -> KeyedVectors:
    # One thread and a fixed hash, so that a seed gives the same vectors again.
    return Word2Vec(
        sentences,
        vector_size=sizes.width,
        sg=1,
        min_count=2,
        epochs=_EPOCHS,
        seed=seed,
        workers=1,
        hashfxn=lambda word: zlib.crc32(word.encode()),
    ).wv
