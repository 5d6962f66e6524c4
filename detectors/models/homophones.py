"""Restoring Chinese that was written in homophones, pinyin, initials or split characters.

It is a noisy channel over a bigram model of characters: a stretch changes only if it then reads as far
likelier Chinese. So 你这个纱璧 becomes 你这个傻逼, and 没脸见人 stays, though 见人 sounds like 贱人.
Costs are negative logarithms of chances, in twentieths of a power of ten.
"""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
import regex
from numpy.typing import NDArray

from detectors.models.outputs import Indices
from detectors.text.disguise import STAND_INS
from detectors.text.patterns import pattern
from detectors.text.pinyin import could_be_pinyin
from detectors.text.spelling import zipf
from upstander.core.errors import UpstanderError

TABLES_FILE = "tables.npz"
FIRST_SYLLABLE = 0xE000  # code points for private use stand for pinyin and initials
_ODD = 8  # how much more a character costs after the one before it than it does anywhere
_JOINED, _SURE = 60, 35  # what a split character must save; and a saving that leaves no doubt
_COMMON, _COMMON_PAIR, _COMMON_SYLLABLES = 3, 4, 5  # on the Zipf scale, in English
_IN_A_ROW = 24  # off a change that follows another, since people disguise whole words
_VOWELS = frozenset("aeiou")
_STRETCHES_AT_ONCE = 1024
_LETTERS = pattern(r"[a-z]++")
_SYLLABLE = pattern(r"(?:[zcs]h|[b-df-hj-np-tw-z])?[aeiouv]{1,3}+(?:ng(?![aeou])|n(?![aeiouv]))?|.")
_WHOLE = {parts: character for character, forms in STAND_INS["split"].items() for parts in forms}
_SPLIT = re.compile("|".join(sorted(_WHOLE, key=len, reverse=True)))
Table = NDArray[Any]


class Restored(NamedTuple):
    place: int  # among the texts
    text: str
    confidence: float  # up to 1


@dataclass(frozen=True)
class Tables:
    """Characters are numbered by their place in `alphabet`, where 0 stands for everything else."""

    alphabet: Table  # code points
    alone: Table  # each character's cost
    pairs: Table  # the cost of the column's character after the row's, or 0 for a pair that was never seen
    unseen: Table  # what such a pair costs beyond its second character alone, by its first
    syllables: Table
    written: Table  # code points that may stand for another character; the first is for all that may not
    meant: Table  # for each of those, itself and then the characters that it may stand for
    changes: Table  # the cost of each of these readings


def code_points(text: str) -> Table:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


class Homophones:
    def __init__(self, folder: Path) -> None:
        try:
            with np.load(folder / TABLES_FILE) as file:
                self._tables = tables = Tables(**file)
        except (OSError, EOFError, ValueError, TypeError, BadZipFile) as error:
            raise UpstanderError(f"{folder / TABLES_FILE} is missing or damaged") from error
        np.add(tables.unseen[:, None], tables.alone, out=tables.pairs, where=tables.pairs == 0)
        self._rows = np.zeros(sys.maxunicode + 1, np.uint16)
        self._rows[tables.written] = np.arange(len(tables.written))
        self._spellings = dict(enumerate(tables.syllables.tolist(), FIRST_SYLLABLE))
        self._codes = {syllable: chr(code) for code, syllable in self._spellings.items()}

    def restore(self, texts: Sequence[str]) -> Iterator[Restored]:
        """Those of the texts that change. They are prepared, so in lower case and simplified characters."""
        joined = [_SPLIT.sub(self._joined, text) for text in texts]
        coded = [_LETTERS.sub(self._coded, text) for text in joined]
        points = code_points("\n".join(["", *coded, ""])).copy()
        gains = self._correct(points)
        restored = points.tobytes().decode("utf-32-le", "surrogatepass")
        places = [*accumulate((len(text) + 1 for text in coded), initial=1)]
        for i, gain in enumerate(np.add.reduceat(gains, places[:-1]).tolist()):
            if gain or joined[i] != texts[i]:
                text = restored[places[i] : places[i + 1] - 1].translate(self._spellings)
                yield Restored(i, text, min(1.0, gain / _SURE) if joined[i] == texts[i] else 1.0)

    def _correct(self, points: Table) -> Table:
        """Restore the stretches that read oddly, in place. Gives what each one saved, where it starts."""
        tables, rows, gains = self._tables, self._rows[points], np.zeros(len(points))
        own = tables.meant[rows, 0]
        costs = tables.pairs[own[:-1], own[1:]].astype(int)
        odd = costs - tables.alone[own[1:]] >= _ODD
        doubted = (np.append(odd, False) | np.append(False, odd) | (own == 0)) & (rows > 0)
        starts, ends = np.flatnonzero(np.diff(doubted)).reshape(-1, 2).T + 1
        spent = np.cumsum(np.append(0, costs + tables.changes[rows[:-1], 0]))
        gains[starts] = spent[ends] - spent[starts - 1]
        longest_first = np.argsort(starts - ends)
        for i in range(0, len(starts), _STRETCHES_AT_ONCE):
            some = longest_first[i : i + _STRETCHES_AT_ONCE]
            gains[starts[some]] -= self._decode(points, rows, starts[some], ends[some])
        return gains

    def _decode(self, points: Table, rows: Table, starts: Indices, ends: Indices) -> Table:
        """Put each stretch's cheapest reading into `points`, and give its cost. The longest comes first.

        It is Viterbi's method, a character at a time in all the stretches that are still going.
        """
        pairs, meant, changes = self._tables.pairs, self._tables.meant, self._tables.changes
        costs = changes[rows[starts]].astype(np.int32)  # sums would overflow the tables' bytes
        costs += pairs[meant[rows[starts - 1], :1], meant[rows[starts]]]
        ways = []
        for step in range(1, ends[0] - starts[0]):
            here = (starts + step)[starts + step < ends]
            before = meant[rows[here - 1], None] * np.intp(len(pairs))  # `take` is quicker than two indices
            paths = pairs.take(before + meant[rows[here], :, None]) + costs[: len(here), None]
            paths[:, 1:, 1:] -= _IN_A_ROW
            ways.append(paths.argmin(2))
            costs[: len(here)] = (
                np.take_along_axis(paths, ways[-1][..., None], 2)[..., 0] + changes[rows[here]]
            )
        costs += pairs[meant[rows[ends - 1]], meant[rows[ends], :1]]
        chosen = costs.argmin(1)
        for step in reversed(range(len(ways) + 1)):
            here = (starts + step)[starts + step < ends]
            now = chosen[: len(here)]
            points[here] = np.where(now, self._tables.alphabet[meant[rows[here], now]], points[here])
            if step:
                now[:] = ways[step - 1][np.arange(len(here)), now]
        return np.asarray(costs.min(1))

    def _coded(self, letters: regex.Match[str]) -> str:
        pieces = _SYLLABLE.findall(word := letters[0])
        return "".join(map(self._codes.__getitem__, pieces)) if self._may_be_chinese(word, pieces) else word

    def _may_be_chinese(self, word: str, pieces: list[str]) -> bool:
        """English words, brands and well-known acronyms are not, and nor is the e of e人."""
        if not all(piece in self._codes for piece in pieces):
            return False
        if len(word) == 1:
            return word not in _VOWELS
        if could_be_pinyin(word):
            return zipf(word) < _COMMON_SYLLABLES
        initials = _VOWELS.isdisjoint(word)
        return (initials or len(pieces) == 2) and zipf(word) < (_COMMON_PAIR if len(word) == 2 else _COMMON)

    def _joined(self, parts: re.Match[str]) -> str:
        """A split character whole, if that reads better between its neighbours."""
        text, (start, end), whole = parts.string, parts.span(), _WHOLE[parts[0]]
        before, after = text[start - 1 : start] or " ", text[end : end + 1] or " "
        joined, apart = (self._cost(before + middle + after) for middle in (whole, parts[0]))
        return whole if joined + _JOINED < apart else parts[0]

    def _cost(self, text: str) -> int:
        own = self._tables.meant[self._rows[code_points(text)], 0]
        return int(self._tables.pairs[own[:-1], own[1:]].sum())
