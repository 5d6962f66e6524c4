"""An erased person's traces: digests by which their names, threads and words can be known but not read."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from upstander.core.folding import fold

NAME, START, THREAD, WORDS, LETTER = "nstwl"
LEAST_WORDS = 10  # bytes of letters and digits; anything shorter could be anybody's
CLAUSE = re.compile(r"[^\n.,;:!?。，；：！？、…\"“”「」『』]+")
QUOTATION = re.compile(
    r"(?:^[ \t]{0,8}[>＞]|(?://\s?|\b[RQ]T\s)[@＠][^\s:：]{1,60}\s?[:：])((?:(?!//\s?[@＠]).)+)"
    r'|"([^"]+)"|[“「『«]([^“「『«”」』»]+)[”」』»]|\[quote[^\[\]]{0,80}\]([^\[]+)',
    re.MULTILINE,
)
_STARTS = re.compile(r"(?<![a-z0-9_])([a-z0-9_]+)|(?=([^\sa-z0-9_].?))")
_HANDLES = re.compile(r"@(?:([a-z0-9_]+)|(?=(\S.?)))")


@dataclass
class Traces:
    platform: str
    digests: set[str] = field(default_factory=set)
    lengths: set[int] = field(default_factory=set)  # of their names, folded

    def add(self, names: Iterable[str] = (), threads: Iterable[str] = (), texts: Iterable[str] = ()) -> None:
        for name in filter(None, map(fold, names)):
            self.lengths.add(len(name))
            self.digests |= {self.digest(NAME, name), self.digest(START, next(_starts(_STARTS, name)))}
        self.digests |= {self.digest(THREAD, thread) for thread in threads}
        self.digests |= {self.digest(WORDS, words) for text in texts for words in _passages(text)}

    def has(self, kind: str, value: str) -> bool:
        return self.digest(kind, value) in self.digests

    def digest(self, kind: str, value: str) -> str:
        data = f"{self.platform}\0{value}".encode(errors="replace")
        return kind + hashlib.blake2b(data, digest_size=12).hexdigest()

    def clues(self, text: str, *, thorough: bool) -> set[str]:
        """The digests that would show a text to be about somebody. Bare names need `thorough`."""
        starts = [*_starts(_STARTS if thorough else _HANDLES, fold(text))] if thorough or _names(text) else []
        quoted = (
            words for found in QUOTATION.finditer(text) for words in _passages(found[found.lastindex or 0])
        )
        return {
            *(self.digest(START, some) for start in starts for some in {start, start[0]}),
            *(self.digest(WORDS, words) for words in quoted),
        }


def letters(text: str) -> str:
    return "".join(filter(str.isalnum, fold(text)))


def _passages(text: str) -> set[str]:
    """A text whole and each of its clauses."""
    return {
        found
        for part in (text, *CLAUSE.findall(text))
        if len((found := letters(part)).encode()) >= LEAST_WORDS
    }


def _starts(pattern: re.Pattern[str], folded: str) -> Iterator[str]:
    return (found[1] or found[2] for found in pattern.finditer(folded))


def _names(text: str) -> bool:
    return "@" in text or "＠" in text
