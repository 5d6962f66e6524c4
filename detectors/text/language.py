"""Telling which languages a post is in, and which part of it the models can read."""

from collections import Counter
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import count

import regex
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from detectors.text import latin
from detectors.text.characters import HAN, is_ordinary, plain
from detectors.text.patterns import pattern
from detectors.text.pinyin import could_be_pinyin, is_pinyin
from detectors.text.slang import SLANG
from detectors.text.spelling import KNOWN, restore, zipf

SCORED_LANGUAGES = ("zh", "en")
UNDETERMINED = "und"
# Letters beside a digit, a mask or a joining mark are pieces of a disguised word, of no language.
_LATIN_WORD = pattern(
    r"(?<![\p{Latin}\d*$@]|\p{Latin}[._/·~|#-])\p{Latin}{1,40}+(?:'(?:[stdm]|re|ve|ll)\b)?+"
    r"(?![\p{Latin}\d*$@]|[._/·~|#-]\p{Latin})"
)
_LATIN_PHRASE = pattern(r"\p{Latin}[,.!?]? \p{Latin}++[,.!?]? \p{Latin}")
_OTHER_LETTER = r"[^\P{L}\p{Latin}\p{Han}\p{Common}\p{Bopomofo}]"
_OTHER_WORD = pattern(rf"{_OTHER_LETTER}(?:{_OTHER_LETTER}|[\p{{M}}ー])*+")
_KANA = pattern(r"[\p{Hiragana}\p{Katakana}]")
_HAN_AND_KANA = pattern(r"[\p{Han}\p{Hiragana}\p{Katakana}ー]++")
_SYLLABIC = pattern(r"[\p{Hiragana}\p{Katakana}\p{Hangul}]")
_KAOMOJI_KANA = frozenset("のノツシヮヽヾゝゞっつづへヘェエミロー")
_KAOMOJI_HAN = pattern(r"(?<!\p{Han})[益皿彡艸罒灬](?!\p{Han})")
_LETTERS_IN_A_WORD = 4
_SAMPLE = 1000  # characters that the statistical identifier reads


@dataclass(frozen=True, slots=True)
class Languages:
    """What a post is written in."""

    main: str  # an ISO 639-1 code, or "und"
    scored: tuple[str, ...]  # the languages whose models have something to read
    readable: str  # the text without its foreign stretches
    partly_unread: bool


def identify(text: str, declared: str | None = None) -> Languages:
    """The languages of a text whose look-alike letters are already folded.

    A declared language only settles a word or two, or Han characters that Japanese uses too. Text with no
    letters, such as a lone emoji, goes to English.
    """
    foreign: Counter[str] = Counter()  # roughly how many words of each language that no model reads
    if not is_ordinary(text):
        text = _without_other_scripts(text, foreign)
    text, words = _without_foreign_latin(text, foreign)
    han = len(HAN.findall(text))
    scored = _scored(text, han, words, declared, bool(foreign))
    if foreign and foreign.total() > han / 2 + len(words):
        return Languages(foreign.most_common(1)[0][0], scored, text, True)
    if declared and declared not in SCORED_LANGUAGES and _could_be(declared, text, han, words):
        return Languages(declared, scored, text, True)
    return Languages(scored[0], scored, text, foreign.total() >= 3)


def _scored(text: str, han: int, words: list[str], declared: str | None, mixed: bool) -> tuple[str, ...]:
    """The languages that the models can read in the text, the main one first."""
    if han:
        if han < len(words):
            return ("en", "zh")
        return ("zh", "en") if _has_english(text) else ("zh",)
    if not words and mixed:
        return ("en",) if _has_english(text) else ()
    bare = words if text.isascii() else [plain(word) for word in words]
    if is_pinyin(bare) or (declared == "zh" and not pattern(r"\p{Latin}").search(text)):
        return ("zh", "en") if any(zipf(word) >= 4 and len(word) > 4 for word in bare) else ("zh",)
    hinted = declared == "zh" or (bare and ("。" in text or all(zipf(word) < KNOWN for word in bare)))
    if hinted and all(map(could_be_pinyin, bare)):
        return ("en", "zh")
    return ("en",)


def _has_english(text: str) -> bool:
    if not pattern(r"\p{Latin}").search(text):
        return False
    letters = plain(pattern(r"\[[a-zA-Z]{2,4}\]|\p{Han}+").sub(" ", text))
    words = [word for word in pattern(r"[a-z]{3,}").findall(restore(letters)) if word not in SLANG["zh"]]
    known = [word for word in words if latin.english_frequency(word[:40]) >= KNOWN + 1]
    return len(known) >= 2 or any(
        word in SLANG["en"] or (len(word) > 3 and not could_be_pinyin(word)) for word in known
    )


def _could_be(declared: str, text: str, han: int, words: list[str]) -> bool:
    """Whether the text is so ambiguous that its declared language settles it."""
    if han:
        return declared == "ja" and not words and not any(map(_is_only_chinese, HAN.findall(text)))
    if not 0 < len(words) <= 2:
        return False
    return sum(latin.frequency_advantage(declared, word) for word in words) > 0.5 or all(
        map(latin.is_unknown, words)
    )


def _without_other_scripts(text: str, foreign: Counter[str]) -> str:
    """Take out the words of other scripts, and count them. Kaomoji and stray letters are not words."""
    found = _OTHER_WORD.findall(text)
    if not found:
        return text
    text = _KAOMOJI_HAN.sub(" ", text)
    kana = set(_KANA.findall(text)) - _KAOMOJI_KANA
    only_japanese = not pattern(r"\p{Latin}{2}").search(text) and not any(
        map(_is_only_chinese, HAN.findall(text))
    )
    words = [word for word in found if len(set(word) - _KAOMOJI_KANA) >= 2]
    if len(kana) >= 3 or (kana and only_japanese and pattern(r"\p{Han}\p{Hiragana}|[ぁ-ヶ]{2}").search(text)):
        before = len(HAN.findall(text))
        text = _HAN_AND_KANA.sub(_without_kanji, text)
        foreign["ja"] = max(1, (len(_KANA.findall(text)) + before - len(HAN.findall(text))) // 2)
    if words := [word for word in words if not _KANA.match(word)]:
        letters = "".join(words)
        size = len(letters) // (2 if _SYLLABIC.match(letters) else _LETTERS_IN_A_WORD + 1)
        if len(letters) > 2 or _SYLLABIC.match(letters):
            foreign[_guess(" ".join(words))] += max(size, len(words))
    return text


def _without_kanji(run: regex.Match[str]) -> str:
    """A run of Han and kana, with its Han only where that is Chinese."""
    if any(map(_is_only_chinese, HAN.findall(run[0]))):
        return run[0]
    return pattern(r"\p{Han}++").sub(lambda han: han[0] if len(han[0]) > 4 else " ", run[0])


@lru_cache(maxsize=20_000)
def _is_only_chinese(character: str) -> bool:
    return not character.encode("shift_jis", "ignore")


def _without_foreign_latin(text: str, foreign: Counter[str]) -> tuple[str, list[str]]:
    """Take out foreign stretches in Latin letters, and count their words. Also give the words that remain."""
    words = [word.lower() for word in _LATIN_WORD.findall(text)]
    # Letters scattered among Han characters are pinyin or initials.
    if HAN.search(text) and not _LATIN_PHRASE.search(text):
        return text, words
    found = latin.foreign_words(words) or _unlisted_language(words)
    if not found or is_pinyin([plain(word) for word in words]):
        return text, words
    foreign.update(found.values())
    positions = count()
    text = _LATIN_WORD.sub(lambda word: "" if next(positions) in found else word[0], text)
    text = pattern(r"(?<!\S)[,.!?¡¿'-]++(?!\S)").sub("", text)
    return text, [word for i, word in enumerate(words) if i not in found]


def _unlisted_language(words: list[str]) -> dict[int, str]:
    """The words of a post that is mostly in some language whose words we do not list."""
    unknown = {word for word in words if len(word) > 2 and latin.english_frequency(word) < 2.8}
    if len(unknown) < 3 or len(unknown) < 0.7 * len(set(words)) or not any(map(latin.is_unknown, unknown)):
        return {}
    language = _guess(" ".join(words))
    return {
        i: language for i, word in enumerate(words) if latin.english_frequency(word) < 3.5 or len(word) < 3
    }


def _guess(text: str) -> str:
    # A few Russian words are easily taken for a rarer language with the same letters.
    if len(text) < 40 and pattern(r"(?i)[а-яё ]+").fullmatch(text):
        return "ru"
    guess = str(_identifier().classify(text[:_SAMPLE].lower())[0])
    return UNDETERMINED if guess in SCORED_LANGUAGES else guess


@cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE)
