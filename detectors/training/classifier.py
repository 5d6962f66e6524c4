"""Training one classifier from a recipe, start to finish."""

from functools import partial
from pathlib import Path

import torch
from scipy.special import expit

from detectors import corpora
from detectors.models import encoders
from detectors.models.description import TOKENIZER_FILE, Description, write_description
from detectors.models.model import Model, write_weights
from detectors.training import vocabulary
from detectors.training.calibration import calibrate
from detectors.training.examples import Example, build_examples
from detectors.training.loop import fit
from detectors.training.recipe import Recipe
from detectors.training.remembered import remembered_logits
from upstander.errors import UpstanderError

WORK_FOLDER = "checkpoints"


def train_classifier(
    recipe: Recipe,
    data: Path,
    out: Path,
    teacher_folder: Path | None,
    device: torch.device,
    start: Path | None = None,
) -> Description:
    """Write a calibrated model to `out`. Run again after an interruption, it goes on where it stopped."""
    work = out / WORK_FOLDER
    dev = corpora.labelled(corpora.read_rows(data / recipe.dev, recipe.reading))
    if {row["label"] for row in dev} != {0, 1}:
        raise UpstanderError(f"{recipe.dev} needs rows with `label` 0 and rows with `label` 1")
    raw_logits = partial(remembered_logits, folder=work)
    teacher = Model.load(teacher_folder, device) if teacher_folder else None
    examples = build_examples(
        recipe, data, (lambda texts: expit(raw_logits(teacher, texts))) if teacher else None
    )
    model = _trained(recipe, start, device) if start else _untrained(recipe, examples, device)
    fit(model, examples, recipe, work / "training.safetensors")

    version = f"{recipe.name}-{write_weights(out, model.network.stored_weights())}"
    if recipe.architecture.xlnet:
        model.tokenizer.save(str(out / TOKENIZER_FILE), pretty=False)
    write_description(out, model.description.model_copy(update={"version": version}))
    # Calibrated as users will load it, in half precision.
    description = calibrate(Model.load(out, device), dev, teacher, raw_logits)
    write_description(out, description)
    return description


def _trained(recipe: Recipe, folder: Path, device: torch.device) -> Model:
    model = Model.load(folder, device, for_training=True)
    if (model.description.language, model.description.architecture) != (recipe.language, recipe.architecture):
        raise UpstanderError(f"The recipe's language and architecture must be those in {folder}/model.json")
    return model


def _untrained(recipe: Recipe, examples: list[Example], device: torch.device) -> Model:
    torch.manual_seed(recipe.seed)
    architecture, digest = recipe.architecture, None
    if architecture.encoder:
        encoder, tokenizer = encoders.pretrained(architecture.encoder, architecture.layers)
        digest = encoders.digest(encoder)
    elif architecture.xlnet and recipe.vocabulary_from:
        texts = [example.text for example in examples]
        tokenizer, embeddings = vocabulary.inherit(recipe.vocabulary_from, texts, architecture.xlnet)
        encoder = encoders.new_xlnet(architecture)
        encoder.get_input_embeddings().weight.data.copy_(embeddings)
    else:
        raise UpstanderError("A recipe for a new XLNet needs vocabulary_from, the name of a BERT encoder")
    description = Description(
        version=recipe.name, language=recipe.language, architecture=architecture, encoder_digest=digest
    )
    return Model(description, encoders.assemble(encoder, architecture), tokenizer, device)
