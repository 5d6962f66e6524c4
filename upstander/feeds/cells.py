"""Undoing what spreadsheets and web pages do to ids and text, or refusing it where that cannot be done."""

import html
import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal

from upstander.core.post import UnreadablePostError

SPREADSHEET_DIGITS = 15
ROUNDED = (
    "was rounded by a spreadsheet such as Excel, so different ids may now look the same; "
    "export it again with this column as text"
)
_EXPONENT = re.compile(r"\d([.,]\d+)?[eE]\+\d+|\d[.,]\d+[eE]\d+")
_WRAPPED = re.compile(r"""="(.*)"|'(\d+)""")
_WITH_POINT = re.compile(r"(\d+)\.0+")
_NOTHING = {"nan", "null", "none", "n/a", "#n/a", "\\n", "<na>"}
_ERRORS = {"#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#NULL!", "#ERROR!", "#SPILL!"}
# Only real tags: "<you idiot>" and "<3" are somebody's words.
_TAG = re.compile(
    r"</?(a|b|blockquote|br|code|del|div|em|font|i|img|li|ol|p|pre|span|strong|u|ul)"
    r"""((?:\s+[\w:-]{1,40}=(?:"[^"<]*"|'[^'<]*'|[^\s"'<>]+))*)\s*/?>""",
    re.IGNORECASE,
)
_ALT = re.compile(r"""\balt=(?:"([^"]*)"|'([^']*)'|([^\s/]+))""")
_BETWEEN_LINKS = re.compile(r"""[,;](?=\s|https?://|$)|[\s"']""")
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|\w{2,10});")


@dataclass(frozen=True)
class Damaged:
    """A cell whose value is lost. It matters only if its column is used."""

    cause: str


def intact(value: object) -> object:
    if isinstance(value, Damaged):
        raise UnreadablePostError(value.cause)
    if isinstance(value, str) and value in _ERRORS:
        raise UnreadablePostError(
            "holds a spreadsheet's error in place of its value; export it again as text"
        )
    return value


def is_nothing(value: object) -> bool:
    """Whether it is a program's word for a missing value. No program writes Nan, which is a name."""
    return isinstance(value, str) and value.strip().lower() in _NOTHING and value.strip() != "Nan"


def as_id(value: object) -> object:
    if isinstance(value, float | Decimal):
        if not abs(value) < 10**SPREADSHEET_DIGITS:
            raise UnreadablePostError(ROUNDED)
        value = str(value)
    if not isinstance(value, str):
        return value
    text = value.strip()
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[1] or wrapped[2] or ""
    if text.isdecimal():
        return unicodedata.normalize("NFKC", text)
    whole = _WITH_POINT.fullmatch(text)
    if _EXPONENT.fullmatch(text) or (whole and len(whole[1]) > SPREADSHEET_DIGITS):
        raise UnreadablePostError(ROUNDED)
    return whole[1] if whole else text


def looks_rounded(post_id: str) -> bool:
    """So does one real 16-digit id in ten: it takes a second post with the same id to tell."""
    return post_id.isdecimal() and len(post_id.rstrip("0")) <= SPREADSHEET_DIGITS < len(post_id)


def links(value: object) -> list[str]:
    """The web links in a list, or in a cell that has commas or spaces between them. Not a file's path."""
    items = value if isinstance(value, list) else [value]
    pieces = (piece for item in items if isinstance(item, str) for piece in _BETWEEN_LINKS.split(item))
    return [piece for piece in pieces if re.match(r"https?://\w", piece)]


def without_html(text: str) -> str:
    """An emoticon's picture becomes its name."""

    def replace(tag: re.Match[str]) -> str:
        if tag[1].lower() == "img":
            return "".join(filter(None, alt.groups())) if (alt := _ALT.search(tag[2])) else ""
        return "\n" if tag[1].lower() in ("br", "p", "div", "li", "blockquote", "pre") else ""

    reduced, tags = _TAG.subn(replace, text)
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), reduced.strip() if tags else text)
