"""Telling a handle that names somebody from one that spells a sentence."""

import regex

from detectors.text.characters import HAN
from detectors.text.compounds import words_in
from detectors.text.patterns import pattern
from detectors.text.slang import SLANG
from detectors.text.spelling import KNOWN, restore, zipf
from detectors.text.words import split

_REPLY_PREFIX = pattern(r"回[复覆復]\s?@([^:@\n]{1,200}+):")
_LATIN_HANDLE = r"@[A-Za-z0-9_]++(?![$@\p{Han}])"
_HANDLES = pattern(
    rf"(?<![A-Za-z0-9@*])(?:{_LATIN_HANDLE}(?:,? {_LATIN_HANDLE})*+|@USER)"
    r"|@(?P<chinese>[\w-]{0,30}?\p{Han}[\w-]{0,30}+)(?=[\s:@\"]|$)(?: @[\w-]{1,30}+(?=[\s:\"]|$))*+"
    r"|(?<![A-Za-z0-9@*])@[A-Za-z0-9_]++(?=\p{Han})"
)
_ORNAMENTS = frozenset({"the", "real", "official", "mr", "mrs", "xx", "xxx", "xo", "lil", "its", "of"})
_ENGLISH_CLAUSE = pattern(r"\b(?:i|i?m|me|you|u|your|ur|youre|he|she|her|him|they|is|are|go|should|will)\b")
_CHINESE_CLAUSE = pattern(r"[你妳您他她去吧滚滾快该該别別是了不没沒就都]")
_LONGEST_NAME = 40


def sentence_in(name: str) -> str:
    """The words of a name that spells a sentence. A mere name, however rude, gives nothing."""
    if HAN.search(name):
        return name if _is_chinese_sentence(name) else ""
    words = words_in(name)
    count = sum(_is_word(word) and word not in _ORNAMENTS for word in words)
    is_order = count == 2 and not {"yourself", "urself"}.isdisjoint(words)
    return " ".join(words) if count >= 3 or is_order else ""


def without_reply_prefixes(text: str) -> str:
    """The text without Weibo's 回复@name: prefixes, but with any sentence that poses as the name."""
    return _REPLY_PREFIX.sub(lambda prefix: f" {sentence_in(prefix[1])} ", text)


def without_handles(text: str) -> str:
    """The text without its mentions, but with any sentence that they spell."""
    return _HANDLES.sub(_read_handles, without_reply_prefixes(text)) if "@" in text else text


def _read_handles(run: regex.Match[str]) -> str:
    names = [name for name in pattern(r"[^@, ]+").findall(run[0]) if name != "USER"]
    if not names:
        return " "
    if len(names) > 1 and _spell_a_sentence(names):
        return " " + " ".join(names) + " "
    if len(names) == 1 and _stands_for_a(names[0]):
        return f" @{names[0]}"
    return " " + " ".join(f"@{name}" if _stands_for_a(name) else sentence_in(name) for name in names) + " "


def _stands_for_a(name: str) -> bool:
    """Whether the @ is the first letter of a word, as in @sshole."""
    return zipf("a" + name.lower()) >= max(KNOWN + 1, zipf(name.lower()))


def _spell_a_sentence(names: list[str]) -> bool:
    """Whether these mentions are one word each of a sentence, as in "@i @will @find @you"."""
    joined = " ".join(names).lower()
    if HAN.search(joined):
        return sum(map(len, names)) <= 3 * len(names) and _is_chinese_sentence("".join(names))
    words = sum(_is_word(name.lower()) for name in names)
    return words * 4 >= len(names) * 3 and (
        words >= 4 or bool(_ENGLISH_CLAUSE.search(joined)) or "yourself" in joined
    )


def _is_word(word: str) -> bool:
    if word in SLANG["en"] or word in ("a", "i"):
        return True
    return len(word) > 1 and not word.isdigit() and zipf(restore(word)) >= (3 if len(word) > 2 else 5)


def _is_chinese_sentence(name: str) -> bool:
    if len(name) > _LONGEST_NAME or pattern(r"\w[,。!?]+\w").search(name):
        return True
    count = sum(word.isalpha() and word != "的" for word in split(name, "zh"))
    # Long names are mostly noun phrases, such as 爱吃鱼的小猫咪.
    return count >= (3 if _CHINESE_CLAUSE.search(name) else 6 if "的" in name else 4)
