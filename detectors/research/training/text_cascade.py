"""Training the role cascade as published: three text classifiers, each through the one training path."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from detectors.models.description import write_description
from detectors.models.hardware import choose_device
from detectors.research import corpora
from detectors.research.corpora import Row
from detectors.research.training.classifier import WORK_FOLDER, save
from detectors.research.training.examples import Example
from detectors.research.training.learner import Learner
from detectors.research.training.recipe import Recipe
from detectors.research.training.remembered import digest_of
from detectors.roles.names import Names
from detectors.roles.text_roles import CASCADE_ROLES, PARTS, TextRolesDescription, nameless
from detectors.text.preparation import prepare
from upstander.core.errors import UpstanderError
from upstander.core.incident import Role
from upstander.core.post import Post
from upstander.core.settings import Settings


def role_rows(rows: Sequence[Row], language: str) -> list[Row]:
    """Those with one of the four roles. As in the stream, their text is prepared and names nobody."""
    threads = defaultdict(list)
    for row in rows:
        threads[row.get("thread_id", row["id"])].append(row)
    found = []
    for thread in threads.values():
        names = Names([Post.model_validate(row) for row in thread])
        for row in thread:
            if row.get("role") in CASCADE_ROLES:
                text = prepare(nameless(row["text"], names), language)
                found.append(row | {"text": text, "role": Role(row["role"])})
    return found


def recipe_rows(recipe: Recipe, data: Path) -> list[Row]:
    rows = (
        corpora.read_rows(data / source.file, source.reading or recipe.reading) for source in recipe.sources
    )
    return [
        row for some in rows for row in role_rows(corpora.in_language(some, recipe.language), recipe.language)
    ]


def task(part: str, recipe: Recipe, rows: Sequence[Row]) -> tuple[Recipe, list[Example]]:
    """What one of the three classifiers learns from, and how."""
    labels = {role: label for label, roles in enumerate(PARTS[part]) for role in roles}
    if absent := labels.keys() - {row["role"] for row in rows}:
        raise UpstanderError(
            f"The cascade needs posts of all four roles, and none has the role {min(absent)}"
        )
    own = {"name": f"{recipe.name}-{part}", "balance": recipe.balance if part == "outer" else "none"}
    examples = [Example.of_class(row["text"], labels[row["role"]]) for row in rows if row["role"] in labels]
    return recipe.model_copy(update=own), examples


def train_text_cascade(recipe: Recipe, data: Path, out: Path, settings: Settings) -> TextRolesDescription:
    """Write a roles folder. Served, it helps the last step of the thread's cascade."""
    rows, device, versions = recipe_rows(recipe, data), choose_device(settings.device), []
    for part in PARTS:
        own, examples = task(part, recipe, rows)
        model = Learner(own, out / WORK_FOLDER / part, device).learn(examples)
        versions.append(save(model, own.name, out / part).version)
    description = TextRolesDescription(
        version=f"{recipe.name}-{digest_of(versions)}", language=recipe.language, text_cascade=True
    )
    write_description(out, description)
    return description
