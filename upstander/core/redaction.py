"""Taking a person out of what others wrote, and out of messages that cannot be parsed."""

import json
import re
from collections.abc import Collection, Iterable
from contextlib import suppress

ERASED = "[erased]"
# Anything shorter is too likely to be part of something else.
_SHORTEST_NAME, _SHORTEST_ID, _SHORTEST_TEXT = 2, 4, 6
_STARTS, _ENDS = r"(?<![A-Za-z0-9_])", r"(?![A-Za-z0-9_])"


class Redaction:
    def __init__(self, author_id: str, names: Collection[str], texts: Collection[str]) -> None:
        bare = {name for name in names if len(name) >= _SHORTEST_NAME}
        bare |= {author_id} if len(author_id) >= _SHORTEST_ID else set()
        self.needles = bare | {f"@{name}" for name in (author_id, *names)}
        self._bare = bare
        self._texts = sorted((text for text in texts if len(text) >= _SHORTEST_TEXT), key=len, reverse=True)
        handle = f"@(?:{_any([author_id, *names])})"
        quoted = rf"(?://\s?|RT ){handle}\s?[:：].*?(?=//\s?@|\Z)"
        self._mention = re.compile(f"{quoted}|{handle}{_ENDS}", re.IGNORECASE | re.DOTALL)
        self._name = re.compile(_whole(bare), re.IGNORECASE)
        spellings = {spelling for needle in self.needles for spelling in (needle, json.dumps(needle)[1:-1])}
        self._raw_name = re.compile(_whole(spellings).encode(), re.IGNORECASE)

    def mentions(self, text: str) -> str:
        """Without @name, and without what a repost quotes from them."""
        return self._mention.sub(ERASED, text)

    def names(self, text: str) -> str:
        """Also without the bare name, for a conversation in which it can only mean them."""
        return ERASED.join(self._name.sub(ERASED, part) for part in self.mentions(text).split(ERASED))

    def everything(self, text: str) -> str:
        """Also without copies of their posts, for what a moderator wrote about them."""
        for own in self._texts:
            text = text.replace(own, ERASED)
        return self.names(text)

    def words(self, words: Iterable[str]) -> tuple[str, ...]:
        return tuple(word for word in words if not any(word in name.lower() for name in self._bare))

    def appears_in(self, message: bytes) -> bool:
        return bool(self._raw_name.search(message)) or any(text.encode() in message for text in self._texts)

    def in_bytes(self, message: bytes) -> bytes:
        return self._raw_name.sub(ERASED.encode(), message)


def claimed_author(message: bytes) -> tuple[str, str] | None:
    """The platform and author that a message names, even one that is cut short or otherwise not JSON."""
    author = _field(message, "author_id")
    return (_field(message, "platform") or "default", author) if author else None


def _field(message: bytes, name: str) -> str | None:
    if match := re.search(
        rb'"%b"\s{0,9}:\s{0,9}("(?:[^"\\]|\\.){0,1200}"|\d{1,200})' % name.encode(), message
    ):
        with suppress(ValueError):
            return str(json.loads(match[1])).strip()
    return None


def _any(choices: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(choices, key=len, reverse=True))) or "(?!)"


def _whole(choices: Iterable[str]) -> str:
    """Not as part of a longer Latin word. Chinese has no spaces, so there any place counts."""
    patterns = [
        (_STARTS if re.match(r"\w", choice, re.ASCII) else "")
        + re.escape(choice)
        + (_ENDS if re.search(r"\w\Z", choice, re.ASCII) and "\\u" not in choice else "")
        for choice in sorted(choices, key=len, reverse=True)
    ]
    return "|".join(patterns) or "(?!)"
