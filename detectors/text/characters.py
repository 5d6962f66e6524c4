"""Folding the many ways to write one character into one."""

import html
import unicodedata
from functools import lru_cache

import regex
from anyascii import anyascii
from confusable_homoglyphs import confusables

from detectors.text.patterns import pattern

HAN = pattern(r"\p{Han}")
_INVISIBLE = pattern(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\u2800]|[^\P{Cc}\s]")
_MARKS_ON_LETTERS = pattern(r"(?<=[\p{Latin}\p{Han}\p{Common}])\p{M}+")
_ORNATE_LATIN = pattern(r"[^\P{Latin}a-zA-Z]|[\U0001F150-\U0001F189‘’]")
_WORD = pattern(r"[^\P{L}\p{Han}]+")
_LATIN = pattern(r"\p{Latin}")
_LOOK_ALIKE_SCRIPT = pattern(r"[\p{Cyrillic}\p{Greek}\p{Armenian}\p{Cherokee}]")


def visible(text: str) -> str:
    """The text as a reader sees it: entities decoded, widths and styles folded, invisible marks gone."""
    # No character has a number this long, and Python refuses to parse very long integers.
    text = html.unescape(pattern(r"&#(?=\d{9})").sub("& #", text))
    return _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))


def without_look_alikes(text: str) -> str:
    """Latin letters in place of their twins from other scripts, leaving real Russian or Greek alone."""
    foreign = _LOOK_ALIKE_SCRIPT.findall(text)
    if not foreign:
        return text
    disguised = len(_LATIN.findall(text)) >= len(foreign) or all(_twin(c) != c for c in foreign)

    def fold(word: regex.Match[str]) -> str:
        if disguised or _LATIN.search(word[0]):
            return _LOOK_ALIKE_SCRIPT.sub(lambda letter: _twin(letter[0]), word[0])
        return word[0]

    return _WORD.sub(fold, text)


def plain(text: str) -> str:
    """Lower case, with no accents or ornaments on Latin letters."""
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
