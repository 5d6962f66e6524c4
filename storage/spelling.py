"""Regular expressions by which Postgres finds a word in any width, case or script."""

import re
from collections import defaultdict
from functools import cache

from upstander.core.folding import fold_character
from upstander.core.traces import GAP, without_gaps

_BETWEEN = f"(?:{GAP}|[\u00ad\u0300-\u036f\u200b-\u200f\u2060-\u2064\ufe00-\ufe0f\ufeff])*"


def spelt(folded: str) -> str:
    return _BETWEEN.join(_spellings().get(c, re.escape(c)) for c in without_gaps(folded) or folded)


@cache
def _spellings() -> dict[str, str]:
    """For each folded letter, a class of all the characters that fold to it."""
    classes = defaultdict[str, str](str)
    for character in map(chr, (*range(0x30, 0xD800), *range(0xF900, 0xFFF0), *range(0x1D400, 0x1D800))):
        if character.isalnum():
            classes[fold_character.__wrapped__(character)] += character
    return {folded: f"[{characters}]" for folded, characters in classes.items()}
