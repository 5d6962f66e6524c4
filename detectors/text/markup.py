"""Removing Markdown, HTML and BBCode, and keeping the words that they style."""

from detectors.text.patterns import pattern

_MAY_HAVE_MARKUP = pattern(r"[*_|`<]|~~|\]\(|\[[A-Za-z]")
_LINKED_TEXT = pattern(r"!?\[([^\[\]]++)\]\(([^\s()\[\]]*+)\)")
_BREAK = pattern(r"(?i)</?(?:br|p|div|li)\s?/?>")
_STYLE = pattern(
    r"(?i)\|\||~~|`|>!|!<|</?(?:[abisu]|em|strong|span|font|del|sub|sup|code)(?: [a-z]++=[^<>]{0,300}+)?>"
)
_BBCODE = pattern(r"(?i)\[/?(?:[bisu]|spoiler|code|color|size)(?:=#?\w{1,12})?\]")
# Emphasis opens outside a word, so the asterisks of "f**k you b**ch" are not a pair.
_EMPHASIS = pattern(r"(?<![\w*])(\*{1,3}+|_{1,3}+)(?=[^\s*_])([^*_\n]++)(?<=\S)\1")
_BRACKETED_LETTERS = pattern(r"(?<=[A-Za-z])\[([a-z]{1,2})\]|\[([A-Za-z])\](?=[a-z])")


def without_markup(text: str) -> str:
    """The text as it is displayed. A link's address stays, after its words."""
    if not _MAY_HAVE_MARKUP.search(text):
        return text
    if "[/" in text:  # with no closing tag, [i] and [u] are words
        text = _BBCODE.sub("", text)
    text = _BRACKETED_LETTERS.sub(r"\1\2", _LINKED_TEXT.sub(r"\1 \2 ", text))
    return _EMPHASIS.sub(r"\2", _STYLE.sub("", _BREAK.sub("\n", text)))
