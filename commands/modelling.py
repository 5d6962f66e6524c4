"""Commands that fetch, train and evaluate models."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from commands.output import warn
from commands.reading import reads_files
from upstander.errors import UpstanderError
from upstander.feeds.options import Reading
from upstander.settings import load_settings

Data = Annotated[Path, typer.Option(help="The folder that holds the corpora, in zh/ and en/.")]
DEFAULT_DATA = Path("../shared/data")
_ROLE_PRESETS = {"zh-roles": "zh", "en-roles": "en"}


def fetch() -> None:
    """Download the second stage's encoders now, to prepare an offline machine."""
    from detectors.detector import Detector

    Detector(load_settings().model_copy(update={"compact_only": False})).check()
    warn("The encoders are in the Hugging Face cache.")


@reads_files
def train(
    recipe: Annotated[
        str,
        typer.Argument(help="A TOML file, or a preset such as zh-base, zh-compact or zh-roles."),
    ],
    reading: Reading,
    data: Data = DEFAULT_DATA,
    out: Annotated[
        Path | None, typer.Option(help="The model folder to write. [default: runs/RECIPE]")
    ] = None,
    teacher: Annotated[Path | None, typer.Option(help="The model folder to distil from.")] = None,
    start_from: Annotated[Path | None, typer.Option(help="The model folder to go on training.")] = None,
    corrections: Annotated[
        Path | None,
        typer.Option(help="Moderators' corrections, exported from the console, to learn from too."),
    ] = None,
) -> None:
    """Train a model. After an interruption, the same command goes on from its last checkpoint."""
    settings = load_settings()
    _require(data)
    out = out or Path("runs", Path(recipe).stem)
    from detectors.models.hardware import choose_device
    from detectors.training.card import write_card
    from detectors.training.classifier import train_classifier
    from detectors.training.recipe import load_recipe
    from detectors.training.roles import train_roles

    if language := _ROLE_PRESETS.get(recipe):
        version = train_roles(language, data, out, settings, corrections).version
        sources = {"zh": ["zh/sccd", "written"], "en": ["en/roleplay", "en/askfm", "written"]}[language]
        sources += [str(corrections)] if corrections else []
    else:
        loaded = load_recipe(recipe)
        if reading != Reading():
            loaded = loaded.model_copy(update={"reading": reading})
        if corrections:
            loaded = loaded.with_corrections(corrections)
        version = train_classifier(
            loaded, data, out, teacher, choose_device(settings.device), start_from
        ).version
        sources = [source.file for source in loaded.sources]
    write_card(out, version, sources, shlex.join(["upstander", *sys.argv[1:]]))
    print(f"{version} is in {out}")


@reads_files
def evaluate(
    reading: Reading,
    data: Data = DEFAULT_DATA,
    cases: Annotated[
        Path | None, typer.Option(help="Behaviour probes. [default: DATA/../cases/behaviour.jsonl]")
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder for the plots and the report.")] = Path("report"),
    only: Annotated[
        list[str] | None, typer.Option(help="Run just this part; repeatable. See docs/models.md.")
    ] = None,
) -> None:
    """Measure the models on test splits: a Markdown report, and plots."""
    settings = load_settings()
    _require(data)
    from detectors.evaluation.report import write_report

    print(write_report(settings, data, cases or data / "../cases/behaviour.jsonl", out, only or [], reading))


def _require(data: Path) -> None:
    if not data.is_dir():
        raise UpstanderError(f"There is no folder {data}. Pass --data; docs/models.md lists the corpora.")
