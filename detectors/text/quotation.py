"""Finding the passages that a post quotes, in every common style."""

from detectors.text.characters import plain, visible
from detectors.text.handles import sentence_in, without_reply_prefixes
from detectors.text.markup import without_markup
from detectors.text.patterns import pattern
from detectors.text.revealing import reveal
from upstander.core.folding import fold_character

_MARK = pattern(
    r"(?P<repost>//\s?@(?P<name>[^\s:@/]{1,40}+)(?:\s?:|(?=\s))"
    r"|(?<![A-Za-z0-9])(?:(?i:[rq]t):?\s?@(?P<name>\w++)\s?:?|[RQ]T:)|^QT\s|(?m:^)[ \t]{0,8}>>>\s)"
    # Faces such as >_< and >:( are not quotations.
    r"|(?P<line>(?m:^)[ \t]{0,8}>[> ]{0,16}+(?![_.^~=:;w3-]{0,3}[<()]|\d{5}))"
    r"|(?P<open>(?i:\[quote(?:[= ](?P<name>[^\[\]\n]{0,80}+))?\]|<blockquote(?:\s[^<>]{0,200})?>)"
    r"|^「(?P<name>[^\n:「」]{1,20}+):(?=[^」]*+」\s*+(?:[-—]|\n|$))|[“„「『«〝❝])"
    r"|(?P<close>(?i:\[/quote\]|</blockquote>)|」\s{0,4}(?:[-—] ?){3,40}|[”」』»〞〟❞])"
    r'|(?P<straight>")|(?P<newline>\n)'
)
_KINDS = ("repost", "line", "open", "close", "straight", "newline")
_MAY_QUOTE = pattern(r'["“„「『«〝❝”」』»〞〟❞>]|\[[qQ/]|[/tT]:?\s?@|T[:\s]')


def split_quotations(text: str) -> tuple[str, list[str]]:
    """The author's own words in a raw text, and the passages that it quotes."""
    found = _passages(without_markup(visible(text)))
    own = " ".join(words for words, quoted in found if not quoted)
    return " ".join(without_reply_prefixes(own).split()), [words for words, quoted in found if quoted]


def mark_quotations(text: str) -> str:
    """Visible text with each quoted passage in ASCII double quotes, in place."""
    if not _MAY_QUOTE.search(text):
        return text
    marked = " ".join(f'"{words}"' if quoted else words for words, quoted in _passages(text))
    return pattern(r'(?<=\S") (?=[,.!?;:])').sub("", marked)


def fingerprint(text: str) -> str:
    """A text's folded letters and digits, without handles, links or reply prefixes.

    A quotation's fingerprint is a substring of the fingerprint of the post that it quotes. Words that a
    handle or a link spells do count, so they cannot be slipped into a true quotation. It may be empty.
    """
    text = reveal(mark_quotations(without_markup(visible(text))))
    text = pattern(r"[^\p{L}\p{N}]+").sub("", plain(text))
    # Each character is converted alone, because a phrase that a quotation cuts in two converts differently.
    return "".join(map(fold_character, text))


def _passages(text: str) -> list[tuple[str, bool]]:
    """The text's stretches in order, each with whether it is quoted. Quotations within quotations merge.

    A repost runs to the next repost or the end, a > line to the line's end, and a bracket to its partner.
    A bracket that never closes quotes nothing.
    """
    passages: list[tuple[str, bool]] = []
    pieces: list[str] = []
    within, depth, position = "", 0, 0

    def finish(quoted: bool) -> None:
        if words := " ".join("".join(pieces).split()):
            passages.append((words, quoted))
        pieces.clear()

    text = pattern(r'(["“„「『«〝❝”」』»〞〟❞])\1{2,}+').sub(r"\1", text)
    for mark in _MARK.finditer(text):
        pieces.append(text[position : mark.start()])
        kind, position = next(kind for kind in _KINDS if mark[kind]), mark.end()
        if (kind == "repost" and within in ("", "repost")) or (kind == "line" and not within):
            finish(bool(within))
            within = kind
        elif kind == "newline" and within == "line" and not text.startswith(">", position):
            finish(True)
            within = ""
        elif kind in ("open", "straight") and not within:
            finish(False)
            within, depth = kind, 1
        elif within in ("open", "straight") and kind == "open":
            depth += 1
        elif (within in ("open", "straight") and kind == "close") or within == kind == "straight":
            depth -= 1
            if not depth:
                finish(True)
                within = ""
        else:
            pieces.append(" ")
        if mark["name"]:
            pieces.append(sentence_in(mark["name"]) + " ")
    pieces.append(text[position:])
    finish(within in ("repost", "line"))
    return passages


def unwrapped(prepared: str) -> str:
    """A prepared text that is nothing but quotation, without the marks: it reads as its author's own."""
    pieces = prepared.split('"')
    if len(pieces) == 1 or any(map(str.strip, pieces[::2])):
        return prepared
    return " ".join(" ".join(pieces).split())
