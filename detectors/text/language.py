"""Telling which language a post is in."""

from functools import cache

import regex
import wordfreq
from py3langid.langid import MODEL_FILE, LanguageIdentifier
from pypinyin.contrib.tone_convert import to_normal
from pypinyin.pinyin_dict import pinyin_dict

from detectors.text.characters import HAN, plain
from detectors.text.patterns import pattern
from detectors.text.slang import SLANG
from detectors.text.spelling import restore, zipf

UNDETERMINED = "und"
_KANA = pattern(r"[\p{Hiragana}\p{Katakana}]")
_LATIN_WORD = pattern(r"[\p{Latin}']+")
_OTHER_WORD = pattern(r"[^\P{L}\p{Latin}\p{Han}\p{Common}]{2,}")
_SAMPLE = 1000  # characters that the statistical identifier reads


def identify(text: str) -> str:
    """An ISO 639-1 code for text whose look-alike letters are already folded.

    Short slangy English fools statistical identifiers, so Latin text is English unless both an identifier and
    the words' frequencies say otherwise. Text with no letters, such as a lone emoji, goes to English too.
    """
    han, kana = len(HAN.findall(text)), len(_KANA.findall(text))
    if kana >= 2 and kana * 3 >= han:
        return "ja"
    words = _LATIN_WORD.findall(text.lower())
    other = sum(map(len, _OTHER_WORD.findall(text)))
    if other > 2 * han + sum(map(len, words)):
        guess = _guess(text)
        return UNDETERMINED if guess in ("en", "zh") else guess
    if han:
        return "zh" if han >= len(words) else "en"
    if not words:
        return "en"
    if _is_pinyin([plain(word) for word in words]):
        return "zh"
    words = [SLANG["en"].get(word, word) for word in _LATIN_WORD.findall(restore(text.lower()))]
    english = _mean([zipf(word) for phrase in words for word in phrase.split()])
    if english >= 5.5 or len(words) < 2 or (guess := _guess(" ".join(words))) == "en":
        return "en"
    if guess in wordfreq.available_languages("small") and guess not in ("zh", "ja", "ko"):
        foreign = _mean([wordfreq.zipf_frequency(word, guess, "small") for word in words[:50]])
        margin = 0.7 if len(words) > 3 else 2.0
        return guess if foreign > max(english + margin, 3.5) else "en"
    if len(words) >= 4 and english < 2:
        return UNDETERMINED if guess == "zh" else guess
    return "en"


def _mean(values: list[float]) -> float:
    return sum(values) / max(len(values), 1)


def _guess(text: str) -> str:
    return str(_identifier().classify(text[:_SAMPLE].lower())[0])


@cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE)


def _is_pinyin(words: list[str]) -> bool:
    """Whether these are Chinese syllables or initials rather than English that happens to look like them."""
    if all(word in SLANG["zh"] and zipf(word) < 4 for word in words):
        return True
    if not all(word in SLANG["zh"] or (len(word) <= 24 and _pinyin().fullmatch(word)) for word in words):
        return False
    distinctive = any(
        pattern(r"zh|x[iu]|q[ie]|[^aeiou]u[aio]|ao|^(ni|wo|sha|shi)").search(word) for word in words
    )
    return distinctive and len("".join(words)) >= 5 and _mean([zipf(word) for word in words]) < 4.2


@cache
def _pinyin() -> regex.Pattern[str]:
    toned = {reading for readings in pinyin_dict.values() for reading in readings.split(",")}
    syllables = {syllable for syllable in map(to_normal, toned) if regex.search("[aeiouv]", syllable)}
    return regex.compile(r"(?:\L<syllables>)+", syllables=sorted(syllables))
