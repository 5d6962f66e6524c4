"""Finding a platform's own terms in prepared text, in one pass however many there are."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import accumulate

import ahocorasick
import regex

from detectors.text.characters import HAN, plain, visible, without_look_alikes
from detectors.text.markup import without_markup
from detectors.text.patterns import pattern
from detectors.text.preparation import prepare
from detectors.text.spelling import KNOWN, unswap, zipf
from upstander.core.community import Community, Term
from upstander.core.errors import InvalidError
from upstander.core.folding import simplifier
from upstander.core.policy import Harm

# What the models read in place of a harmless term, and of a quoted one that counts.
_HARMLESS, _INSULT = {"zh": "那个", "en": "thing"}, {"zh": "傻逼", "en": "fucking idiot"}
_ENDINGS = ("", "s", "es", "'s")
_GAPS = str.maketrans("-_.*", "    ")
_WORD = pattern(r"[a-z0-9@$]++(?:[!|]++[a-z0-9@$]++)*+")
_STAND_INS = str.maketrans("01345789@$!|+l", "oieastbgasiiti")  # `1` may be either `i` or `l`
_BETWEEN_LETTERS = pattern(r"(?<=(?<![a-z0-9@$'])[a-z0-9@$])[^\w@$']++(?=[a-z0-9@$](?![a-z0-9@$']))")
_NO_LETTER = pattern(r"[^a-z0-9@$!|+\s]+")
_FILLER = pattern(r'([^\p{L}\p{N},。!?:"]+)')  # what preparation drops from between Chinese characters
_PAUSE = pattern(r"\s+|\s*(?:[;、]|\.{3,}|[-—]{2,})\s*")
_BEFORE_NOUN = "个些群只帮种"


@dataclass(frozen=True)
class Found:
    counted: dict[Term, None] = field(default_factory=dict)
    quoted: dict[Term, None] = field(default_factory=dict)  # perhaps by somebody who reports them
    harmless: dict[str, None] = field(default_factory=dict)
    places: dict[tuple[int, int], Harm | None] = field(default_factory=dict)  # of `counted`, in the new text


class _Written:
    """A post as it was written. Preparation moves spaces, so only this shows where its words end."""

    def __init__(self, raw: str, automaton: ahocorasick.Automaton) -> None:
        self._raw, self._automaton = raw, automaton

    def may_mean(self, spelling: str, typed: Sequence[str]) -> bool:
        """Whether a spelling in the prepared text stands for a term's words, and not for others."""
        if HAN.search(spelling):
            return not "".join(typed).isalnum() or len(typed) > 1 or spelling not in self._straddling
        like_others = _divides(spelling, typed) or any(unswap(word) != word for word in typed)
        return not like_others or all(_outline(word) in self._outlines for word in typed)

    @cached_property
    def _straddling(self) -> set[str]:
        """The Chinese spellings that only ever run from the end of one clause into the next."""
        pieces = _FILLER.split(self._text)
        text = str(simplifier().convert("".join(pieces[::2])))
        ends = accumulate(map(len, pieces[::2]))
        pauses = {end for end, gap in zip(ends, pieces[1::2], strict=False) if _PAUSE.fullmatch(gap)}
        across, whole = set[str](), set[str]()
        for last, (length, *_) in self._automaton.iter(text):
            start, end = last + 1 - length, last + 1
            before, after = text[start - 1 : start], text[end : end + 1]
            in_clauses = HAN.match(before) and HAN.match(after) and pauses.isdisjoint((start, end))
            divided = (
                in_clauses and before not in _BEFORE_NOUN and len(pauses.intersection(range(start, end))) == 1
            )
            (across if divided else whole).add(text[start:end])
        return across - whole

    @cached_property
    def _text(self) -> str:
        return _plainly(self._raw)

    @cached_property
    def _outlines(self) -> str:
        """Of its Latin words, with those that are written letter by letter closed up."""
        return _outline(_NO_LETTER.sub("", _BETWEEN_LETTERS.sub("", HAN.sub(" ", self._text))))


class Terms:
    """A term is prepared as a post is, so it is found through the same disguises."""

    def __init__(self, counted: Iterable[Term], harmless: Iterable[str], language: str) -> None:
        self._language, self._automaton = language, ahocorasick.Automaton()
        every: list[Term | str] = [*counted, *harmless]
        self._words: dict[str, str] = {}  # by their outline
        for term in every:
            text = term.text if isinstance(term, Term) else term
            typed = _plainly(text).translate(_GAPS).split()
            for spelling in sorted(spellings(text, language)):
                entry = (len(spelling), term, typed)
                if not (_divides(spelling, typed) and spelling in self._automaton):
                    self._automaton.add_word(spelling, entry)
                for word in filter(_is_unknown, _WORD.findall(spelling)):
                    self._words.setdefault(_outline(word), word)
        self._automaton.make_automaton()

    def apply(self, text: str, raw: str) -> tuple[str, Found | None]:
        """The text for the models to read, and its terms. A longer term hides any that it holds.

        `text` is prepared from `raw`.
        """
        pieces, found, position, quotes, length = [], Found(), 0, 0, 0
        text = _WORD.sub(self._restored, text) if self._words else text
        for start, end, term in sorted(self._matches(text, raw), key=lambda match: (match[0], -match[1])):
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
                place = length + len(pieces[-2])
                found.places[place, place + end - start] = term.harm
            length += len(pieces[-2]) + len(pieces[-1])
        return "".join([*pieces, text[position:]]), found if pieces else None

    def _restored(self, found: regex.Match[str]) -> str:
        """Preparation restores only words of the dictionary, and a community's own are seldom there."""
        word = found[0]
        meant = self._words.get(_outline(word), word)
        return meant if len(word) >= len(meant) and _is_unknown(word) else word

    def _matches(self, text: str, raw: str) -> Iterator[tuple[int, int, Term | str]]:
        spaced, written, meant = text.translate(_GAPS), _Written(raw, self._automaton), dict[str, bool]()
        for last, (length, term, typed) in self._automaton.iter(spaced) if len(self._automaton) else ():
            start, end = last + 1 - length, last + 1
            if _joined(text, start) or _joined(text, end):
                continue
            if (spelling := spaced[start:end]) not in meant:
                meant[spelling] = written.may_mean(spelling, typed)
            if meant[spelling]:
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
        forms |= {spaced, *filter(None, divided)}
    plural = prepare(f"{letters}s", language)  # which may be divided otherwise: "notons" is "no tons"
    endings = {form + ending for form in forms for ending in _ENDINGS}
    return endings | ({plural} if _divides(plural, _plainly(term).split()) else set())


def check_terms(community: Community) -> None:
    counted = {spelling for term in community.terms for spelling in spellings(term.text, "zh")}
    for text in (*(term.text for term in community.terms), *community.harmless_terms):
        if not any(map(str.isalnum, prepare(text, "zh"))):
            raise InvalidError("The term “%(term)s” has nothing in it that the models read.", term=text)
    for text in community.harmless_terms:
        if " ".join(prepare(text, "zh").translate(_GAPS).split()) in counted:
            raise InvalidError("The term “%(term)s” cannot both count and be harmless.", term=text)


def _plainly(raw: str) -> str:
    return plain(without_look_alikes(without_markup(visible(raw))))


def _divides(spelling: str, typed: Sequence[str]) -> bool:
    """Whether it is a term's letters with spaces that the term lacks, as "not on" is of "noton"."""
    words = spelling.split()
    return (
        _outline("".join(words)).startswith(_outline("".join(typed)))
        and len(words) > 1
        and not _outline(spelling).startswith(_outline(" ".join(typed)))
    )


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
