"""Cursor paging: a cursor holds the sort key of the last row, so a page costs the same at any depth."""

import base64
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, Field, TypeAdapter
from pydantic_core import to_json
from sqlalchemy import ColumnElement, Select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from upstander.core.errors import InvalidError
from upstander.core.post import Id, Moment

M = TypeVar("M", bound=BaseModel)
Serial = Annotated[int, Field(ge=0, lt=2**63)]
_READERS: dict[type, TypeAdapter[Any]] = {
    int: TypeAdapter(Serial),
    str: TypeAdapter(Id),
    datetime: TypeAdapter(Moment),
}
_LIST = TypeAdapter(list[Any])


class Paging(BaseModel):
    cursor: str | None = Field(None, max_length=2000, description="`next_cursor` of the page before.")
    limit: int = Field(50, ge=1, le=500)


class Page(BaseModel, Generic[M]):
    items: list[M]
    next_cursor: str | None


async def fetch_page(
    connection: AsyncConnection,
    query: Select[*tuple[Any, ...]],
    key: Sequence[ColumnElement[Any]],
    paging: Paging,
    kind: type[M],
    *,
    descending: bool = False,
) -> Page[M]:
    """`key` must be unique among the rows."""
    if paging.cursor:
        last = _decode(paging.cursor, key)
        query = query.where(tuple_(*key) < last if descending else tuple_(*key) > last)
    query = query.add_columns(*(part.label(f"key_{i}") for i, part in enumerate(key)))
    order = [part.desc() for part in key] if descending else key
    rows = (await connection.execute(query.order_by(*order).limit(paging.limit + 1))).all()
    return Page(
        items=[kind(**row._asdict()) for row in rows[: paging.limit]],
        next_cursor=encode(rows[-2][-len(key) :]) if len(rows) > paging.limit else None,
    )


def encode(values: Sequence[Any]) -> str:
    return base64.urlsafe_b64encode(to_json(values)).decode().rstrip("=")


def _decode(cursor: str, key: Sequence[ColumnElement[Any]]) -> tuple[Any, ...]:
    try:
        values = _LIST.validate_json(base64.urlsafe_b64decode(cursor + "=="))
        return tuple(
            _READERS[part.type.python_type].validate_python(v) for part, v in zip(key, values, strict=True)
        )
    except ValueError:
        raise InvalidError("That cursor is not from this list. Start again from its first page.") from None
