"""The tables that can be reproduced, as tables.toml lists them."""

import tomllib
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from detectors.models.description import Strict
from upstander.core.errors import UpstanderError


class Table(Strict):
    title: str
    method: Literal["cold", "vote", "cascade"] = "cold"
    rows: dict[str, float]  # each preset, with the paper's figure or 0 where that is not known
    changes: dict[str, Any] = Field(default_factory=dict)  # to every preset


def tables() -> dict[str, Table]:
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return {
        name: Table(**(listed.get(fields.pop("like", ""), {}) | fields)) for name, fields in listed.items()
    }


def find_table(name: str, only: list[str]) -> Table:
    if (table := tables().get(name)) is None:
        raise UpstanderError(f"There is no table {name}. Choose from: {', '.join(tables())}")
    if unknown := [preset for preset in only if preset not in table.rows]:
        raise UpstanderError(f"The table {name} has no {unknown[0]}. Choose from: {', '.join(table.rows)}")
    return table.model_copy(update={"rows": {p: f for p, f in table.rows.items() if p in only or not only}})
