"""Restoring Chinese words that were written in homophones, pinyin, initials or split characters.

A stretch that sounds like a word becomes that word only if the sentence then reads as likelier Chinese. So
你这个沙壁 is restored to 你这个傻逼, and 没脸见人 is left alone, though 见人 sounds like 贱人.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import compress, count, pairwise, product

import wordfreq
from pypinyin import lazy_pinyin

from detectors.text.disguise import STAND_INS
from detectors.text.patterns import pattern
from detectors.text.vocabulary import HIDDEN

Guess = tuple[int, str, float]
_LONGEST = 4  # characters in a word
# Costs are negative logarithms of chances, to base 10.
_UNKNOWN, _LATIN, _MOST_FOR_HIDDEN = 7.0, 6.0, 4.5
_SAME_SOUND, _NEAR_SOUND, _SPELT, _INITIAL, _JOINED = 1.7, 2.2, 0.5, 1.5, 4.0
_CONFUSED = str.maketrans("lrfptkq", "nnhbdgj")
_PIECE = pattern(r"(?:[zcs]h|[b-df-hj-np-tw-z])?[aeiouv]{1,3}+(?:ng(?![aeou])|n(?![aeiouv]))?|.")
_RUN = pattern(r"[\p{Han}a-z]{2,}+")
_WHOLE = {parts: character for character, forms in STAND_INS["split"].items() for parts in forms}
_SPLIT = re.compile("|".join(sorted(_WHOLE, key=len, reverse=True)))


def restore_homophones(text: str) -> str:
    """`text` is in lower case and simplified characters."""
    return _RUN.sub(lambda run: _restored(run[0]), text)


def _restored(run: str) -> str:
    joined, joins = _SPLIT.subn(lambda parts: _WHOLE[parts[0]], run)
    pieces = _PIECE.findall(run)
    guesses = [*_guesses(pieces)]
    if not joins:
        return _likeliest(pieces, guesses, 0.0)[1] if guesses else run
    whole = _PIECE.findall(joined)
    return min(_likeliest(pieces, guesses, 0.0), _likeliest(whole, _guesses(whole), joins * _JOINED))[1]


def _likeliest(pieces: list[str], found: Iterable[Guess], spent: float) -> tuple[float, str]:
    """The cheapest reading's cost, on top of what is `spent`, and its text."""
    guesses = defaultdict(list)
    for start, word, cost in found:
        guesses[start + len(word)].append((start, word, cost))

    # The cheapest way to read each beginning of the run, and the word that ends it.
    costs, best = _costs(), [(spent, 0, "")]
    for end in range(1, len(pieces) + 1):
        last = pieces[end - 1]
        ways = [(end - 1, last, _LATIN if last.isascii() else costs.get(last, _UNKNOWN)), *guesses[end]]
        for start in range(max(0, end - _LONGEST), end - 1):
            if (word := "".join(pieces[start:end])) in costs:
                ways.append((start, word, costs[word]))
        best.append(min((best[start][0] + cost, start, word) for start, word, cost in ways))
    words, end = [], len(pieces)
    while end:
        _, end, word = best[end]
        words.append(word)
    return best[-1][0], "".join(reversed(words))


def _guesses(pieces: list[str]) -> Iterator[Guess]:
    """Each place where a hidden word may begin, with the word and the cost of reading it there."""
    sounds, words = [*map(_blurred, pieces)], _by_sound()
    for start in compress(count(), map(words.__contains__, pairwise(sounds))):
        for end in range(start + 2, min(start + _LONGEST, len(pieces)) + 1):
            if (found := words.get(tuple(sounds[start:end]))) is None:
                break
            written = pieces[start:end]
            for word in found:
                if (change := sum(map(_change, written, word))) and _has_a_clue(written, word):
                    yield start, word, _costs()[word] + change


def _change(written: str, meant: str) -> float:
    if written == meant:
        return 0.0
    if _is_initial(written):
        return _INITIAL if written == _sound(meant)[0] else math.inf
    if written.isascii():
        return _SPELT if written == _sound(meant) else math.inf
    return _SAME_SOUND if _sound(written) == _sound(meant) else _NEAR_SOUND


def _has_a_clue(written: list[str], word: str) -> bool:
    """Initials could begin any word, so beside them some character must be the word's own."""
    return not any(map(_is_initial, written)) or any(map(str.__eq__, written, word))


def _is_initial(piece: str) -> bool:
    return len(piece) == 1 and piece.isascii() and piece not in "aeo"


@lru_cache(maxsize=20_000)
def _sound(piece: str) -> str:
    return str(lazy_pinyin(piece)[0])


@lru_cache(maxsize=20_000)
def _blurred(piece: str) -> str:
    """Its sound, without the differences that accents lose."""
    sound = re.sub(r"(?<=[zcs])h|(?<=n)g", "", _sound(piece))
    return sound[0].translate(_CONFUSED) + sound[1:]


@cache
def _by_sound() -> dict[tuple[str, ...], list[str]]:
    """The hidden words, by each way in which they may sound. The beginning of one has an empty list."""
    words: dict[tuple[str, ...], list[str]] = {}
    for word in HIDDEN:
        for sounds in product(*({_blurred(character), _blurred(character)[0]} for character in word)):
            for end in range(2, len(word)):
                words.setdefault(sounds[:end], [])
            words.setdefault(sounds, []).append(word)
    return words


@cache
def _costs() -> dict[str, float]:
    frequencies = wordfreq.get_frequency_dict("zh", "small")
    costs = {word: -math.log10(share) for word, share in frequencies.items() if not word.isascii()}
    return costs | {word: min(costs.get(word, _UNKNOWN), _MOST_FOR_HIDDEN) for word in HIDDEN}
