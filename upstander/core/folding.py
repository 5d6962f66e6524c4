"""Folding text so that a search finds it however it was typed. Changing this needs a new search index."""

import unicodedata
import zlib
from functools import cache, lru_cache

import opencc
import regex

_UNSEEN = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cs}\p{Mn}]|[^\P{Cc}\s]")
_GRAMS = [regex.compile(pattern) for pattern in (r"\p{Han}|\p{Extended_Pictographic}", r"\p{Han}{2}")]
_GRAMS.append(regex.compile(r"[^\s\p{Han}]{3}"))


def fold(text: str) -> str:
    """Lower case and simplified, with no accents, invisible marks or runs of space."""
    return " ".join("".join(map(fold_character, text)).split())


@lru_cache(maxsize=50_000)
def fold_character(character: str) -> str:
    """One at a time, so that the fold of a part is always a part of the fold."""
    bare = _UNSEEN.sub("", unicodedata.normalize("NFKD", character).casefold())
    return bare if bare.isascii() else str(simplifier().convert(bare))


def grams(folded: str) -> list[int]:
    """Hashes of each Chinese character and pair, and of each three other letters. A text has its parts'."""
    # Unless told not to, `regex` gives up Python's global lock at every match.
    found = set().union(*(pattern.findall(folded, overlapped=True, concurrent=False) for pattern in _GRAMS))
    return [checksum >> 1 for checksum in map(zlib.crc32, map(str.encode, found))]


@cache
def simplifier() -> opencc.OpenCC:
    return opencc.OpenCC("t2s")
