"""A post as it arrives, and what the models made of it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from operator import attrgetter
from typing import Annotated, Any, Self

from msgspec import Struct, structs
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError, model_validator

from upstander.core.errors import UpstanderError, explain
from upstander.core.signals import Signals

MAX_MESSAGE_BYTES = 256 * 1024
MAX_TEXT_CHARACTERS = 20_000
MAX_ID_CHARACTERS = 200
MAX_LINK_CHARACTERS, MAX_MEDIA = 2000, 20
UNREAD = "und"  # the language of a post that has media and no text
_LANGUAGE_NAMES = {
    "eng": "en",
    "english": "en",
    "zho": "zh",
    "chi": "zh",
    "cmn": "zh",
    "chinese": "zh",
    "cn": "zh",
}


class UnreadablePostError(UpstanderError):
    """Says why, without quoting the post."""


def _exact(value: object) -> object:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float):
        raise ValueError("a number with a fraction or exponent may have lost digits; send the id as a string")
    return str(value) if isinstance(value, int) and not isinstance(value, bool) else value


def _printable(value: str) -> str:
    if not value.isprintable() and re.search(r"[\x00-\x1f\x7f-\x9f]", value):
        raise ValueError("contains a control character")
    return value


def storable(value: str) -> str:
    if "\x00" in value:
        raise ValueError("contains a NUL character")
    return value


def _utc(moment: datetime) -> datetime:
    if not 1970 <= moment.year <= 2200:
        raise ValueError("must be between the years 1970 and 2200")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def primary_language(tag: str) -> str | None:
    primary = re.split(r"[-_]", tag.lower())[0]
    return None if primary in ("", "und", "auto", "unknown") else _LANGUAGE_NAMES.get(primary, primary)


def _link(value: object) -> str | None:
    """Programs may use these names for something else, and a post is not refused for that."""
    value = value.get("url") if isinstance(value, dict) else value
    usable = isinstance(value, str) and len(value) <= MAX_LINK_CHARACTERS and value.strip().isprintable()
    return (str(value).strip() or None) if usable else None


def _links(value: object) -> tuple[str, ...]:
    return tuple(filter(None, map(_link, value if isinstance(value, list | tuple) else [value])))[:MAX_MEDIA]


Id = Annotated[
    str,
    Field(min_length=1, max_length=MAX_ID_CHARACTERS),
    BeforeValidator(_exact),
    AfterValidator(_printable),
]
Moment = Annotated[datetime, AfterValidator(_utc)]


class Post(BaseModel, frozen=True):
    """The JSON object on the posts topic. docs/integrating.md describes each field."""

    id: Id
    text: Annotated[str, Field(max_length=MAX_TEXT_CHARACTERS), AfterValidator(storable)]
    platform: Id = "default"
    thread_id: Id | None = None
    parent_id: Id | None = None
    author_id: Id | None = None
    author_name: Annotated[str, Field(max_length=MAX_ID_CHARACTERS), AfterValidator(storable)] | None = None
    target_id: Id | None = None
    created_at: Moment | None = None
    language: Annotated[Id, AfterValidator(primary_language)] | None = None
    edited_at: Moment | None = None
    deleted: bool = False
    url: Annotated[str | None, BeforeValidator(_link)] = None
    media: Annotated[tuple[str, ...], BeforeValidator(_links)] = ()

    @classmethod
    def of_texts(cls, texts: Iterable[str], language: str | None = None) -> list["Post"]:
        """Posts for scoring alone, so without the limits on what is stored."""
        language = language and primary_language(language)
        return [cls.model_construct(id=str(i), text=text, language=language) for i, text in enumerate(texts)]

    @model_validator(mode="before")
    @classmethod
    def _blank_means_absent(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            raise ValueError("a post is a JSON object")
        given = {
            name: value
            for name, value in data.items()
            if (value.strip() if isinstance(value, str) else value is not None)
        }
        if isinstance(data.get("text"), str) or given.get("deleted") is True or given.get("media"):
            given["text"] = data.get("text") or ""
        return given


def parse_post(message: bytes | None) -> Post:
    if message is None:
        raise UnreadablePostError(
            'the message has no value (a tombstone); to delete a post, send "deleted": true'
        )
    if len(message) > MAX_MESSAGE_BYTES:
        raise UnreadablePostError(f"the message is over the limit of {MAX_MESSAGE_BYTES:,} bytes")
    try:
        return Post.model_validate_json(message.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise UnreadablePostError(f"not UTF-8 at byte {error.start}; save or send it as UTF-8") from None
    except ValidationError as error:
        raise UnreadablePostError(explain(error)) from None


@dataclass(frozen=True, slots=True)
class Verdict:
    """`score` and `flagged` are None for a language that no model reads: unknown, not harmless."""

    language: str
    score: float | None = None
    flagged: bool | None = None
    threat: bool = False
    words: tuple[str, ...] = ()
    model: str | None = None
    hostility: int | None = None
    harms: tuple[str, ...] = ()
    distress: bool = False
    quoting: bool = False  # it is flagged only for words that it quotes, which may be somebody else's
    signals: Signals = field(default=(), repr=False)
    terms: tuple[str, ...] = ()  # of the platform's own, which made it abuse or were left out as harmless


VERDICT_FIELDS = tuple(each.name for each in fields(Verdict))
_VERDICT = attrgetter(*VERDICT_FIELDS)
# An edit or a deletion may leave out any of these, and may arrive before the original.
SOURCED_FIELDS = ("text", "thread_id", "parent_id", "author_id", "author_name", "target_id", "created_at")
FROM_REVISION, FROM_ORIGINAL = 1, 2


class ScoredPost(Struct, frozen=True, gc=False):
    """A post with its defaults filled in and its verdict: what is stored, and what decisions read."""

    platform: str
    id: str
    thread_id: str
    parent_id: str | None
    author_id: str | None
    author_name: str | None
    target_id: str | None
    text: str
    created_at: datetime
    edited_at: datetime | None
    deleted: bool
    language: str
    score: float | None
    flagged: bool | None
    threat: bool
    words: tuple[str, ...]
    model: str | None
    hostility: int | None = None
    harms: tuple[str, ...] = ()
    distress: bool = False
    quoting: bool = False
    signals: Signals = ()
    edited: bool = False  # some version is an edit, even if it is not the one that stands
    erased: bool = False  # its author has been erased, so no version of it is taken again
    arrived_at: datetime | None = None  # None for history, whose dates are trusted
    sources: tuple[int, ...] = ()  # for each of SOURCED_FIELDS, which sort of version gave it, or 0
    url: str | None = None
    media: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()

    @property
    def moment(self) -> datetime:
        """The time that rules go by. A live post's author may have chosen its date."""
        return self.arrived_at or self.created_at

    def replace(self, **changes: object) -> Self:
        return structs.replace(self, **changes)

    def as_json(self) -> str:
        """As it could be sent again."""
        return Post(**{name: getattr(self, name) for name in Post.model_fields}).model_dump_json()


def with_verdict(post: Post, verdict: Verdict, arrived_at: datetime, *, live: bool = False) -> ScoredPost:
    """A reply with no thread is filed under its parent's id until the parent's own thread is known."""
    parent_id = None if post.parent_id == post.id else post.parent_id
    thread_id = None if post.thread_id == parent_id else post.thread_id
    given = (
        post.text,
        thread_id,
        parent_id,
        post.author_id,
        post.author_name,
        post.target_id,
        post.created_at,
    )
    source = FROM_REVISION if post.edited_at or post.deleted else FROM_ORIGINAL
    return ScoredPost(
        platform=post.platform,
        id=post.id,
        thread_id=post.thread_id or parent_id or post.id,
        parent_id=parent_id,
        author_id=post.author_id,
        author_name=post.author_name,
        target_id=post.target_id,
        text=post.text,
        created_at=post.created_at or arrived_at,
        edited_at=post.edited_at,
        deleted=post.deleted,
        edited=post.edited_at is not None,
        url=post.url,
        media=post.media,
        arrived_at=arrived_at if live else None,
        sources=tuple([source if value else 0 for value in given]),
        **dict(zip(VERDICT_FIELDS, _VERDICT(verdict), strict=True)),
    )
