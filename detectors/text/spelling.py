"""Restoring English words that were spaced out, stretched, masked, jumbled or written with digits.

Every repair is chosen by how common the result is in English, so no word is special.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import groupby, islice, product

import regex
import wordfreq

from detectors.text.patterns import pattern
from detectors.text.slang import SLANG

LONGEST_WORD = 24
KNOWN = 2.5  # on the Zipf scale: about three in ten million words
_FAMILIAR, _EVERYDAY, _FAR_COMMONER = 3.3, 4.8, 1.5
_MOST_READINGS = 64
_STAND_INS = {"0": "o", "1": "il", "3": "e", "4": "a", "5": "s", "7": "t", "8": "b", "9": "g"}
_STAND_INS |= {"@": "a", "$": "s", "!": "i", "|": "li", "+": "t"}
_SPACED_OUT = pattern(
    r"(?<![a-z0-9'])[a-z0-9@$](?P<gap>[ .,_*/~·|+-]| [.*/-] |\. )"
    r"(?:[a-z0-9@$](?P=gap))+[a-z0-9@$](?![a-z0-9'])"
)
_WORD = pattern(r"[a-z0-9@$](?:[a-z0-9@$'!|+*#._~·/-]*[a-z0-9$])?\**")
_SWAPPABLE = re.compile(rf"(?<![a-z0-9'*])[a-z]{{4,{LONGEST_WORD}}}(?![a-z0-9'*])")
_BREAKS = pattern(r"([._~·/*#|+-]+|!{2,})")


@cache
def _frequencies() -> dict[str, float]:
    return wordfreq.get_frequency_dict("en", "large")


def zipf(word: str) -> float:
    """How common an English word is: 0 unknown, 3 once in a million words, 7 the commonest."""
    frequency = _frequencies().get(word)
    return math.log10(frequency) + 9 if frequency else 0.0


def common_words() -> list[str]:
    """The 30,000 commonest English words, less those that hold anything but letters."""
    return [word for word in islice(_frequencies(), 30_000) if word.isalpha()]


def restore(text: str) -> str:
    """Lower-case text with its disguised words spelled plainly."""
    text = _SPACED_OUT.sub(_close_up, text)
    return _WORD.sub(lambda word: _restore_word(word[0]), text)


def unswap(text: str) -> str:
    """English with swapped letters put back, as in "idoit". It would turn foreign words into English too."""
    if all(_unswap_word(word) == word for word in _SWAPPABLE.findall(text)):
        return text
    return _SWAPPABLE.sub(lambda word: _unswap_word(word[0]), text)


@lru_cache(maxsize=100_000)
def _unswap_word(word: str) -> str:
    if max(zipf(word), zipf(word.removesuffix("s"))) >= KNOWN or word in SLANG["en"]:
        return word
    meant = max((word[:i] + word[i + 1] + word[i] + word[i + 2 :] for i in range(1, len(word) - 1)), key=zipf)
    return meant if zipf(meant) >= max(_FAMILIAR, zipf(word) + _FAR_COMMONER) else word


def _close_up(run: regex.Match[str]) -> str:
    letters = run[0].replace(run["gap"], "")
    if sum(c.isalpha() for c in letters) * 2 <= len(letters):
        return run[0]
    whole = _restore_word(letters)
    if whole in SLANG["en"] or whole in SLANG["zh"] or zipf(whole) >= KNOWN + 0.5:
        return whole
    return " ".join(_segment(letters))


def _segment(letters: str) -> list[str]:
    """The likeliest words in a run of letters."""
    best = [(0.0, 0)]
    for end in range(1, len(letters) + 1):
        starts = range(max(0, end - 14), end)
        best.append(max((best[s][0] + (zipf(letters[s:end]) or -3 * (end - s)) - 9, s) for s in starts))
    words, end = [], len(letters)
    while end:
        words.append(letters[best[end][1] : end])
        end = best[end][1]
    return words[::-1]


@lru_cache(maxsize=100_000)
def _restore_word(word: str) -> str:
    word = pattern(r"(\D)\1{3,}").sub(r"\1\1\1", word)
    if word in SLANG["en"] or word in SLANG["zh"] or not pattern(r"[a-z]|[@$]{2}").search(word):
        return word
    if word.isalpha() and zipf(word) >= KNOWN and not pattern(r"(.)\1\1").search(word):
        return word
    if pattern(r"\d+(st|nd|rd|th|am|pm|[skmx])").fullmatch(word):
        return word
    pieces = _BREAKS.split(word)
    if len(word) <= 2 * LONGEST_WORD:
        reading = max(_readings(word), key=_preference)
        # "well-known" stays two words, while "id.iot" becomes one.
        rarest_piece = min(_familiarity(piece) if len(piece) > 2 else 0 for piece in pieces[::2])
        if _familiarity(reading) >= KNOWN and (len(pieces) == 1 or _familiarity(reading) > rarest_piece - 1):
            return reading
    if len(pieces) == 1:
        return word
    return "".join(piece if i % 2 else _restore_word(piece) for i, piece in enumerate(pieces))


def _preference(reading: str) -> tuple[int, float]:
    """Of everyday words the longer comes first: "offff" is not "of", though that is commoner."""
    familiarity = _familiarity(reading)
    return len(reading) if familiarity >= _EVERYDAY and reading.isalpha() else 0, familiarity


def _familiarity(word: str) -> float:
    if pattern(r"(.)\1\1|\d").search(word):
        return 0.0
    return max(zipf(word), 4.0 if word in SLANG["en"] else 0.0)


def _readings(word: str) -> Iterator[str]:
    yield word
    if masked := _unmask(word):
        yield masked
    choices: list[list[str]] = []
    for letter, run in groupby(_BREAKS.sub("", word)):
        count = len(list(run))
        lengths = (1, 2) if count > 2 or (count == 2 and word.isalpha()) else (count,)
        choices.append([meant * n for meant in _STAND_INS.get(letter, letter) for n in lengths])
    yield from map("".join, islice(product(*choices), _MOST_READINGS))


def _unmask(word: str) -> str | None:
    """The word behind asterisks, where the letters left in view mostly settle it."""
    if not pattern(r"[a-z]+[*#]+[a-z*#]*[a-z]").fullmatch(word):
        return None
    masked = re.compile(re.sub(r"[*#]", ".", word))
    return next(filter(masked.fullmatch, _informal_first()[word[0], word[-1], len(word)]), None)


@cache
def _informal_first() -> dict[tuple[str, str, int], list[str]]:
    """Common words by first letter, last letter and length.

    People mask the words that they also stretch and misspell, so a word with many such spellings in the
    frequency list comes before a merely commoner one: "sh*t" is not "shot".
    """
    spellings: dict[str, int] = defaultdict(int)
    for word in _frequencies():
        if pattern(r"([a-z])\1\1").search(word):
            spellings[pattern(r"(.)\1\1+").sub(r"\1", word)] += 1
    index: dict[tuple[str, str, int], list[str]] = defaultdict(list)
    for word in sorted(common_words(), key=lambda word: -zipf(word) - spellings[word]):
        index[word[0], word[-1], len(word)].append(word)
    return index
