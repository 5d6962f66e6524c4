"""Times as people and platforms spell them. What could mean two moments is refused."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal

from dateutil import parser

from upstander.core.post import UnreadablePostError
from upstander.core.read_options import DateOrder

_NUMBER = re.compile(r"\d{1,20}(\.\d{1,20})?", re.ASCII)
_CLOCK = r"(?:[ T,]+(\d.*))?"
_WHOLE = re.compile(rf"(\d{{1,4}})[-/. ] ?(\d\d?)[-/. ] ?(\d{{1,4}})\.?{_CLOCK}")
_YEARLESS = re.compile(rf"(\d\d?)[-/](\d\d?){_CLOCK}")
_DAYS_AGO = {"今天": 0, "today": 0, "昨天": 1, "yesterday": 1, "前天": 2}
_ON_A_DAY = re.compile(rf"({'|'.join(_DAYS_AGO)}) ?(\d.*)?")
_SECONDS = {
    "秒": 1,
    "second": 1,
    "分钟": 60,
    "minute": 60,
    "小时": 3600,
    "hour": 3600,
    "天": 86400,
    "day": 86400,
}
_AGO = re.compile(rf"(\d{{1,4}}) ?({'|'.join(_SECONDS)})(?:前|s? ago)")
_UNKNOWN = "is not a time that can be read; write it as 2024-03-05 20:14:07+08:00"


@dataclass(frozen=True)
class TimeParser:
    zone: tzinfo  # of times that give none
    order: DateOrder | None = None
    crawled_at: datetime | None = None

    def read(self, value: object) -> datetime:
        try:
            moment = value if isinstance(value, datetime) else self._read(value)
        except (ValueError, OverflowError, OSError):
            raise UnreadablePostError(_UNKNOWN) from None
        return moment if moment.tzinfo else moment.replace(tzinfo=self.zone)

    def _read(self, value: object) -> datetime:
        if not isinstance(value, str | int | float | Decimal) or len(text := str(value)) > 100:
            raise ValueError
        text = " ".join(unicodedata.normalize("NFKC", text).replace("−", "-").split())
        if _NUMBER.fullmatch(text):
            return _from_number(text)
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        if re.fullmatch(r"\d(\.\d+)?[eE]\+?\d+", text):
            raise UnreadablePostError(
                "was rounded by a spreadsheet; export it again with this column as text"
            )
        text = re.sub(r"(上午|下午) ?([\d:]+)", lambda m: f" {m[2]} {'am' if m[1] == '上午' else 'pm'}", text)
        if (relative := self._relative(text.lower())) is not None:
            return relative
        text = re.sub(r" ?日 ?", " ", re.sub(r" ?[年月] ?", "-", text)).strip()
        if whole := _WHOLE.fullmatch(text):
            return _at(self._day(*whole.groups()[:3]), whole[4])
        if yearless := _YEARLESS.fullmatch(text):
            now = self._now()
            month, day = map(
                int, (yearless[2], yearless[1]) if self.order == "DMY" else yearless.groups()[:2]
            )
            return _at(datetime(now.year - ((month, day) > (now.month, now.day)), month, day), yearless[3])
        # With the month in words. Two defaults show whether any part of the date came from them.
        first, second = (_parse(text, datetime(year, year % 10, year % 10)) for year in (2001, 2003))
        if (
            first != second
            or not re.search(r"[A-Za-z]{3}", text)
            or not re.search(r"(?<![+\d-])\d{4}|-\d{4}\b", text)
        ):
            raise ValueError
        return first

    def _relative(self, text: str) -> datetime | None:
        if text in ("刚刚", "just now"):
            return self._now()
        if ago := _AGO.fullmatch(text):
            return self._now() - timedelta(seconds=int(ago[1]) * _SECONDS[ago[2]])
        if day := _ON_A_DAY.fullmatch(text):
            return _at(self._now() - timedelta(days=_DAYS_AGO[day[1]]), day[2])
        return None

    def _now(self) -> datetime:
        if self.crawled_at is None:
            raise UnreadablePostError(
                "is relative, and means something only beside a crawl time; pass --crawled-at"
            )
        return self.crawled_at.astimezone(self.zone)

    def _day(self, *parts: str) -> datetime:
        a, b, c = map(int, parts)
        readings = {"YMD": (a, b, c), "DMY": (c, b, a), "MDY": (c, a, b)}
        orders = ["YMD"] if len(parts[0]) == 4 else [self.order] if self.order else list(readings)
        days = {}
        for order in orders:
            year, month, day = readings[order]
            with suppress(ValueError):
                if len(parts[0 if order == "YMD" else 2]) in (2, 4):
                    days[datetime(year + 2000 * (year < 100), month, day)] = order
        if len(days) > 1:
            could_be = " or ".join(f"{day.day} {day:%B %Y}" for day in days)
            raise UnreadablePostError(f"could be {could_be}; pass --date-order {' or '.join(days.values())}")
        if not days:
            raise ValueError
        return next(iter(days))


def _from_number(text: str) -> datetime:
    if len(text) in (8, 12, 14) and text.isdigit() and text.startswith("20"):
        return datetime.strptime(text.ljust(14, "0"), "%Y%m%d%H%M%S")
    if (number := float(text)) < 1e8:
        raise UnreadablePostError(
            "is too small for Unix time. If it is a spreadsheet's day number, format it as a date"
        )
    return datetime.fromtimestamp(number / (1e6 if number > 1e14 else 1e3 if number > 1e11 else 1), UTC)


def _at(day: datetime, clock: str | None) -> datetime:
    return _parse(
        f"{day:%Y-%m-%d} {clock or ''}", day.replace(hour=0, minute=0, second=0, microsecond=0, tzinfo=None)
    )


def _parse(text: str, default: datetime) -> datetime:
    # dateutil reads "GMT+8" as eight hours behind, and guesses at names such as CST.
    return parser.parse(re.sub(r"(?:GMT|UTC) ?(?=[+-]\d)", "", text), default=default, tzinfos=_offset_only)


def _offset_only(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise UnreadablePostError(
            "names its zone by letters, which can mean several; give an offset such as +08:00"
        )
    return offset
