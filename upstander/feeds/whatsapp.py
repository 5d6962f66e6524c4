"""A chat as WhatsApp exports it. It publishes no format, and each system and language writes its own."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date
from functools import lru_cache
from itertools import chain

from upstander.core.post import MAX_MESSAGE_BYTES, UnreadablePostError
from upstander.core.read_options import DateOrder
from upstander.feeds.rows import BadRow, Row, Rows
from upstander.feeds.text import Lines
from upstander.feeds.times import TimeParser

# Android: 05/03/2026, 12:14 - Name: text        iOS: [3/5/26, 12:14:07 PM] Name: text
_HEADING = re.compile(
    r"[\u200e\u200f]*(?P<ios>\[)?[\u200e\u200f]*"
    r"(?P<date>\d{1,4}\u200f?[-/.年] ?\d\d?\u200f?[-/.月] ?\d{1,4})[.日]?[,،]?\s"
    r"(?P<before>[^\d\s]{1,4}\s?)?(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d))?"
    r"(?P<after>\s?(?i:[ap]\.?\s?m\.?|[صم]|vorm\.|nachm\.))?(?(ios)\]|(?:\s[-–]|:))\s"
)
_MORNING = re.compile("(?i)^a[.m ]|上午|凌晨|清晨|早上|午前|오전|ص|vorm|ÖÖ")
_AFTERNOON = re.compile("(?i)^p[.m ]|下午|中午|傍晚|晚上|午後|오후|م|nachm|ÖS")
# A name may have a nickname in quotation marks. A colon inside them is in a system line's subject.
_SENDER = re.compile(r'((?:[^\n:"“”„«]|["“„«][^\n:"“”„«»]{0,50}["“”»]){1,100}):(?:\s|$)')
_DIRECTION = re.compile("[\u200e\u200f\u202a-\u202e\u2066-\u2069]")
# What WhatsApp wrote, not the sender. iOS puts U+200E before it in any language. Android marks nothing.
_OMITTED = "m[eéií]di|omitted|媒[体體]|[影图圖][音像片]|メディア|미디어|медиа"
_ATTACHED = "file attached|Datei angehängt|archivo adjunto|fichier joint|arquivo anexado|[文附]件.{0,4}"
_GONE = (
    "null|This message was deleted|You deleted this message|Missed (voice|video) call"
    "|Diese Nachricht wurde gelöscht|Se eliminó este mensaje|Ce message a été supprimé|Mensagem apagada"
    "|[这這此].{0,2}[消信訊]息已被?[删刪]除"
)
_EDITED = "was edited|wurde bearbeitet|editó este mensaje|été modifié|Mensagem editada|已[编編][辑輯]"
_NOT_THEIRS = re.compile(
    r"\A\u200e(?![@\u2068\u202a]).*|\u200e(<[^<>\n]{1,200}>|\w{1,20} omitted)$"
    rf"|\A<[^<>\n]{{0,20}}({_OMITTED})[^<>\n]{{0,20}}>$"
    rf"|\A.{{1,100}}\.\w{{2,4}} \(({_ATTACHED})\)$"
    rf"|\A({_GONE})[.。]?\Z"
    rf"|<[^<>\n]{{0,30}}({_EDITED})\.?>\Z",
    re.IGNORECASE | re.MULTILINE,
)
# Of those, the notes that stand for a picture or another file.
_ATTACHMENT = re.compile(
    rf"\A[<\u200e].{{0,20}}({_OMITTED}|省略|略去|weggelassen|omitid|absente).{{0,20}}$"
    rf"|\u200e(<[^<>\n]{{1,200}}\.\w{{2,4}}>|\w{{1,20}} omitted)$"
    rf"|\A.{{1,100}}\.\w{{2,4}} \(({_ATTACHED})\)$",
    re.IGNORECASE | re.MULTILINE,
)
_LOOK_AHEAD = 4_000_000  # characters that are held while the dates could still be read two ways
_FIRST_YEAR = 2009  # WhatsApp's


@dataclass
class _Message:
    number: int
    heading: re.Match[str]
    lines: list[str] = field(default_factory=list)
    size: int = 0

    @property
    def date(self) -> str:
        return _DIRECTION.sub("", self.heading["date"])


def is_chat(lines: Sequence[str]) -> bool:
    """Whether a file that starts with these lines is one."""
    headings = [_HEADING.match(line) for line in lines]
    sent = sum(bool(each and _SENDER.match(each.string, each.end())) for each in headings)
    return sent >= (1 if headings and headings[0] else 3)


def chat_rows(lines: Lines, order: DateOrder | None, notice: Callable[[str], None]) -> Rows:
    messages, held = _messages(lines), list[_Message | BadRow]()
    order = order or _date_order(messages, held, notice)
    for message in chain(held, messages):
        if isinstance(message, BadRow):
            yield message
        elif fault := lines.fault(raw := "".join(message.lines)):
            yield BadRow(f"line {message.number}", fault, raw)
        else:
            yield _row(message, raw[message.heading.end() :], order)


def _messages(lines: Lines) -> Iterator[_Message | BadRow]:
    """A line with no heading goes on with the message before it. So does one pasted from the other system."""
    message = None
    for line in lines:
        heading = _HEADING.match(line)
        if heading and (not message or heading["ios"] == message.heading["ios"]):
            if message:
                yield message
            message = _Message(lines.number, heading)
        if not message:
            if line.strip():
                yield BadRow(f"line {lines.number}", "it comes before the chat's first message", line)
        elif message.size <= MAX_MESSAGE_BYTES + 2:  # enough to see that it is too long
            message.lines.append(line)
            message.size += len(line)
    if message:
        yield message


def _row(message: _Message, body: str, order: DateOrder | None) -> Row:
    heading, body = message.heading, re.sub(r"\r\n?", "\n", body).rstrip()
    hour, half = int(heading["hour"]), f"{heading['before'] or ''}{heading['after'] or ''}".strip()
    half = " ".join(half.split())
    if (afternoon := _AFTERNOON.search(half)) or _MORNING.search(half):
        hour = hour % 12 + 12 * bool(afternoon)
    day = order and _day(message.date, order)
    sender = _SENDER.match(body := body if heading["ios"] else _DIRECTION.sub("", body))
    name, text = (sender[1], _NOT_THEIRS.sub("", body[sender.end() :])) if sender else ("", "")
    fields = {
        "whatsapp_sender": " ".join(_DIRECTION.sub("", name).removeprefix("~").split()),
        "message": _DIRECTION.sub("", text).strip(),
        "sent": f"{day or message.date} {hour:02}:{heading['minute']}:{heading['second'] or '00'}",
    }
    if sender and (attached := _ATTACHMENT.search(body[sender.end() :])):
        fields["attachment"] = _DIRECTION.sub("", attached[0]).strip("<> ")
    return Row(f"line {message.number}", fields)


def _date_order(
    messages: Iterator[_Message | BadRow], held: list[_Message | BadRow], notice: Callable[[str], None]
) -> DateOrder | None:
    """Read ahead, into `held`, until a date can be read only one way. Failing that, go by their style."""
    orders: list[DateOrder] = ["DMY", "MDY"]
    size, steps, first, last = 0, dict.fromkeys(orders, 0), None, None
    for message in messages:
        held.append(message)
        size += 100 + (len(message.raw) if isinstance(message, BadRow) else message.size)
        if isinstance(message, _Message) and (not last or last.date != message.date):
            days = {order: day for order in orders if (day := _day(message.date, order))}
            if re.match(r"\d{4}", message.date) or (not days and _day(message.date, "YMD")):
                return "YMD"
            if len(days) == 1:
                return next(iter(days))
            for order, day in days.items():  # a chat is in order of time
                steps[order] += bool(last and (before := _day(last.date, order)) and day < before)
            first, last = first or message, message
        if size > _LOOK_AHEAD:
            break
    if len(forwards := [order for order in orders if not steps[order]]) == 1:
        return forwards[0]
    if guess := first and _usual_order(first):
        notice(
            f"The chat's dates could be day or month first. They are read as {guess}, as phones that write "
            "them in this style mean them. If that is wrong, pass --date-order."
        )
    return guess or None


def _usual_order(message: _Message) -> DateOrder | None:
    """Phones that put the month first write 3/5/26, 8:14 PM. Those that write 05/03 or 5.3. do not."""
    if re.search(r"^0|/0\d/|^\d\d/\d\d/\d{4}|[-.]", message.date):
        return "DMY"
    after = (message.heading["after"] or "").strip()
    return ("MDY" if after in ("AM", "PM") else "DMY") if after else None


@lru_cache(maxsize=64)
def _day(written: str, order: DateOrder) -> date | None:
    try:
        day = TimeParser(UTC, order).read(written).date()
    except UnreadablePostError:
        return None
    return day if day.year >= _FIRST_YEAR else None
