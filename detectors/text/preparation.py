"""From a post's raw text to what each language's models read. Training and scoring share it."""

import re
from dataclasses import dataclass

import emoji
import regex

from detectors.text.characters import HAN, is_ordinary, plain, visible
from detectors.text.compounds import separate
from detectors.text.language import SCORED_LANGUAGES as SCORED_LANGUAGES
from detectors.text.language import identify
from detectors.text.markup import without_markup
from detectors.text.patterns import pattern
from detectors.text.quotation import mark_quotations
from detectors.text.revealing import reveal
from detectors.text.slang import SLANG
from detectors.text.spelling import KNOWN, restore, unswap, zipf
from detectors.text.vocabulary import EMOTICONS
from upstander.core.folding import simplifier

# Faces, hearts and Weibo emoticons give a mood. Other emoji stand for words, so they keep their place.
_MOOD = pattern(
    r"[\U0001F600-\U0001F64F\U0001F910-\U0001F917\U0001F922-\U0001F92F\U0001F970-\U0001F97A"
    r"\U0001F493-\U0001F49F❤♥☺✨⭐]|\[\w{1,4}\]"
)
_EMOJI = pattern(r"\p{Extended_Pictographic}")
_UNREADABLE = pattern(
    r"(?V1)[[\p{L}\p{Nd}\p{Emoji_Modifier}]--[0-9\p{Latin}\p{Han}\p{Bopomofo}]]\p{M}*+|[ʕʔʖᴥ─-╿]"
)
_EMPTIED_FACE = pattern(r"\\?_?\([^a-z0-9()]{0,12}+\)_?/?")  # what is left of a kaomoji
_ZH_FILLER = pattern(r'[^\p{L}\p{N},。!?:"\s]|(?<=[\p{Han}"])\s+|(?<!\s)\s++(?=[\p{Han}"])')
_ZH_SPELLED_OUT = pattern(r"\p{Han}(?P<gap>[,。!?:])(?:\p{Han}(?P=gap))+(?=\p{Han})")
_ALPHANUMERIC, _STRETCHED = re.compile(r"[a-z0-9@$]"), re.compile(r"([^\d〇])\1\1+")
_ZH_GAP = re.compile(r'[^\u4e00-\u9fffa-z0-9,。!?:"]')
_QUOTED = pattern(r'"([^"]*+)"')
_TOKEN = pattern(r"(?<![a-z0-9'])[a-z][a-z0-9]*(?![a-z0-9'])")


@dataclass(frozen=True, slots=True)
class PreparedText:
    """A post as the models read it."""

    language: str  # the main one, which may be one that no model reads
    parts: dict[str, str]  # the prepared text for each of zh and en that has anything to read
    partly_unread: bool  # some real part, or all, is in a language that no model reads


def read(text: str, declared: str | None = None) -> PreparedText:
    """Tell a post's languages, and prepare what is readable for each language's models."""
    found = identify(_uncover(text), declared)
    parts = {language: _prepare(found.readable, language) for language in found.scored}
    return PreparedText(found.main, parts, found.partly_unread)


def prepare(text: str, language: str) -> str:
    """The text as one language's models read it. Unlike `read`, this keeps foreign words in Latin letters."""
    return _prepare(_uncover(text), language)


def _uncover(text: str) -> str:
    """Every word that a reader would see, with quotations in double quotes."""
    return reveal(mark_quotations(without_markup(visible(text))))


def _prepare(text: str, language: str) -> str:
    if ornate := not is_ordinary(text):
        text = pattern(r"(\p{Extended_Pictographic})(?:\s?\1)++").sub(r"\1", _UNREADABLE.sub("", text))
    text = plain(text)
    found = _MOOD.findall(text) if ornate or "[" in text else ()
    if moods := dict.fromkeys(mood.strip("[]") for mood in found if _is_mood(mood)):
        text = " ".join([_MOOD.sub(_gap, text), *moods])
    text = _name_emoji(text, language) if ornate else text
    text = _chinese(text) if language == "zh" else _english(text)
    text = " ".join(_STRETCHED.sub(r"\1\1", text).split())
    return _QUOTED.sub(_tidy_quotation, text).strip() if '"' in text else text


def _tidy_quotation(quotation: regex.Match[str]) -> str:
    """Close the gaps that handles and links left in a quotation, and drop it if nothing else was there."""
    return f'"{words}"' if (words := quotation[1].strip()) else ""


def _is_mood(found: str) -> bool:
    return not found.startswith("[") or found[1:-1] in EMOTICONS


def _gap(mood: regex.Match[str]) -> str:
    """What replaces a mood: nothing if it splits an English word, else a space."""
    if not _is_mood(mood[0]):
        return mood[0]
    before = pattern(r"(?r)[a-z]+$").search(mood.string[max(0, mood.start() - 20) : mood.start()])
    after = pattern(r"[a-z]+").match(mood.string[mood.end() : mood.end() + 20])
    return "" if before and after and zipf(before[0] + after[0]) >= KNOWN else " "


def _chinese(text: str) -> str:
    text = simplifier().convert(text)
    if _ALPHANUMERIC.search(text):
        text = _expand(restore(text), "zh")
    if _ZH_GAP.search(text):
        text = _ZH_FILLER.sub("", _ZH_FILLER.sub(" ", text))
    text = _ZH_SPELLED_OUT.sub(lambda run: run[0].replace(run["gap"], ""), text)
    # Traditional characters are converted phrase by phrase, so closing gaps can reveal more of them.
    return str(simplifier().convert(text))


def _english(text: str) -> str:
    if not text.isascii():
        text = HAN.sub(" ", text)
    if "(" in text:
        text = _EMPTIED_FACE.sub(" ", text)
    return _expand(separate(unswap(restore(text.replace("[", " ").replace("]", " ")))), "en")


def _expand(text: str, language: str) -> str:
    if SLANG[language].keys().isdisjoint(_TOKEN.findall(text)):
        return text
    return _TOKEN.sub(lambda word: SLANG[language].get(word[0], word[0]), text)


def _name_emoji(text: str, language: str) -> str:
    def name(symbol: regex.Match[str]) -> str:
        return " " + emoji.demojize(symbol[0], ("", ""), language=language).replace("_", " ").lower() + " "

    return _EMOJI.sub(name, text)
