"""Training one classifier from a recipe, start to finish."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from detectors.engines.loading import load_model
from detectors.models.description import TOKENIZER_FILE, Description, write_description
from detectors.models.hardware import choose_device
from detectors.models.model import Model
from detectors.models.outputs import OUTPUTS, Floats
from detectors.models.plain import PlainModel, write_weights
from detectors.research import corpora
from detectors.research.corpora import Row
from detectors.research.training.calibration import Run, calibrate, calibrate_jabs, temper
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
    teacher_folders: Sequence[Path],
    settings: Settings,
    start: Path | None = None,
) -> Description:
    """Write a calibrated model to `out`. Run again after an interruption, it goes on where it stopped."""
    work, dev, device = out / WORK_FOLDER, _dev(recipe.dev, recipe, data), choose_device(settings.device)
    rude = _dev(recipe.rude_dev, recipe, data)
    run = partial(remembered_run, folder=work)
    teachers = [load_model(folder, settings) for folder in teacher_folders]
    for folder, teacher in zip(teacher_folders, teachers, strict=True):
        if teacher.description.architecture.learnt < recipe.architecture.learnt:
            theirs, ours = teacher.description.architecture.outputs, recipe.architecture.outputs
            raise UpstanderError(f'{folder} has outputs = "{theirs}", so it cannot teach "{ours}"')
    examples = build_examples(recipe, data, partial(_teach, teachers, run) if teachers else None)
    checked = [Example.of_class(prepare(row["text"], recipe.language), row["label"]) for row in dev]
    description = save(Learner(recipe, work, device, start).learn(examples, checked), recipe.name, out)
    if dev:
        model = load_model(out, settings)  # as it will serve, rounded to half precision or to int8
        if recipe.architecture.two_classes:
            model.description = temper(model, dev)
        else:
            model.description = calibrate(model, dev, teachers[0] if teachers else None, run)
            if rude and recipe.architecture.outputs == "policy":
                model.description = calibrate_jabs(model, rude, run)
        write_description(out, description := model.description)
    return description


def _teach(teachers: Sequence[Model], run: Run, texts: Sequence[str]) -> Floats:
    """Several teachers give their mean log-odds. Their features differ in meaning, so they give none."""
    first, *others = (run(teacher, texts) for teacher in teachers)
    return np.mean([each[:, :OUTPUTS] for each in (first, *others)], axis=0) if others else first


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
