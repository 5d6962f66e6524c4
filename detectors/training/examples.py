"""Turning a recipe's corpora into training examples, with augmentation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from random import Random
from typing import Self

from tqdm import tqdm

from detectors import corpora
from detectors.corpora import Row
from detectors.models.outputs import ABUSE, Floats
from detectors.text.disguise import cue_words, disguise
from detectors.text.preparation import prepare
from detectors.training.recipe import WRITTEN, Recipe, Source
from upstander.errors import UpstanderError

Teacher = Callable[[Sequence[str]], Floats]
# Preparation undoes the other tricks, so training on them would teach nothing.
_TRICKS = {
    "zh": ["homophones"] * 4 + ["pinyin"] * 3 + ["initials"] * 2 + ["emoji", "punctuation", "stretching"],
    "en": ["typos"] * 3 + ["digits", "spacing"],
}
_MOODS = ["😂", "😭", "🙂", "😡", "❤", "🔥", "👍", "🙄"]
_EMOTICONS = ["[doge]", "[微笑]", "[吃瓜]", "[允悲]", "[泪]", "[哈哈]", "[心]", "[二哈]", "[怒]", "[笑cry]"]


@dataclass(frozen=True)
class Example:
    text: str
    targets: Sequence[float]  # one for each of OUTPUTS
    weights: Sequence[float]

    @classmethod
    def of_class(cls, text: str, label: int) -> Self:
        return cls(text, [float(label), 0.0, 0.0, 0.0], [1.0, 0.0, 0.0, 0.0])

    @property
    def label(self) -> int:
        return round(self.targets[ABUSE])


def build_examples(recipe: Recipe, data: Path, teacher: Teacher | None) -> list[Example]:
    """Every example of an epoch, repeats included. The same recipe and data give the same list."""
    random = Random(recipe.seed)
    sampled = [(source, _sample(source, recipe, data, random)) for source in recipe.sources]
    own = [row for source, rows in sampled if source.labels == "own" for row in corpora.labelled(rows)]
    disguising = any(source.disguised for source in recipe.sources)
    cues = cue_words(((row["text"], row["label"] == 1) for row in own if disguising), recipe.language)
    harmless = [row["text"] for row in own if row["label"] == 0 and len(row["text"]) <= 60] or [""]

    def augment(text: str, source: Source) -> str:
        if random.random() < source.disguised:
            text = disguise(text, recipe.language, random.choice(_TRICKS[recipe.language]), cues, random)
        if random.random() < source.padded:
            around = random.choices(harmless, k=random.randint(1, 3))
            around.insert(random.randint(0, len(around)), text)
            text = " ".join(around)
        if random.random() < recipe.decorated:
            text += random.choice(_MOODS + _EMOTICONS if recipe.language == "zh" else _MOODS)
        return prepare(text, recipe.language)

    examples = []
    for source, rows in sampled:
        originals = list(_label(source, rows, recipe.language, teacher))
        count = round(len(originals) * source.passes)
        for example in tqdm(islice(cycle(originals), count), f"Preparing {source.file}", count, unit="post"):
            examples.append(Example(augment(example.text, source), example.targets, example.weights))
    return examples


def _sample(source: Source, recipe: Recipe, data: Path, random: Random) -> list[Row]:
    language = recipe.language
    if source.file == WRITTEN:
        rows = list(corpora.written(language, "train"))
    else:
        rows = corpora.in_language(
            corpora.read_rows(data / source.file, source.reading or recipe.reading), language
        )
        rows = (
            corpora.labelled(rows) if source.labels == "own" else list({r["text"]: r for r in rows}.values())
        )
    rows = [row for row in rows if source.longest is None or len(row["text"]) <= source.longest]
    if source.containing:
        rows = [row for row in rows if any(word in row["text"] for word in source.containing)]
    if not rows:
        raise UpstanderError(
            f"{source.file} has no usable rows in {language}: each needs `text`, and a `label` of 0 or 1"
        )
    random.shuffle(rows)
    return rows[: source.rows]


def _label(source: Source, rows: list[Row], language: str, teacher: Teacher | None) -> Iterator[Example]:
    if source.labels == "teacher":
        if teacher is None:
            raise UpstanderError(
                f"The recipe takes labels for {source.file} from a teacher: pass --teacher FOLDER"
            )
        for row, scores in zip(rows, teacher([prepare(row["text"], language) for row in rows]), strict=True):
            yield Example(row["text"], scores.tolist(), [source.weight] * len(scores))
        return
    if source.labels == "no-threat":
        yield from (Example(row["text"], [0.0] * 4, [0.0, source.weight, 0.0, 0.0]) for row in rows)
        return
    for row in rows:
        label, kind = row["label"], row.get("kind")
        weight = 0.0 if label is None else source.weight * (source.positive_weight if label else 1.0)
        if source.file == WRITTEN:
            targets = [label or 0, kind in corpora.THREAT_KINDS, kind == "support", kind == "plea"]
            yield Example(row["text"], [float(target) for target in targets], [weight, 1.0, 0.5, 0.5])
        else:
            # The corpora label abuse alone. Few rows are threats or pleas, so all count weakly as not.
            yield Example(
                row["text"], [float(label), 0.0, 0.0, 0.0], [weight, 0.3 if label else 1.0, 0.05, 0.05]
            )
