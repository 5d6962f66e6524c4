"""Regular expressions that keep Python's global lock.

The `regex` package gives it up for every match. A post meets some thirty patterns, and in a busy worker,
getting the lock back each time takes longer than matching does.
"""

from functools import cache, partial
from types import SimpleNamespace
from typing import cast

import regex

_METHODS = ("findall", "finditer", "fullmatch", "match", "search", "split", "sub")


@cache
def pattern(source: str) -> regex.Pattern[str]:
    compiled = regex.compile(source)
    methods = {name: partial(getattr(compiled, name), concurrent=False) for name in _METHODS}
    return cast("regex.Pattern[str]", SimpleNamespace(**methods))
