"""Cursor paging: a cursor holds the sort key of the last row, so a page costs the same at any depth."""

import base64
from collections.abc import Sequence
from datetime import date, datetime
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, Field, TypeAdapter, model_validator
from pydantic_core import to_json
from sqlalchemy import BigInteger, ColumnElement, Select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from upstander.core.errors import InvalidError
from upstander.core.post import Id, Moment

M = TypeVar("M", bound=BaseModel)
Serial = Annotated[int, Field(ge=0, lt=2**63)]
FIRST_DAY, LAST_DAY = date(1970, 1, 1), date(2200, 1, 1)
Day = Annotated[date, Field(ge=FIRST_DAY, le=LAST_DAY)]
_READERS: dict[type, TypeAdapter[Any]] = {
    int: TypeAdapter(Annotated[int, Field(ge=-(2**31), lt=2**31)]),
    str: TypeAdapter(Id),
    datetime: TypeAdapter(Moment),
}
_BIG: TypeAdapter[int] = TypeAdapter(
    Annotated[int, Field(ge=-(2**63), lt=2**63)]
)  # a priority may be negative
_LIST = TypeAdapter(list[Any])


class Form(BaseModel):
    """The parameters of an address."""

    @model_validator(mode="before")
    @classmethod
    def _blank_means_absent(cls, data: Any) -> Any:
        """A form sends its empty fields too."""
        if not isinstance(data, dict):
            return data
        return {name: value for name, value in data.items() if value not in ("", [""])}


class Paging(Form):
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
        last = decode(paging.cursor, key)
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


def decode(cursor: str, key: Sequence[ColumnElement[Any]]) -> tuple[Any, ...]:
    try:
        values = _LIST.validate_json(base64.urlsafe_b64decode(cursor + "=="))
        readers = [_BIG if isinstance(p.type, BigInteger) else _READERS[p.type.python_type] for p in key]
        return tuple(reader.validate_python(value) for reader, value in zip(readers, values, strict=True))
    except ValueError:
        raise InvalidError("That cursor is not from this list. Start again from its first page.") from None
