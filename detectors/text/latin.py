"""Finding the stretches of Latin letters that are not English.

Short slangy English fools statistical identifiers, so this goes by words. A word's lead in a language is how
much commoner it is there than in English, on the Zipf scale. A stretch is foreign when its leads add up.
"""

from collections import defaultdict
from functools import cache, lru_cache

import wordfreq
from anyascii import anyascii

from detectors.text.characters import plain
from detectors.text.compounds import separate
from detectors.text.patterns import pattern
from detectors.text.pinyin import could_be_pinyin, is_pinyin
from detectors.text.slang import SLANG
from detectors.text.spelling import restore, zipf
from detectors.text.vocabulary import CHAT, ROMANISED

_LISTED = (
    "es",
    "pt",
    "fr",
    "de",
    "it",
    "nl",
    "id",
    "fil",
    "tr",
    "pl",
    "vi",
    "ro",
    "sv",
    "da",
    "fi",
    "cs",
    "hu",
    "sh",
)
_CODES = {"fil": "tl", "sh": "hr"}
_RAREST_LISTED, _UNLISTED, _UNKNOWN, _ROMANISED = 3.4, 2.4, 1.8, 5.4  # Zipf frequencies
_CLEAR_LEAD = 0.8
_WHOLE_POST = {1: 2.8, 2: 4.0}  # the lead that a post of so many words needs
_LONGER_POST, _PART_OF_POST = 4.5, 7.0
_LAUGHTER = pattern(r"a?(?:[hj][aeiu]+){2,}h?|x+d+")
_MOST_LANGUAGES = 3


def foreign_words(words: list[str]) -> dict[int, str]:
    """The language of each word that is in a foreign stretch, by its position. Words are in lower case."""
    if len("".join(set(words))) < 5:
        return {}
    totals: dict[str, float] = defaultdict(float)
    for word in set(words):
        for language, lead in _clear_leads(word):
            totals[language] += lead
    needed = _WHOLE_POST.get(len(set(words)), _LONGER_POST)
    candidates = sorted((name for name in totals if totals[name] >= needed), key=lambda n: (-totals[n], n))
    found: dict[int, str] = {}
    for language in candidates[:_MOST_LANGUAGES]:
        leads = [frequency_advantage(language, word) for word in words]
        if _total(words, leads) >= needed and not found:
            stretches = [range(len(words))]
        else:
            stretches = [
                s for s in _rising(leads) if _is_phrase(words[s.start : s.stop], leads[s.start : s.stop])
            ]
        for stretch in stretches:
            if not is_pinyin(words[stretch.start : stretch.stop]):
                found = dict.fromkeys(_without_english(stretch, words, leads), language) | found
    return found


def frequency_advantage(language: str, word: str) -> float:
    """How much commoner a word is in a language than in English."""
    if len(word) == 1 and word != "i":
        return 0.1  # as likely a letter of a spaced-out word
    english = english_frequency(word)
    return _frequencies().get(language, {}).get(word, min(_UNLISTED, english + 0.1)) - english


@lru_cache(maxsize=100_000)
def english_frequency(word: str) -> float:
    """A word's Zipf frequency in English, allowing for slang, laughter, stretching and missing spaces."""
    if word in SLANG["en"] or word in SLANG["zh"] or word in CHAT or _LAUGHTER.fullmatch(word):
        return max(zipf(word), 5.5)
    if _languages_with(word) and not pattern(r"(.)\1\1").search(word):
        return max(zipf(word), _UNKNOWN)
    return max(min(map(zipf, separate(restore(plain(word))).split()), default=0), _UNKNOWN)


def is_unknown(word: str) -> bool:
    """Whether a word is neither English nor pinyin."""
    return english_frequency(word) < 2.8 and not could_be_pinyin(word)


@lru_cache(maxsize=100_000)
def _clear_leads(word: str) -> tuple[tuple[str, float], ...]:
    leads = ((language, frequency_advantage(language, word)) for language in _languages_with(word))
    return tuple((language, lead) for language, lead in leads if lead >= _CLEAR_LEAD)


def _total(words: list[str], leads: list[float]) -> float:
    """The sum of the leads. A foreign word counts once, so that "la la la" is not Spanish."""
    foreign = {word: lead for word, lead in zip(words, leads, strict=True) if lead > 0}
    return sum(foreign.values()) + sum(lead for lead in leads if lead < 0)


def _is_phrase(words: list[str], leads: list[float]) -> bool:
    clear = {word: lead for word, lead in zip(words, leads, strict=True) if lead >= _CLEAR_LEAD}
    return len(clear) >= 3 and sum(clear.values()) >= _PART_OF_POST and sum(leads) >= _PART_OF_POST - 1


def _rising(leads: list[float]) -> list[range]:
    """The stretches over which the sum of the leads rises, through small dips."""
    stretches, start, end, total, peak = [], 0, 0, 0.0, 0.0
    for i, lead in enumerate([*leads, -float("inf")]):
        total += lead
        if total > peak:
            peak, end = total, i + 1
        if total <= 0 or total < peak - 4:
            if peak:
                stretches.append(range(start, end))
            start, total, peak = i + 1, 0.0, 0.0
    return stretches


def _without_english(stretch: range, words: list[str], leads: list[float]) -> list[int]:
    """A stretch's positions, less any run of English words within it."""
    foreign: list[int] = []
    run: list[int] = []
    for i in [*stretch, None]:
        if i is not None and leads[i] < 0:
            run.append(i)
            continue
        if sum(leads[j] for j in run) > -1 or not any(
            len(words[j]) > 3 or words[j] in SLANG["en"] for j in run
        ):
            foreign += run
        run = []
        if i is not None:
            foreign.append(i)
    return foreign


def _languages_with(word: str) -> list[str]:
    return [language for language, words in _frequencies().items() if word in words]


@cache
def _frequencies() -> dict[str, dict[str, float]]:
    """For each other language, its common words' Zipf frequencies, with their accents and without."""
    table: dict[str, dict[str, float]] = defaultdict(dict)
    files = wordfreq.available_languages("small")
    for name in _LISTED:
        language = _CODES.get(name, name)
        # The files list words in bands of a hundredth on the Zipf scale, commonest first.
        for band, words in enumerate(wordfreq.read_cBpack(files[name])[: round((9 - _RAREST_LISTED) * 100)]):
            frequency = 9 - band / 100
            for word in words:
                table[language].setdefault(word, frequency)
                if not word.isascii() and len(word) > 3:
                    table[language].setdefault(anyascii(word), frequency)
    for language, words in ROMANISED.items():
        for word in words:
            table[language][word] = _ROMANISED
    return dict(table)
