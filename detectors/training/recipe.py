"""A recipe: the architecture, data and schedule that make one model."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ValidationError

from detectors.models.description import Architecture, Strict
from upstander.errors import UpstanderError, explain
from upstander.feeds.options import Reading

PRESETS = Path(__file__).parent.parent / "recipes"
WRITTEN = "written"
_CORRECTION_PASSES = 4


def _not_a_test_split(file: str) -> str:
    if ".test." in file:
        raise ValueError("test splits are for reporting, not for training or calibration")
    return file


Corpus = Annotated[str, AfterValidator(_not_a_test_split)]


class Source(Strict):
    """One corpus in the mix: a file under the data folder, or "written" for the bundled examples."""

    file: Corpus
    # "no-threat" is for unlabelled everyday text, where a word of violence is almost never a threat.
    labels: Literal["own", "teacher", "no-threat"] = "own"
    containing: tuple[str, ...] = ()  # if given, only rows with one of these words
    rows: int | None = None  # a seeded sample of this many
    longest: int | None = None  # characters; longer rows are left out
    passes: float = 1.0
    disguised: float = 0.0  # the share of rows shown in disguise
    padded: float = 0.0  # the share of rows shown inside harmless text
    reading: Reading | None = None  # in place of the recipe's
    weight: float = 1.0
    positive_weight: float = 1.0


class Rates(Strict):
    """Multiples of the learning rate for parts of the network. The Bi-LSTM takes the rate itself."""

    embeddings: float = 1.0
    encoder: float = 1.0
    output: float = 1.0


class Recipe(Strict):
    name: str
    language: Literal["zh", "en"]
    architecture: Architecture
    vocabulary_from: str | None = None  # the pretrained encoder whose tokens and embeddings a new XLNet takes
    sources: list[Source]
    dev: Corpus
    learning_rate: float
    rates: Rates = Rates()
    batch_tokens: int = 1024
    patience: int | None = None  # stop when the loss has not fallen for this many steps
    seed: int = 0
    reading: Reading = Reading()  # for the sources and `dev`

    def with_corrections(self, path: Path) -> Self:
        """They are few, and are the very cases that a model got wrong, so each is shown several times."""
        source = Source.model_construct(
            file=str(path.absolute()), passes=_CORRECTION_PASSES, reading=Reading()
        )
        return self.model_copy(update={"sources": [*self.sources, source]})


def load_recipe(name: str) -> Recipe:
    """A preset by name, or a TOML file by path."""
    path = PRESETS / f"{name}.toml" if name in presets() else Path(name)
    try:
        return Recipe.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except OSError as error:
        raise UpstanderError(
            f"{name} is neither a recipe file nor a preset ({', '.join(presets())})"
        ) from error
    except ValidationError as error:
        raise UpstanderError(f"{path}: {explain(error)}") from error
    except ValueError as error:
        raise UpstanderError(f"{path}: {error}") from error


def presets() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))
