"""Commands that fetch, train and evaluate models."""

import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from upstander.cli.learning import Labelled, compare_models
from upstander.cli.output import warn
from upstander.cli.reading import reads_files
from upstander.core.errors import UpstanderError
from upstander.core.read_options import ReadOptions
from upstander.core.settings import load_settings

Data = Annotated[Path, typer.Option(help="The folder that holds the corpora, in zh/ and en/.")]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a recipe's key; repeatable.")
]
Vectors = Annotated[Path | None, typer.Option(help="word2vec vectors. [default: trained on the corpus]")]
DEFAULT_DATA = Path("data")


def fetch() -> None:
    """Download the second stage's encoders now, to prepare an offline machine."""
    from detectors.detector import Detector

    Detector(load_settings().model_copy(update={"compact_only": False, "engine": "plain"})).check()
    warn("The encoders are in the Hugging Face cache.")


@reads_files
def train(
    recipe: Annotated[
        str,
        typer.Argument(help="A TOML file, or a preset such as zh-base, zh-compact, zh-homophones or roles."),
    ],
    reading: ReadOptions,
    data: Data = DEFAULT_DATA,
    out: Annotated[
        Path | None, typer.Option(help="The model folder to write. [default: runs/RECIPE]")
    ] = None,
    teacher: Annotated[
        list[Path] | None, typer.Option(help="A model folder to distil from. Repeat it to average several.")
    ] = None,
    start_from: Annotated[Path | None, typer.Option(help="The model folder to go on training.")] = None,
    changes: Changes = None,
    vectors: Vectors = None,
) -> None:
    """Train a model. After an interruption, the same command goes on from its last checkpoint."""
    settings = load_settings()
    require_folder(data)
    out = out or Path("runs", Path(recipe).stem)
    from detectors.models.catalogue import HOMOPHONES
    from detectors.research.training import homophones
    from detectors.research.training.card import write_card
    from detectors.research.training.classifier import train_classifier
    from detectors.research.training.presets import load_recipe
    from detectors.research.training.roles import train_roles
    from detectors.research.training.text_cascade import train_text_cascade

    if recipe in ("zh-roles", "en-roles"):
        raise UpstanderError("One cascade now serves both languages: run `upstander train roles`")
    if recipe in ("roles", HOMOPHONES) and changes:
        raise UpstanderError(f"{recipe} has no recipe file, and takes no --set")
    if recipe == "roles":
        version = train_roles(data, out, settings).version
        sources = ["threads/*/*.train.jsonl", "written"]
    elif recipe == HOMOPHONES:
        homophones.train_homophones(data, out)
        version, sources = HOMOPHONES, [*homophones.SOURCES, "written"]
    else:
        loaded = load_recipe(recipe, *changes_of(changes, vectors))
        if reading != ReadOptions():
            loaded = loaded.model_copy(update={"reading": reading})
        if loaded.is_cascade:
            version = train_text_cascade(loaded, data, out, settings).version
        else:
            version = train_classifier(loaded, data, out, teacher or [], settings, start_from).version
        sources = [source.file for source in loaded.sources]
    write_card(out, version, sources, as_typed())
    print(f"{version} is in {out}")


@reads_files
def evaluate(
    reading: ReadOptions,
    file: Labelled = None,
    decided: Annotated[
        bool, typer.Option("--decided", help="In place of FILE, use moderators' corrections and decisions.")
    ] = False,
    models: Annotated[
        list[Path] | None, typer.Option(help="A folder to compare with the installed models; repeatable.")
    ] = None,
    data: Data = DEFAULT_DATA,
    cases: Annotated[
        Path | None, typer.Option(help="Behaviour probes. [default: DATA/../cases/behaviour.jsonl]")
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder for the plots and the report.")] = Path("report"),
    only: Annotated[
        list[str] | None, typer.Option(help="Run just this part; repeatable. See docs/training.md.")
    ] = None,
    split: Annotated[
        Literal["test", "dev"], typer.Option(help="Choose settings on dev; report on test.")
    ] = "test",
) -> None:
    """Compare models on your own labels. With no FILE, measure them on the research corpora."""
    if file and decided:
        raise UpstanderError("Pass either FILE or --decided")
    if file or decided:
        print(compare_models(file, reading, models or []))
        return
    if models:
        raise UpstanderError("--models needs a FILE, or --decided")
    settings = load_settings()
    require_folder(data)
    from detectors.research.evaluation.results import write_results

    print(write_results(settings, data, cases, out, only or [], reading, split))


def require_folder(data: Path) -> None:
    if not data.is_dir():
        raise UpstanderError(f"There is no folder {data}. Pass --data; docs/training.md describes it.")


def changes_of(assignments: list[str] | None, vectors: Path | None) -> list[Mapping[str, Any]]:
    from detectors.research.training.presets import parse_changes

    return [*parse_changes(assignments or []), *([{"vectors": vectors.absolute()}] if vectors else [])]


def as_typed() -> str:
    return shlex.join(["upstander", *sys.argv[1:]])
