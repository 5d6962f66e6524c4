"""An erased person's traces: digests by which their names, threads and words can be known but not read."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from upstander.core.folding import fold

NAME, START, THREAD, WORDS, LETTER, POST, PART = "nstwlpf"
LEAST_WORDS = 10  # bytes of letters and digits; anything shorter could be anybody's
CLAUSE = re.compile(r"[^\n.,;:!?。，；：！？、…\"“”「」『』]+")
QUOTATION = re.compile(
    r"^[ \t]{0,8}(?:[>＞]|&gt;)(.+(?:\n[ \t]{0,8}[>＞].*)*)"
    r"|(?://\s?|\b[RQ]T\s)[@＠][^\n:：@＠]{1,60}[:：]((?:(?!//\s?[@＠]).)+)"
    r"""|"([^"]+)"|(?<!\w)['‘]((?:[^'‘’]|(?<=\w)['’](?=\w))+)['’]"""
    r"|[“„「『«《【(（]([^“„「『«《【(（”」』»》】)）]+)[“”」』»》】)）]"
    r"|(?:\[quote[^\[\]]{0,80}\]|<blockquote[^<>]{0,200}>)([^\[<]+)",
    re.MULTILINE,
)
MAY_QUOTE = "[>＞\"'‘“„「『«《【(（]|[/T] ?[@＠]|\\[quote|&gt;"  # also for Postgres
GAP = r"(?:[\s_.·+-]|%20)"  # may come and go inside a name
_STARTS = re.compile(r"(?<![a-z0-9])([a-z0-9]+)|(?=([^\sa-z0-9].?))")


@dataclass
class Traces:
    platform: str
    digests: set[str] = field(default_factory=set)
    lengths: set[int] = field(default_factory=set)  # of their names, folded

    def add(
        self,
        names: Iterable[str] = (),
        threads: Iterable[str] = (),
        texts: Iterable[str] = (),
        posts: Iterable[str] = (),
    ) -> None:
        for name in map(fold, names):
            for kind, form in (
                (NAME, name),
                (NAME, without_gaps(name)),
                *((PART, p) for p in parts_of(name)),
            ):
                if form:
                    self.lengths.add(len(form))
                    self.digests |= {
                        self.digest(kind, form),
                        self.digest(START, next(_starts(form))),
                    }
        self.digests |= {self.digest(THREAD, thread) for thread in threads}
        self.digests |= {self.digest(POST, post_id) for post_id in posts}
        self.digests |= {self.digest(WORDS, words) for text in texts for words in _passages(text)}

    def has(self, kind: str, value: str) -> bool:
        return self.digest(kind, value) in self.digests

    def digest(self, kind: str, value: str) -> str:
        data = f"{self.platform}\0{value}".encode(errors="replace")
        return kind + hashlib.blake2b(data, digest_size=12).hexdigest()

    def clues(self, text: str) -> set[str]:
        """The digests that would show a text to be about somebody."""
        starts = {some for start in _starts(fold(text)) for some in (start, start[0])}
        quoted = (
            words for found in QUOTATION.finditer(text) for words in _passages(found[found.lastindex or 0])
        )
        return {
            *(self.digest(START, start) for start in starts),
            *(self.digest(WORDS, words) for words in quoted),
        }


def without_gaps(name: str) -> str:
    return re.sub(GAP, "", name)


def parts_of(name: str) -> list[str]:
    """The given name and the surname, where there are both."""
    return [part for part in name.split() if len(part) > 2 and part != name]


def letters(text: str) -> str:
    return "".join(filter(str.isalnum, fold(text)))


def _passages(text: str) -> set[str]:
    """A text whole and each of its clauses."""
    return {
        found
        for part in (text, *CLAUSE.findall(text))
        if len((found := letters(part)).encode()) >= LEAST_WORDS
    }


def _starts(folded: str) -> Iterator[str]:
    """Each Latin word, and each pair of other characters."""
    return (found[1] or found[2] for found in _STARTS.finditer(folded))
