"""From a post's raw text to what each language's models read. Training and scoring share it."""

from dataclasses import dataclass

import emoji
import regex

from detectors.text import language as languages
from detectors.text.characters import HAN, plain, visible, without_look_alikes
from detectors.text.patterns import pattern
from detectors.text.quotation import mark_quotations
from detectors.text.slang import SLANG
from detectors.text.spelling import KNOWN, restore, zipf
from upstander.folding import simplifier

SCORED_LANGUAGES = ("zh", "en")
_QUOTATION = pattern(r"//\s?@[^\s:@]{1,40}\s?:|(?<!\w)RT @\w{1,40}:")
_REPLY_PREFIX = pattern(r"回[复覆復]\s?@[^\s:]{1,40}\s?:")
_LINK = pattern(r"https?://[!-~]+|(?<![A-Za-z])URL(?![A-Za-z])")
_HANDLE = pattern(r"(?<![A-Za-z0-9@*])@[A-Za-z0-9_]+(?![$@A-Za-z0-9_])")
# Faces, hearts and Weibo emoticons give a mood. Other emoji stand for words, so they keep their place.
_MOOD = pattern(
    r"[\U0001F600-\U0001F64F\U0001F910-\U0001F917\U0001F922-\U0001F92F\U0001F970-\U0001F97A"
    r"\U0001F493-\U0001F49F❤♥☺✨⭐]|\[(?:\p{Han}{1,4}|doge|cry|good|ok|笑cry|[a-z]{1,4}\p{Han}{1,2})\]"
)
_EMOJI = pattern(r"\p{Extended_Pictographic}")
_EMOJI_MODIFIER = pattern(r"[\p{Emoji_Modifier}\p{Regional_Indicator}]")
_ZH_FILLER = pattern(r'[^\p{L}\p{N},。!?:"\s]|(?<=[\p{Han}"])\s+|(?<!\s)\s++(?=[\p{Han}"])')
_ZH_SPELLED_OUT = pattern(r"\p{Han}(?P<gap>[,。!?:])(?:\p{Han}(?P=gap))+(?=\p{Han})")
_TOKEN = pattern(r"(?<![a-z0-9'])[a-z][a-z0-9]*(?![a-z0-9'])")


def own_words(text: str) -> str:
    """What the author wrote: no quotation of someone else, no links, no disguised characters."""
    text = _QUOTATION.split(visible(text), maxsplit=1)[0]
    return without_look_alikes(_LINK.sub(" ", _REPLY_PREFIX.sub("", text)))


@dataclass(frozen=True, slots=True)
class PreparedText:
    language: str
    parts: dict[str, str]
    partly_unread: bool


def _shown(text: str) -> str:
    return without_look_alikes(mark_quotations(_LINK.sub(" ", _REPLY_PREFIX.sub(" ", visible(text)))))


def read(text: str, declared: str | None = None) -> PreparedText:
    """A post's language, and its prepared text for each language whose models should score it."""
    own = _shown(text)
    language = declared or languages.identify(_HANDLE.sub(" ", own))
    if language not in SCORED_LANGUAGES:
        return PreparedText(language, {}, True)
    parts = {language: _prepare(own, language)}
    if language == "en" and HAN.search(own):
        parts["zh"] = _prepare(own, "zh")
    elif language == "zh":
        words = pattern(r"[a-z]{3,}").findall(restore(plain(_HANDLE.sub(" ", _MOOD.sub(" ", own)))))
        if sum(zipf(word) >= KNOWN + 1 and word not in SLANG["zh"] for word in words) >= 2:
            parts["en"] = _prepare(own, "en")
    return PreparedText(language, parts, False)


def prepare(text: str, language: str) -> str:
    """The text as one language's models read it."""
    return _prepare(_shown(text), language)


def _prepare(own: str, language: str) -> str:
    text = plain(_HANDLE.sub(_handle, _EMOJI_MODIFIER.sub("", own)))
    moods = dict.fromkeys(mood.strip("[]") for mood in _MOOD.findall(text))
    text = " ".join([_MOOD.sub(_gap, text), *moods])
    text = pattern(r"(\p{Extended_Pictographic})(?:\s?\1)+").sub(r"\1", text)
    text = _chinese(text) if language == "zh" else _english(text)
    text = pattern(r"([^\p{N}])\1{2,}").sub(r"\1\1", text)
    return " ".join(text.split())


def _handle(handle: regex.Match[str]) -> str:
    # "@" also stands in for the letter a.
    return handle[0] if zipf("a" + handle[0][1:].lower()) >= KNOWN + 1 else " "


def _gap(mood: regex.Match[str]) -> str:
    """What replaces a mood: nothing if it splits an English word, else a space."""
    before = pattern(r"(?r)[a-z]+$").search(mood.string[max(0, mood.start() - 20) : mood.start()])
    after = pattern(r"[a-z]+").match(mood.string[mood.end() : mood.end() + 20])
    return "" if before and after and zipf(before[0] + after[0]) >= KNOWN else " "


def _chinese(text: str) -> str:
    text = simplifier().convert(_name_emoji(text, "zh"))
    text = _expand(restore(text), "zh")
    text = _ZH_FILLER.sub("", _ZH_FILLER.sub(" ", text))
    text = _ZH_SPELLED_OUT.sub(lambda run: run[0].replace(run["gap"], ""), text)
    # Traditional characters are converted phrase by phrase, so closing gaps can reveal more of them.
    return str(simplifier().convert(text))


def _english(text: str) -> str:
    return _expand(restore(HAN.sub(" ", _name_emoji(text, "en"))), "en")


def _expand(text: str, language: str) -> str:
    return _TOKEN.sub(lambda word: SLANG[language].get(word[0], word[0]), text)


def _name_emoji(text: str, language: str) -> str:
    def name(symbol: regex.Match[str]) -> str:
        return " " + emoji.demojize(symbol[0], ("", ""), language=language).replace("_", " ").lower() + " "

    return _EMOJI.sub(name, text)
