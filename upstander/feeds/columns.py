"""Finding a value in a row: by a column's name, or by a JMESPath expression over several."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions, signature

from upstander.core.post import UnreadablePostError
from upstander.feeds import cells

Getter = Callable[[Mapping[str, Any]], Any]
_ANY: Any = {"types": []}
_SEVERAL: Any = {"types": [], "variadic": True}
_STRING: Any = {"types": ["string"]}


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """`Thread ID`, `threadId` and `thread_id` are one column. A leading underscore counts, as in `_id`."""
    plain = unicodedata.normalize("NFKC", name).replace("\ufeff", "").strip().casefold()
    return plain[:1] + re.sub(r"[\s_-]", "", plain[1:])


def path_to(column: str, present: Mapping[str, str]) -> tuple[str, ...] | None:
    """`present` has the row's names by their keys. A dot goes into an object, unless a column has it."""
    if column_key(column) in present:
        return (present[column_key(column)],)
    first, *inner = column.split(".")
    return (present[column_key(first)], *inner) if column_key(first) in present else None


def dig(path: tuple[str, ...], value: Any) -> Any:
    for step in path:
        value = value.get(step) if isinstance(value, dict) else None
    return value


class Expression:
    def __init__(self, source: str) -> None:
        self._compiled = jmespath.compile(source)
        # The names that it may take from a row: those outside literals that follow no dot and call nothing.
        without_literals = re.sub(r"'.*?'|`.*?`", "", source, flags=re.DOTALL)
        self.names = frozenset(re.findall(r"(?<![.\w])[^\W\d]\w*+(?!\()", without_literals))

    def __call__(self, fields: Mapping[str, Any]) -> Any:
        try:
            return self._compiled.search(fields, _OPTIONS)
        except JMESPathError:  # its message would quote the row
            raise UnreadablePostError("is not of the type that this export should have") from None


class _Functions(Functions):
    """Added to JMESPath's own. Each gives null where a value that it needs is missing."""

    @signature(_STRING, _SEVERAL)
    def _func_format(self, template: str, *parts: Any) -> Any:
        """Put ids in place of each {}. If the last is a list, there is a result for each of its items."""
        if isinstance(parts[-1], list):
            return [self._func_format(template, *parts[:-1], item) for item in parts[-1]]
        ids = [cells.as_id(cells.intact(part)) for part in parts]
        return (
            template.format(*ids) if all(isinstance(each, str | int) and each != "" for each in ids) else None
        )

    @signature(_ANY, _STRING)
    def _func_extract(self, value: Any, pattern: str) -> str | None:
        """The first group of a regular expression."""
        found = isinstance(value, str | int | float) and re.search(pattern, str(value), re.DOTALL)
        return found[1] if found else None

    @signature(_ANY, _STRING)
    def _func_remove(self, value: Any, pattern: str) -> Any:
        return re.sub(pattern, "", value).strip() if isinstance(value, str) else value

    @signature(_ANY)
    def _func_lower(self, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @signature(_ANY)
    def _func_without_html(self, value: Any) -> Any:
        return cells.without_html(value) if isinstance(value, str) else value

    @signature(_SEVERAL)
    def _func_lines(self, *values: Any) -> str:
        """A title and a body as one text. A title that only begins the body is left out."""
        texts = [str(value) for value in map(cells.intact, values) if value and not cells.is_nothing(value)]
        repeated = (any(later.startswith(text) for later in texts[i + 1 :]) for i, text in enumerate(texts))
        return "\n".join(text for text, drop in zip(texts, repeated, strict=True) if not drop)


_OPTIONS = jmespath.Options(custom_functions=_Functions())
