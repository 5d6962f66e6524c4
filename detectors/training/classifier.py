"""Training one classifier from a recipe, start to finish."""

from functools import partial
from pathlib import Path

from scipy.special import expit

from detectors import corpora
from detectors.corpora import Row
from detectors.engines.loading import load_model
from detectors.models.description import TOKENIZER_FILE, Description, write_description
from detectors.models.hardware import choose_device
from detectors.models.plain import PlainModel, write_weights
from detectors.text.preparation import prepare
from detectors.training.calibration import calibrate, temper
from detectors.training.examples import Example, build_examples
from detectors.training.learner import Learner
from detectors.training.recipe import Recipe
from detectors.training.remembered import remembered_logits
from upstander.errors import UpstanderError
from upstander.settings import Settings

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
    work, dev, device = out / WORK_FOLDER, _dev(recipe, data), choose_device(settings.device)
    raw_logits = partial(remembered_logits, folder=work)
    teacher = load_model(teacher_folder, settings) if teacher_folder else None
    if teacher and recipe.architecture.knows_threats and not teacher.description.architecture.knows_threats:
        raise UpstanderError(f"{teacher_folder} has only two classes, so it cannot teach threats")
    examples = build_examples(
        recipe, data, (lambda texts: expit(raw_logits(teacher, texts))) if teacher else None
    )
    checked = [Example.of_class(prepare(row["text"], recipe.language), row["label"]) for row in dev]
    description = save(Learner(recipe, work, device, start).learn(examples, checked), recipe.name, out)
    if dev:
        model = PlainModel.load(out, device)  # as users will load it, rounded to half precision
        knows_threats = recipe.architecture.knows_threats
        description = calibrate(model, dev, teacher, raw_logits) if knows_threats else temper(model, dev)
        write_description(out, description)
    return description


def save(model: PlainModel, name: str, out: Path) -> Description:
    version = f"{name}-{write_weights(out, model.network.stored_weights())}"
    if not model.description.architecture.encoder:
        model.stored_tokenizer.save(str(out / TOKENIZER_FILE), pretty=False)
    write_description(out, description := model.description.model_copy(update={"version": version}))
    return description


def _dev(recipe: Recipe, data: Path) -> list[Row]:
    if recipe.dev is None:
        return []
    dev = corpora.labelled(corpora.read_rows(data / recipe.dev, recipe.reading))
    if {row["label"] for row in dev} != {0, 1}:
        raise UpstanderError(f"{recipe.dev} needs rows with `label` 0 and rows with `label` 1")
    return dev
