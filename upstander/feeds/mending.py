"""Making a value fit a post. If it were refused instead, its author could use that to hide abuse."""

import hashlib
from datetime import datetime, tzinfo
from typing import Any

from pydantic import TypeAdapter, ValidationError

from upstander.core.post import MAX_ID_CHARACTERS, MAX_TEXT_CHARACTERS, Id, Moment, UnreadablePostError
from upstander.feeds.times import TimeParser

_ID: TypeAdapter[str] = TypeAdapter(Id)
_MOMENT: TypeAdapter[datetime] = TypeAdapter(Moment)
_FIRST_YEAR = 2000
_KEPT, _DIGEST = 150, 32  # characters of an id that does not fit
_OVERLAP = 500  # so that a sentence on a boundary is whole in one part


def without_nul(text: str) -> str:
    """Postgres stores no NUL. A zero-width space looks the same, and the models see through it."""
    return text.replace("\0", "\u200b")


def fitting_parts(text: str) -> list[str]:
    """A text that is too long for a post, as overlapping parts that fit. Blank parts are left out."""
    starts = range(0, len(text) - _OVERLAP, MAX_TEXT_CHARACTERS - _OVERLAP)
    parts = (text[start : start + MAX_TEXT_CHARACTERS] for start in starts)
    return list(filter(str.strip, parts)) or [text[:_OVERLAP]]


def fitting_name(name: str) -> str:
    return without_nul(name)[:MAX_ID_CHARACTERS]


def fitting_id(value: Any) -> str | None:
    """An id that is too long or unprintable gets the same stand-in each time, so replies still find it."""
    try:
        return _ID.validate_python(value)
    except ValidationError:
        if not isinstance(value, str) or not value.strip():
            return None
    digest = hashlib.sha256(value.encode(errors="surrogatepass")).hexdigest()[:_DIGEST]
    return f"{''.join(filter(str.isprintable, value[:_KEPT]))}#{digest}"


def fitting_time(value: Any, zone: tzinfo) -> datetime | None:
    """None unless it is plainly a time at which a post could have been written."""
    try:
        moment = _MOMENT.validate_python(TimeParser(zone).read(value))
    except (UnreadablePostError, ValidationError):
        return None
    return moment if moment.year >= _FIRST_YEAR else None
