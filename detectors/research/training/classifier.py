"""Training one classifier from a recipe, start to finish."""

from functools import partial
from pathlib import Path

from detectors.engines.loading import load_model
from detectors.models.description import TOKENIZER_FILE, Description, write_description
from detectors.models.hardware import choose_device
from detectors.models.plain import PlainModel, write_weights
from detectors.research import corpora
from detectors.research.corpora import Row
from detectors.research.training.calibration import calibrate, calibrate_jabs, temper
from detectors.research.training.examples import Example, build_examples
from detectors.research.training.learner import Learner
from detectors.research.training.recipe import Recipe
from detectors.research.training.remembered import remembered_run
from detectors.text.preparation import prepare
from upstander.core.errors import UpstanderError
from upstander.core.settings import Settings

WORK_FOLDER = "checkpoints"


def train_classifier(
    recipe: Recipe,
    data: Path,
    out: Path,
    teacher_folder: Path | None,
    settings: Settings,
    start: Path | None = None,
) -> Description:
    """Write a calibrated model to `out`. Run again after an interruption, it goes on where it stopped."""
    work, dev, device = out / WORK_FOLDER, _dev(recipe.dev, recipe, data), choose_device(settings.device)
    rude = _dev(recipe.rude_dev, recipe, data)
    run = partial(remembered_run, folder=work)
    teacher = load_model(teacher_folder, settings) if teacher_folder else None
    if teacher and teacher.description.architecture.learnt < recipe.architecture.learnt:
        theirs, ours = teacher.description.architecture.outputs, recipe.architecture.outputs
        raise UpstanderError(f'{teacher_folder} has outputs = "{theirs}", so it cannot teach "{ours}"')
    examples = build_examples(recipe, data, partial(run, teacher) if teacher else None)
    checked = [Example.of_class(prepare(row["text"], recipe.language), row["label"]) for row in dev]
    description = save(Learner(recipe, work, device, start).learn(examples, checked), recipe.name, out)
    if dev:
        model = load_model(out, settings)  # as it will serve, rounded to half precision or to int8
        if recipe.architecture.two_classes:
            model.description = temper(model, dev)
        else:
            model.description = calibrate(model, dev, teacher, run)
            if rude and recipe.architecture.outputs == "policy":
                model.description = calibrate_jabs(model, rude, run)
        write_description(out, description := model.description)
    return description


def save(model: PlainModel, name: str, out: Path) -> Description:
    version = f"{name}-{write_weights(out, model.network.stored_weights())}"
    if not model.description.architecture.encoder:
        model.stored_tokenizer.save(str(out / TOKENIZER_FILE), pretty=False)
    write_description(out, description := model.description.model_copy(update={"version": version}))
    return description


def _dev(name: str | None, recipe: Recipe, data: Path) -> list[Row]:
    if name is None:
        return []
    dev = corpora.labelled(corpora.read_matching(data, name, recipe.reading))
    if {row["label"] for row in dev} != {0, 1}:
        raise UpstanderError(f"{name} needs rows with `label` 0 and rows with `label` 1")
    return dev
