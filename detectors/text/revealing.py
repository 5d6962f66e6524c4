"""Bringing out the words that links, handles and hashtags hold."""

import regex

from detectors.text.characters import without_look_alikes
from detectors.text.compounds import words_in
from detectors.text.handles import without_handles
from detectors.text.links import without_links
from detectors.text.patterns import pattern

# A # inside a word masks a letter, as in f#ck.
_HASHTAG = pattern(r"(?<![A-Za-z0-9#])#(?=[A-Za-z_])[A-Za-z0-9_'#]++")


def reveal(text: str) -> str:
    """Visible text with plain words in place of its links, handles, hashtags and look-alike letters."""
    text = without_handles(without_links(without_look_alikes(text)))
    return _HASHTAG.sub(_read_hashtag, text) if "#" in text else text


def _read_hashtag(hashtag: regex.Match[str]) -> str:
    # Digits may stand for letters, as in #l0ser, so such a piece stays whole.
    pieces = pattern(r"[^#_]+").findall(hashtag[0])
    return " ".join(
        piece if pattern(r"\d[a-z]").search(piece) else " ".join(words_in(piece)) for piece in pieces
    )
