"""Where each field of a post is, in rows that have certain columns."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from upstander.feeds.columns import Expression, Getter, column_key, dig, path_to
from upstander.feeds.shapes import OWN, Shape, Source, shape_of

# What a row is told of its surroundings: the object that its list is in, its file's name, its Kafka message.
PAGE, FILE, MESSAGE = "_page", "_file", "_message"


class Layout:
    def __init__(self, shape: Shape, names: tuple[str, ...], mapped: Mapping[str, str]) -> None:
        self.shape = shape
        self._present = {column_key(name): name for name in reversed(names)}
        self._spellings = {name: self._present.get(column_key(name)) for name in shape.names}
        self.used = set(filter(None, self._spellings.values()))
        sources = {**shape.fields, **{field: [column] for field, column in mapped.items()}}
        getters = {field: list(filter(None, map(self._getter, each))) for field, each in sources.items()}
        self.getters = {field: found for field, found in getters.items() if found}
        self.opening = Layout(shape.opening, names, {}) if shape.opening else None

    def view(self, fields: dict[str, Any], context: Mapping[str, Any]) -> Mapping[str, Any]:
        """The row as its getters read it, with each name that an expression uses spelt as it is there."""
        if self.shape is OWN:
            return fields
        view = {**context, **fields}
        for name, spelling in self._spellings.items():
            if spelling:
                view[name] = fields[spelling]
        for name, expression in self.shape.let.items():
            view[name] = expression(view)
        return view

    def _getter(self, source: Source) -> Getter | None:
        if isinstance(source, Expression):
            given = (*self.shape.let, FILE, MESSAGE)
            return source if any(self._spellings[name] or name in given for name in source.names) else None
        if path := path_to(source, self._present):
            self.used.add(path[0])
            return partial(dig, path)
        return None


def layout_of(names: tuple[str, ...], mapped: Mapping[str, str]) -> Layout | None:
    """None if the columns have no known shape, and `mapped` does not say which of them holds the text."""
    shape = shape_of(names)
    if "text" in mapped:
        has_text = path_to(mapped["text"], {column_key(name): name for name in names})
        shape = (shape if shape and shape.fields else OWN) if has_text else None
    return Layout(shape, names, mapped) if shape else None
