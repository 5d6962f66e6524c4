"""Finding the passages that a post quotes, in every common style."""

from detectors.text.characters import plain, visible, without_look_alikes
from detectors.text.patterns import pattern
from upstander.folding import fold_character

_REPLY_PREFIX = pattern(r"回[复覆復]\s?@[^\s:]{1,40}\s?:")
_LINK = pattern(r"https?://[!#-;=?-~]+|(?<![A-Za-z])URL(?![A-Za-z])")
_HANDLE = pattern(r"(?<![A-Za-z0-9@*])@[A-Za-z0-9_]+|@[\w-]{1,30}(?=[\s:])")
_MARK = pattern(
    r"(?P<repost>//\s?@[^\s:@/]{1,40}(?:\s?:|(?=\s))"
    r"|(?<![A-Za-z0-9])(?:(?i:[rq]t):?\s?@\w{1,40}\s?:?|[RQ]T:)|^QT\s|(?m:^)[ \t]{0,8}>>>\s)"
    # Faces such as >_< and >:( are not quotations.
    r"|(?P<line>(?m:^)[ \t]{0,8}>[> ]{0,16}+(?![_.^~=:;w3-]{0,3}[<()]|\d{5}))"
    r"|(?P<open>(?i:\[quote(?:[= ][^\[\]\n]{0,80})?\]|<blockquote(?:\s[^<>]{0,200})?>)"
    r"|^「[^\s:「」]{1,20}:(?=[^」]*+」\s*+(?:[-—]|\n|$))|[“„「『«〝❝])"
    r"|(?P<close>(?i:\[/quote\]|</blockquote>)|」\s{0,4}(?:[-—] ?){3,40}|[”」』»〞〟❞])"
    r'|(?P<straight>")|(?P<newline>\n)'
)
_MAY_QUOTE = pattern(r'["“„「『«〝❝”」』»〞〟❞>\[@]|T[:\s]')


def split_quotations(text: str) -> tuple[str, list[str]]:
    """The author's own words in a raw text, and the passages that it quotes."""
    found = _passages(visible(text))
    own = " ".join(words for words, quoted in found if not quoted)
    return " ".join(_REPLY_PREFIX.sub(" ", own).split()), [words for words, quoted in found if quoted]


def mark_quotations(text: str) -> str:
    """Visible text with each quoted passage in ASCII double quotes, in place."""
    if not _MAY_QUOTE.search(text):
        return text
    return " ".join(f'"{words}"' if quoted else words for words, quoted in _passages(text))


def fingerprint(text: str) -> str:
    """A text's folded letters and digits, without handles, links or reply prefixes.

    A quotation's fingerprint is a substring of the fingerprint of the post that it quotes.
    """
    text = " ".join(words for words, _ in _passages(visible(text)))
    text = _HANDLE.sub(" ", _LINK.sub(" ", _REPLY_PREFIX.sub(" ", text)))
    text = pattern(r"[^\p{L}\p{N}]+").sub("", plain(without_look_alikes(text)))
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
        if words := "".join(pieces).strip():
            passages.append((words, quoted))
        pieces.clear()

    for mark in _MARK.finditer(text):
        pieces.append(text[position : mark.start()])
        kind, position = mark.lastgroup or "", mark.end()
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
            pieces.append("\n" if kind == "newline" else " ")
    pieces.append(text[position:])
    finish(within in ("repost", "line"))
    return passages
