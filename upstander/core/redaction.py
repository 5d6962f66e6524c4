"""Taking a person out of what others wrote, and nothing else with them."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from wordfreq import freq_to_zipf, get_frequency_dict, zipf_frequency

from upstander.core.folding import fold, fold_character
from upstander.core.traces import (
    CLAUSE,
    GAP,
    LEAST_WORDS,
    NAME,
    PART,
    QUOTATION,
    WORDS,
    Traces,
    letters,
    parts_of,
    without_gaps,
)

ERASED = "[erased]"
DISTINCT_ID = 6  # characters; a shorter id is too likely to be part of something else
_LONG_WORDS = 24  # bytes of letters and digits, which nobody else would hit upon
_RARE, _COMMON = 3.0, 5.0  # on the Zipf scale: "Zorblatt" is rare, "Emily" is between, and "Will" is common
_AFTER_A_NAME = frozenset("是的你他她在了也就都说真这那去和跟与吧啊呀呢吗被把给太不没还又很要会能别快滚们")
_LONG_NAME = 8
_SOLID = re.compile(f"{GAP}|(.)", re.DOTALL)
_REPOST = re.compile(r"(?://\s?|RT )[@＠]\Z")
_REPOSTED = re.compile(r"\s?[:：].*?(?=//\s?[@＠]|\Z)", re.DOTALL)
_JSON_STRING = re.compile(r'("(?:[^"\\]|\\.)*+"?)', re.DOTALL)
Find = tuple[int, int, bool]  # a span, and whether it is surely about the person


@dataclass(frozen=True)
class Context:
    """Where a text stands, which decides how much a likeness proves."""

    near: bool = False  # in a thread or an incident in which the person took part
    others: Collection[str] = ()  # the names of other people there
    about_them: bool = False  # a note, a reason or a message, in which even an unmarked copy is a quotation
    earlier: bool = True  # written before the erasure, so that what it reposts from them is theirs


@dataclass(frozen=True)
class Redaction:
    alias: str
    traces: Traces
    texts: Collection[str] = ()  # their posts, while those are still known

    def text(self, text: str, context: Context, *, doubtful_too: bool = False) -> tuple[str, bool]:
        """The text without them, and whether it still holds something that may or may not be them."""
        finds = [*self._names(text, context), *self._words(text, context)]
        finds.sort(key=lambda find: (find[0], not find[2], -find[1]))
        pieces, position, doubts = [], 0, False
        for start, end, sure in finds:
            doubts |= not (sure or doubtful_too) and end > position
            if (sure or doubtful_too) and end > position:
                pieces += [text[position:start], ERASED] if start >= position else []
                position = end
        return "".join([*pieces, text[position:]]), doubts

    def post_id(self, name: str) -> str:
        """A post may well have the number 7 without being about the user 7."""
        return self.identifier(name, DISTINCT_ID)

    def identifier(self, name: str, shortest: int = 1) -> str:
        """An id such as a thread's, with the alias in place of the person's id or name."""
        for length in sorted((n for n in self.traces.lengths if n >= shortest), reverse=True):
            for start in range(len(name) - length + 1):
                part, around = (
                    name[start : start + length],
                    (name[start - 1 : start], name[start + length :][:1]),
                )
                joins = str.isdigit if length >= DISTINCT_ID else str.isalnum
                if (
                    self.traces.has(NAME, fold(part))
                    and not any(map(joins, around))
                    and self.alias not in name
                ):
                    return name.replace(part, self.alias)
        return name

    def message(self, message: bytes) -> bytes:
        """A Kafka message, which may be JSON, broken JSON or anything else."""
        pieces = _JSON_STRING.split(message.decode(errors="surrogateescape"))
        for i, piece in enumerate(pieces):
            text = _unescaped(piece) if i % 2 else piece
            is_id = i % 2 and i > 2 and _unescaped(pieces[i - 2]).endswith("_id")
            redacted = self.identifier(text) if is_id else self.text(text, Context(True, about_them=True))[0]
            if redacted != text:
                pieces[i] = json.dumps(redacted) if i % 2 else redacted
        return "".join(pieces).encode(errors="surrogateescape")

    def _names(self, text: str, context: Context) -> Iterator[Find]:
        pieces = [*map(fold_character, text)]
        folded, places = "".join(pieces), [i for i, piece in enumerate(pieces) for _ in piece]
        others = {fold(name) for name in context.others}
        for start, end, kind in self._matches(folded, parts=context.near):
            name, first, last = " ".join(folded[start:end].split()), places[start], places[end - 1] + 1
            if any(name != other and _covers(other, name, folded, start) for other in others):
                continue
            whole = name[-1].isascii() or len(name) > 2 or _ends_here(folded[end : end + 1])
            theirs = whole and not any(name in (other, *parts_of(other)) for other in others)
            if kind == NAME and _follows_at_sign(folded, start):
                yield *_mention(text, places[start - 1], last, context), theirs
            elif (sure := _is_them(name, text, first, last, context)) is not None and (whole or context.near):
                yield first, last, sure and theirs

    def _matches(self, folded: str, *, parts: bool) -> Iterator[tuple[int, int, str]]:
        """Where a name or a part of one stands, whatever gaps it is written with."""
        solid = [found.start() for found in _SOLID.finditer(folded) if found[1]]
        for places in (range(len(folded)), solid):
            for i, length in product(range(len(places)), self.traces.lengths):
                if i + length > len(places) or _splits_a_word(folded, start := places[i]):
                    continue
                name = folded[start : (end := places[i + length - 1] + 1)]
                if _splits_a_word(folded, end) or folded[max(0, start - 1) : end + 1] == ERASED:
                    continue
                if places is solid:  # short Latin words run together by chance: "to m" is not Tom
                    loose = len(name) > length and (length >= _LONG_NAME or not name.isascii())
                    name = without_gaps(name) if loose else ""
                if name and self.traces.has(NAME, name):
                    yield start, end, NAME
                elif parts and places is not solid and self.traces.has(PART, name):
                    yield start, end, PART

    def _words(self, text: str, context: Context) -> Iterator[Find]:
        least = LEAST_WORDS if context.near else _LONG_WORDS
        spans = [found.span(found.lastindex or 0) for found in QUOTATION.finditer(text)]
        for start, end in [*spans, (0, len(text))] if context.about_them and text else spans:
            for first, last in [(start, end), *(found.span() for found in CLAUSE.finditer(text, start, end))]:
                if len((words := letters(text[first:last])).encode()) >= least and self._wrote(words):
                    yield first + text[first].isspace(), last, True
        # Unmarked, the same words may be another's own: a mob repeats its insults.
        for own in self.texts if context.near else ():
            if len(own.encode()) >= (least if context.about_them else _LONG_WORDS) and own in text:
                yield from (
                    (*found.span(), context.about_them) for found in re.finditer(re.escape(own), text)
                )

    def _wrote(self, words: str) -> bool:
        return self.traces.has(WORDS, words) or words in self._all_words

    @cached_property
    def _all_words(self) -> str:
        return " ".join(map(letters, self.texts))


def words_left(words: Iterable[str], before: str, after: str) -> tuple[str, ...]:
    """Of the words that drove a post's score, those that its redaction has not removed."""
    old, new = fold(before), fold(after)
    return tuple(word for word in words if fold(word) in new or fold(word) not in old)


def readable(message: bytes) -> str:
    """A message's text, with JSON's escapes undone and each of its strings in quotation marks."""
    pieces = _JSON_STRING.split(message.decode(errors="replace"))
    return "\n".join(f'{_unescaped(p)}\n"{_unescaped(p)}"' if i % 2 else p for i, p in enumerate(pieces))


def claimed(message: bytes, name: str) -> str | None:
    """A field of a message, even one that is cut short or otherwise not JSON."""
    if match := re.search(
        rb'"%b"\s{0,9}:\s{0,9}("(?:[^"\\]|\\.){0,1200}"|\d{1,200})' % name.encode(), message
    ):
        with suppress(ValueError):
            return str(json.loads(match[1])).strip()
    return None


def _mention(text: str, start: int, end: int, context: Context) -> tuple[int, int]:
    """The span of an @name, with the words that it reposts."""
    repost = _REPOST.search(text, max(0, start - 3), start + 1)
    if context.earlier and repost and (words := _REPOSTED.match(text, end)):
        return repost.start(), words.end()
    return start, end


def _is_them(name: str, text: str, start: int, end: int, context: Context) -> bool | None:
    """Whether a bare name surely means the person, only may, or (None) gives no cause to think so."""
    if len(name) < 2 or (name.isdecimal() and len(name) < DISTINCT_ID):
        return None
    zipf = zipf_frequency(name, "en") if name.isascii() else _chinese_zipf(without_gaps(name))
    if not name.isascii():
        return (zipf < _COMMON - 1) if context.near else (len(name) > 2 and zipf < _RARE)
    if zipf < _RARE and len(name) > 3:
        return True
    capital = text[start].isupper() and not text[start:end].isupper()
    previous = text[max(0, start - 3) : start].rstrip()[-1:]
    mid_sentence = previous.isalpha() or previous == ","
    if context.near:
        return " " in name or (capital and (zipf < _COMMON or mid_sentence))
    return False if " " in name or (capital and mid_sentence) else None


def _chinese_zipf(name: str) -> float:
    return float(freq_to_zipf(get_frequency_dict("zh", "small").get(name, 1e-9)))


def is_distinct(name: str) -> bool:
    """Whether an id or a name could hardly stand for anything else."""
    return len(name) >= DISTINCT_ID and (not name.isalpha() or zipf_frequency(name, "en") < _RARE)


def _follows_at_sign(folded: str, start: int) -> bool:
    return folded[start - 1 : start] == "@" and not _is_latin(folded[start - 2 : start - 1])


def _is_latin(character: str) -> bool:
    return character.isascii() and (character.isalnum() or character == "_")


def _splits_a_word(folded: str, place: int) -> bool:
    return place > 0 and _is_latin(folded[place - 1]) and _is_latin(folded[place : place + 1])


def _ends_here(following: str) -> bool:
    """Chinese has no spaces, and 李明 is also the start of 李明亮."""
    return not following.isalpha() or following.isascii() or following in _AFTER_A_NAME


def _covers(other: str, name: str, folded: str, start: int) -> bool:
    return name in other and (at := start - other.index(name)) >= 0 and folded.startswith(other, at)


def _unescaped(literal: str) -> str:
    for closed in (literal, f'{literal}"'):
        with suppress(ValueError):
            return str(json.loads(closed, strict=False))
    return literal.strip('"')
