"""The shapes of rows that are known by their columns. Each is a table in a TOML file beside this one.

docs/feeds.md says how to add one.
"""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

from upstander.core.post import Post
from upstander.core.read_options import zone_of
from upstander.feeds.columns import Expression, column_key

__all__ = ["KNOWN", "OWN", "QUESTIONS", "Shape", "Source", "column_key", "shape_of", "wrapped_in"]

Source = str | Expression  # a column's name, or an expression


@dataclass(frozen=True, eq=False)
class Shape:
    name: str
    marks: Collection[str] = ()  # a row that has all the columns in any one of these
    fields: Mapping[str, Sequence[Source]] = field(default_factory=dict)  # tried in turn
    platform: str | None = None
    zone: tzinfo = UTC
    # A post starts a thread unless it is a reply. A comment answers its thread's post. A chat has none.
    kind: Literal["post", "comment", "chat"] = "post"
    html: bool = True
    # Authors write these rows themselves, so a bad value other than the text is mended or passed over.
    lenient: bool = False
    let: Mapping[str, Expression] = field(default_factory=dict)  # values that other expressions may use
    skip: Expression | None = None  # true of a row that is not a post
    nested: Expression | None = None  # the rows inside this one
    notices: Mapping[str, Expression] = field(default_factory=dict)  # each is given if true of some row
    # What a row says of the post that opens its thread, such as a video and its owner.
    opening: "Shape | None" = None
    when: Expression | None = None  # in place of marks: true of an object that only wraps its `nested` rows

    def fits(self, keys: Collection[str]) -> bool:
        return any(all(column_key(column) in keys for column in mark.split()) for mark in self.marks)

    @cached_property
    def names(self) -> frozenset[str]:
        """The names that its expressions may take from a row."""
        sources = (source for sources in self.fields.values() for source in sources)
        every = (*sources, *self.let.values(), *self.notices.values(), self.skip)
        return frozenset(name for each in every if isinstance(each, Expression) for name in each.names)


def _sources(written: str | list[str]) -> Iterator[Source]:
    for each in [written] if isinstance(written, str) else written:
        yield from each.split() if re.fullmatch(r"[\w. ]+", each) else [Expression(each)]


def _shapes_in(path: Path) -> Iterator[Shape]:
    tables: dict[str, dict[str, Any]] = tomllib.loads(path.read_text("utf-8"))
    for name, own in tables.items():
        like = tables[own.pop("like")] if "like" in own else {}
        tables[name] = like | own | {"fields": like.get("fields", {}) | own.get("fields", {})}
        table: dict[str, Any] = tables[name] | {"zone": zone_of(tables[name].get("zone", "UTC"))}
        for key in table.keys() & {"fields", "opening"}:
            table[key] = {label: list(_sources(written)) for label, written in table[key].items()}
        if "opening" in table:
            style = {key: table[key] for key in table.keys() & {"zone", "html"}}
            table["opening"] = Shape(name, fields=table["opening"], lenient=True, **style)
        for key in table.keys() & {"skip", "nested", "when"}:
            table[key] = Expression(table[key])
        for key in table.keys() & {"let", "notices"}:
            table[key] = {label: Expression(source) for label, source in table[key].items()}
        yield Shape(name, **table)


OWN = Shape(
    "Upstander",
    ("text", "id deleted"),
    {name: [name] for name in Post.model_fields} | {"crawled_at": ["crawled_at", "crawl_time"]},
)
_ALL = [shape for path in sorted(Path(__file__).parent.glob("*.toml")) for shape in _shapes_in(path)]
KNOWN = {shape.name: shape for shape in _ALL if shape.marks}
_WRAPPERS = [(shape.when, shape.nested) for shape in _ALL if shape.when and shape.nested]
QUESTIONS = KNOWN["question and answer"]
_ONLY_OURS = {column_key(name) for name in ("thread_id", "parent_id", "author_id", "target_id")}


@lru_cache(maxsize=256)
def shape_of(names: tuple[str, ...]) -> Shape | None:
    """The first shape that fits. A row with `text` is ours if it has an id of ours that the shape lacks."""
    keys = set(map(column_key, names))
    shape = next((shape for shape in (*KNOWN.values(), OWN) if shape.fits(keys)), None)
    if shape and "text" in keys:
        marks = {column_key(column) for mark in shape.marks for column in mark.split()}
        if shape is QUESTIONS or not shape.fields or _ONLY_OURS.intersection(keys) - marks:
            return OWN
    return shape


def wrapped_in(value: Mapping[str, Any]) -> Any:
    """The rows in an object whose own columns are too common to tell it by, or None."""
    return next((nested(value) for applies, nested in _WRAPPERS if applies(value)), None)
