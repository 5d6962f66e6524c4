"""Folding the many ways to write one character into one."""

import html
import re
import unicodedata
from functools import lru_cache

from anyascii import anyascii
from confusable_homoglyphs import confusables

from detectors.text.alphabets import plain_alphabet
from detectors.text.patterns import pattern
from detectors.text.spelling import KNOWN, zipf

HAN = pattern(r"\p{Han}")
_UNUSUAL = re.compile(r"[^\x00-\x7f\u4e00-\u9fff。、]")
_INVISIBLE = pattern(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\u2800]|[^\P{Cc}\s]")
_MARKS_ON_LETTERS = pattern(r"(?<=[\p{Latin}\p{Han}\p{Common}])\p{M}+")
_ORNATE_LATIN = pattern(r"[^\P{Latin}a-zA-Z]|[‘’]")
_WORD = pattern(r"[^\P{L}\p{Han}]+")
_LATIN = pattern(r"\p{Latin}")
_LOOK_ALIKE_SCRIPT = pattern(r"[\p{Cyrillic}\p{Greek}\p{Armenian}\p{Cherokee}]")
_EXACT_TWINS = frozenset("аеорсухіѕјο")


def is_ordinary(text: str) -> bool:
    """Whether it is only ASCII, common Han, 。 and 、. Most visible text is, and so skips many steps."""
    return text.isascii() or not _UNUSUAL.search(text)


def visible(text: str) -> str:
    """The text as a reader sees it: entities decoded, widths and styles folded, invisible marks gone."""
    # No character has a number this long, and Python refuses to parse very long integers.
    if "&" in text:
        text = html.unescape(pattern(r"&#(?=\d{9})").sub("& #", text))
    if not text.isascii():
        # Normalising sorts each run of combining marks, which takes quadratic time.
        text = pattern(r"([\p{M}\uff9e\uff9f]{8})[\p{M}\uff9e\uff9f]+").sub(r"\1", text)
        text = unicodedata.normalize("NFKC", plain_alphabet(text))
    return _INVISIBLE.sub("", text)


def without_look_alikes(text: str) -> str:
    """Latin letters in place of their twins from other scripts, leaving real Russian or Greek alone."""
    if is_ordinary(text) or not _LOOK_ALIKE_SCRIPT.search(text):
        return text
    folded = {
        word: _LOOK_ALIKE_SCRIPT.sub(lambda letter: _twin(letter[0]), word)
        for word in set(_WORD.findall(text))
    }
    unmixed = {word for word in folded if not _LATIN.search(word)}
    english = {word for word in unmixed if zipf(folded[word].lower()) >= KNOWN + 1 and folded[word].isascii()}
    if any(len(word) > 2 and not _EXACT_TWINS.issuperset(word.lower()) for word in unmixed - english):
        folded |= {word: word for word in unmixed if word not in english or len(word) < 4}
    return _WORD.sub(lambda word: folded[word[0]], text)


def plain(text: str) -> str:
    """Lower case, with no accents or ornaments on Latin letters."""
    if is_ordinary(text):
        return text.lower()
    text = _MARKS_ON_LETTERS.sub("", text)
    return _ORNATE_LATIN.sub(lambda letter: anyascii(letter[0]), text).lower()


@lru_cache(maxsize=2048)
def _twin(letter: str) -> str:
    # Small Cyrillic letters such as т and к look like Latin capitals, so their capitals are tried too.
    for form in (letter, letter.upper()):
        for found in confusables.is_confusable(form, greedy=True) or []:
            for twin in found["homoglyphs"]:
                if len(twin["c"]) == 1 and twin["c"].isascii() and twin["c"].isalpha():
                    return "i" if form.isupper() and twin["c"] == "l" else str(twin["c"])
    return letter
