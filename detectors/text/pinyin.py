"""Telling Chinese in Latin letters from English."""

from functools import cache, lru_cache

from pypinyin.contrib.tone_convert import to_normal
from pypinyin.pinyin_dict import pinyin_dict

from detectors.text.patterns import pattern
from detectors.text.slang import SLANG
from detectors.text.spelling import zipf

_DISTINCTIVE = pattern(r"zh|x[iu]|q[ieu]|[^aeiou]u[aio]|ao|^(ni|wo|sha|shi)")
_LONGEST_SYLLABLE, _LONGEST_RUN = 6, 60


def is_pinyin(words: list[str]) -> bool:
    """Whether these are Chinese syllables or initials rather than English that happens to look like them."""
    if not words or not all(map(could_be_pinyin, words)):
        return False
    if all(word in SLANG["zh"] and zipf(word) < 4 for word in words):
        return True
    distinctive = any(_DISTINCTIVE.search(word) for word in words)
    english = [zipf(word) for word in words]
    rare = sum(english) < 4.2 * len(words) or (len(words) > 2 and max(english) < 5)
    return distinctive and len("".join(words)) >= 5 and rare


def could_be_pinyin(word: str) -> bool:
    """Whether a lower-case word is a Chinese abbreviation, or divides into Chinese syllables."""
    return word in SLANG["zh"] or (len(word) <= _LONGEST_RUN and _divides(word))


@lru_cache(maxsize=50_000)
def _divides(word: str) -> bool:
    syllables, ends = _syllables(), {0}
    for start in range(len(word)):
        if start in ends:
            last = min(start + _LONGEST_SYLLABLE, len(word))
            ends.update(end for end in range(start + 1, last + 1) if word[start:end] in syllables)
    return len(word) in ends


@cache
def _syllables() -> frozenset[str]:
    toned = {reading for readings in pinyin_dict.values() for reading in readings.split(",")}
    return frozenset(syllable for syllable in map(to_normal, toned) if set(syllable) & set("aeiouv"))
