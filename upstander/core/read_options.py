"""What a person can tell the reader about a feed."""

import io
import re
from datetime import UTC, timedelta, timezone, tzinfo
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from upstander.core.post import Id, Post

Format = Literal["jsonl", "json", "csv", "tsv", "xlsx", "whatsapp", "lines"]
DateOrder = Literal["DMY", "MDY", "YMD"]
MAPPABLE = (*Post.model_fields, "crawled_at", "label", "role")


def zone_of(name: str) -> tzinfo:
    if name.upper() in ("UTC", "Z"):
        return UTC
    if offset := re.fullmatch(r"([+-])(\d\d?):?([0-5]\d)?", name):
        return timezone(int(offset[1] + "1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    try:
        return ZoneInfo(name)
    except (LookupError, OSError, ValueError):
        raise ValueError("give a zone such as Asia/Shanghai, or an offset such as +08:00") from None


def _zone(name: str) -> str:
    zone_of(name)
    return name


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise ValueError("is not known; give one such as gb18030, utf-16 or cp1252") from None
    return name


def _mappable(fields: dict[str, str]) -> dict[str, str]:
    if unknown := fields.keys() - set(MAPPABLE):
        raise ValueError(
            f"{min(unknown)} is not a field. Write FIELD=COLUMN, with one of: {', '.join(MAPPABLE)}"
        )
    return fields


class ReadOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Format | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] = "utf-8"
    map: Annotated[dict[str, str], AfterValidator(_mappable)] = {}
    thread: Id | None = None
    platform: Id | None = None
    time_zone: Annotated[str, AfterValidator(_zone)] | None = None
    date_order: Annotated[DateOrder, BeforeValidator(lambda order: str(order).upper())] | None = None
    crawled_at: str | None = None
