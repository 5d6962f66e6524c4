"""Finding a recipe: a preset or a file, over the preset that it is `like`, under the user's changes."""

import tomllib
from collections.abc import Iterable, Mapping
from functools import cache, reduce
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from detectors.research.training.recipe import Recipe
from upstander.core.errors import UpstanderError, explain

_FOLDER = Path(__file__).parent.parent / "recipes"
Fields = Mapping[str, Any]


def load_recipe(name: str, *changes: Fields) -> Recipe:
    """A preset by name, or a TOML file by path."""
    try:
        fields = presets()[name] if name in presets() else tomllib.loads(Path(name).read_text("utf-8-sig"))
        return Recipe.model_validate(reduce(_merged, changes, _inherited(fields)))
    except OSError as error:
        raise UpstanderError(f"{name} is neither a recipe file nor a preset ({_listed()})") from error
    except ValidationError as error:
        raise UpstanderError(f"{name}: {explain(error)}") from error
    except ValueError as error:
        raise UpstanderError(f"{name}: {error}") from error


def parse_changes(assignments: Iterable[str]) -> list[Fields]:
    """Each is a line of TOML, except that a string needs no quotes."""
    changes = []
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not (equals and key.strip()):
            raise UpstanderError(
                f"--set takes KEY=VALUE, such as architecture.head_layers=2, not {assignment}"
            )
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        changes.append(reduce(lambda inner, part: {part: inner}, reversed(key.strip().split(".")), value))
    return changes


@cache
def presets() -> dict[str, Fields]:
    """A file for each bundled model, and one for all the systems of each paper."""
    found: dict[str, Fields] = {path.stem: _read(path) for path in sorted(_FOLDER.glob("*.toml"))}
    for path in sorted(_FOLDER.glob("papers/*.toml")):
        found |= {name: {"name": name, **fields} for name, fields in _read(path).items()}
    return found


def _read(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text("utf-8"))


def _listed() -> str:
    return ", ".join(presets())


def _inherited(fields: Fields) -> Fields:
    own = dict(fields)
    if (parent := own.pop("like", None)) is None:
        return own
    if str(parent) not in presets():
        raise ValueError(f"`like` must name a preset ({_listed()})")
    return _merged(_inherited(presets()[parent]), own)


def _merged(under: Fields, over: Fields) -> Fields:
    """TOML has no null, so an empty string takes a key away."""
    merged = dict(under)
    for key, value in over.items():
        if value == "":
            merged.pop(key, None)
        elif isinstance(value, Mapping) and isinstance(merged.get(key), Mapping):
            merged[key] = _merged(merged[key], value)
        else:
            merged[key] = value
    return merged
