"""Removing links, and keeping any words that they spell."""

from urllib.parse import unquote

import regex

from detectors.text.characters import HAN
from detectors.text.compounds import words_in
from detectors.text.patterns import pattern
from detectors.text.slang import SLANG
from detectors.text.spelling import zipf

_LINK = pattern(
    r"(?i:https?://|(?<![a-z0-9])www\.(?=[a-z0-9]))(?P<address>[^\x00- \x7f-\U0010FFFF\"<>,\[\]()]*+)"
    r"|\[URL\]|(?<![A-Za-z])URL(?![A-Za-z])"
)
_ADDRESS = pattern(r"(?s)(?:www\.)?([^/?#]*+)(.*)")
_DOMAIN_ENDING = pattern(r"(?:\.(?:com?|org|net|gov|edu|info|xyz))?(?:\.[a-z]{2})?$")
_FURNITURE = pattern(r"\.(?:s?html?|php|aspx?|jpe?g|png|gif|pdf)\b|[?&]\w{1,20}=")
_TOKEN = pattern(r"[A-Za-z0-9']+|\p{Han}+")


def without_links(text: str) -> str:
    """The text with each link replaced by the words in its host and path, if it is made of words."""
    return _LINK.sub(_read_link, text) if "URL" in text or "://" in text or "www." in text else text


def _read_link(link: regex.Match[str]) -> str:
    address = _ADDRESS.fullmatch(unquote(link["address"] or ""))
    if not address:
        return " "
    host = _words(_DOMAIN_ENDING.sub("", address[1]))
    segments = [_words(segment) for segment in _FURNITURE.sub("/", address[2]).split("/")]
    path = [word for segment in segments for word in segment]
    is_phrase = len(path) >= 4 or any(len(segment) > 1 for segment in segments) or HAN.search("".join(path))
    if len(host) < 2 and not (len(path) == 3 and "you" in path) and not is_phrase:
        return " "
    return " " + " ".join(host + path if len(host) > 1 else path) + " "


def _words(part: str) -> list[str]:
    """The words of a part of an address, without its codes such as x7Kq2."""
    tokens = [(token, words_in(token)) for token in _TOKEN.findall(part)]
    spelt = [_is_spelt(token, words) for token, words in tokens]
    is_phrase = sum(spelt) >= max(2, len(spelt) / 2)  # so its rare and misspelt words are words too
    return [
        word
        for (token, words), known in zip(tokens, spelt, strict=True)
        if known or (is_phrase and token.isalpha())
        for word in words
    ]


def _is_spelt(token: str, words: list[str]) -> bool:
    known = sum(len(word) for word in words if _is_word(word))
    return known * 4 >= len(token) * 3 and (len(words) == 1 or len(token) >= 2.5 * len(words))


def _is_word(word: str) -> bool:
    if len(word) == 1:
        return word in "aiu" or bool(HAN.match(word))
    return word in SLANG["en"] or bool(HAN.match(word)) or zipf(word) >= (3 if len(word) > 2 else 5)
