"""Finding a platform's own terms in prepared text, in one pass however many there are."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import ahocorasick
import regex

from detectors.text.characters import HAN
from detectors.text.patterns import pattern
from detectors.text.preparation import prepare
from detectors.text.spelling import KNOWN, zipf
from upstander.core.community import Community, Term
from upstander.core.errors import InvalidError

# What the models read in place of a harmless term, and of a quoted one that counts.
_HARMLESS, _INSULT = {"zh": "那个", "en": "thing"}, {"zh": "傻逼", "en": "fucking idiot"}
_ENDINGS = ("", "s", "es", "'s")
_GAPS = str.maketrans("-_.*", "    ")
_WORD = pattern(r"[a-z0-9@$]++(?:[!|]++[a-z0-9@$]++)*+")
_STAND_INS = str.maketrans("01345789@$!|+l", "oieastbgasiiti")  # `1` may be either `i` or `l`
_EVERYDAY = 4.5  # on the Zipf scale


@dataclass(frozen=True)
class Found:
    counted: dict[Term, None] = field(default_factory=dict)
    quoted: dict[Term, None] = field(default_factory=dict)  # perhaps by somebody who reports them
    harmless: dict[str, None] = field(default_factory=dict)


class Terms:
    """A term is prepared as a post is, so it is found through the same disguises."""

    def __init__(self, counted: Iterable[Term], harmless: Iterable[str], language: str) -> None:
        self._language, self._automaton = language, ahocorasick.Automaton()
        every: list[Term | str] = [*counted, *harmless]
        self._words: dict[str, str] = {}  # by their outline
        for term in every:
            for spelling in sorted(spellings(term.text if isinstance(term, Term) else term, language)):
                self._automaton.add_word(spelling, (len(spelling), term))
                for word in filter(_is_unknown, _WORD.findall(spelling)):
                    self._words.setdefault(_outline(word), word)
        self._automaton.make_automaton()

    def apply(self, text: str) -> tuple[str, Found | None]:
        """The text for the models to read, and its terms. A longer term hides any that it holds."""
        pieces, found, position, quotes = [], Found(), 0, 0
        text = _WORD.sub(self._restored, text) if self._words else text
        for start, end, term in sorted(self._matches(text), key=lambda match: (match[0], -match[1])):
            if start < position:
                continue
            pieces.append(text[position:start])
            position, quotes = end, quotes + pieces[-1].count('"')
            if isinstance(term, str):
                found.harmless[term] = None
                pieces.append(_HARMLESS[self._language])
            elif quotes % 2:
                found.quoted[term] = None
                pieces.append(_INSULT[self._language])
            else:
                found.counted[term] = None
                pieces.append(text[start:end])
        return "".join([*pieces, text[position:]]), found if pieces else None

    def _restored(self, found: regex.Match[str]) -> str:
        """Preparation restores only words of the dictionary, and a community's own are seldom there."""
        word = found[0]
        meant = self._words.get(_outline(word), word)
        return meant if len(word) >= len(meant) and _is_unknown(word) else word

    def _matches(self, text: str) -> Iterator[tuple[int, int, Term | str]]:
        for last, (length, term) in (
            self._automaton.iter(text.translate(_GAPS)) if len(self._automaton) else ()
        ):
            start, end = last + 1 - length, last + 1
            if not (_joined(text, start) or _joined(text, end)):
                yield start, end, term


@lru_cache(maxsize=256)
def terms_of(community: Community, language: str) -> Terms:
    return Terms(community.terms, community.harmless_terms, language)


def spellings(term: str, language: str) -> set[str]:
    """None if this language's models would read only a part of it."""
    if language != "zh" and HAN.search(term):
        return set()
    if not (prepared := " ".join(prepare(term, language).translate(_GAPS).split())):
        return set()
    if not prepared.isascii():
        return {prepared}
    letters = prepared.replace(" ", "")
    forms = {prepared, letters}
    if (
        len(letters) > 3
    ):  # preparation divides unknown spaced-out letters into words, with any "a" before them
        spaced = " ".join(letters)
        divided = (prepare(text, language).removeprefix("a ") for text in (spaced, f"a {spaced}"))
        forms |= {spaced, *(form for form in divided if min(map(zipf, form.split()), default=9) < _EVERYDAY)}
    return {form + ending for form in forms for ending in _ENDINGS}


def check_terms(community: Community) -> None:
    counted = {spelling for term in community.terms for spelling in spellings(term.text, "zh")}
    for text in (*(term.text for term in community.terms), *community.harmless_terms):
        if not any(map(str.isalnum, prepare(text, "zh"))):
            raise InvalidError("The term “%(term)s” has nothing in it that the models read.", term=text)
    for text in community.harmless_terms:
        if " ".join(prepare(text, "zh").translate(_GAPS).split()) in counted:
            raise InvalidError("The term “%(term)s” cannot both count and be harmless.", term=text)


def _is_unknown(word: str) -> bool:
    """Numbers and dictionary words are never taken for a disguise."""
    return any(map(str.isalpha, word)) and (not word.isalpha() or zipf(word) < KNOWN)


def _outline(word: str) -> str:
    """What is left of a word once stretching and stand-ins for letters are undone."""
    return pattern(r"(.)\1+").sub(r"\1", word.translate(_STAND_INS))


def _joined(text: str, place: int) -> bool:
    """Whether that place is inside a word in Latin letters."""
    pair = text[max(place - 1, 0) : place + 1]
    return len(pair) == 2 and pair.isascii() and pair.isalnum()
