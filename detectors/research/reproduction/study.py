"""What every table's runs share: their options, and results that outlast an interruption."""

import json
import logging
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from detectors.models.hardware import choose_device, quickest_precision
from detectors.models.outputs import Floats
from detectors.models.plain import PlainModel
from detectors.research.reproduction.protocols import Protocol, Splits
from detectors.research.training.card import write_card
from detectors.research.training.classifier import WORK_FOLDER, train_classifier
from detectors.research.training.presets import Fields, load_recipe
from detectors.research.training.recipe import Recipe
from detectors.research.training.remembered import digest_of, remembered
from detectors.text.preparation import prepare
from upstander.core.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Study:
    settings: Settings
    data: Path
    out: Path
    seed: int = 0
    repeats: int = 1
    protocols: Sequence[Protocol] = tuple(Protocol)
    changes: Sequence[Fields] = ()
    amica: Path | None = None
    encoding: str = "utf-8"
    command: str = "upstander reproduce"

    def recipes(self, preset: str, *changes: Fields) -> list[Recipe]:
        """One for each repeat. They differ only in their seed."""
        seeds = range(self.seed, self.seed + self.repeats)
        return [load_recipe(preset, *changes, *self.changes, {"seed": seed}) for seed in seeds]

    def data_folder(self, corpus: str, splits: Splits) -> Path:
        """A folder in which a recipe finds these splits, other than the test one, under the corpus's name."""
        folder = self.out / "data" / digest_of(splits)
        for split in splits.keys() - {"test"}:
            (path := folder / f"{corpus}.{split}.jsonl").parent.mkdir(parents=True, exist_ok=True)
            path.write_text(
                "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in splits[split]), "utf-8"
            )
        return folder

    def outputs(self, recipe: Recipe, data: Path, label: str, texts: Sequence[str]) -> Floats:
        """What a model trained on `data` makes of the texts. Its folder is kept, and can be served."""
        folder = (
            self.out / "models" / f"{recipe.name}-{label}-{digest_of((recipe, _stamp(recipe), data.name))}"
        )

        def work_out() -> Floats:
            if not (done := folder / "recipe.json").exists():
                log.info("Training %s, seed %d, into %s", recipe.name, recipe.seed, folder)
                version = train_classifier(recipe, data, folder, [], self.settings).version
                write_card(
                    folder, version, (f"{source.file} ({label})" for source in recipe.sources), self.command
                )
                done.write_text(recipe.model_dump_json(indent=2), "utf-8")
                shutil.rmtree(folder / WORK_FOLDER, ignore_errors=True)
            model = PlainModel.load(folder, choose_device(self.settings.device))
            return run(model, [prepare(text, recipe.language) for text in texts])

        return self.remembered((folder.name, list(texts)), work_out)

    def remembered(self, question: object, work_out: Callable[[], Floats]) -> Floats:
        return remembered(self.out / "results" / f"{digest_of(question, 32)}.npy", work_out)


def run(model: PlainModel, prepared: Sequence[str]) -> Floats:
    """Log-odds of the second class, and for a vote each voter's too. A long text is cut, as in the papers."""
    with quickest_precision(model.device):
        results = model.engine(model.tokens(prepared))
    return results[:, [0, -3, -2, -1] if model.description.architecture.vote else [0]]


def _stamp(recipe: Recipe) -> object:
    """Changes when the file of word vectors does."""
    if recipe.vectors is None or not recipe.vectors.is_file():
        return None
    return recipe.vectors.stat().st_size, recipe.vectors.stat().st_mtime_ns
