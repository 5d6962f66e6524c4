"""Turning a recipe's corpora into training examples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path
from random import Random
from typing import Self

from scipy.special import expit
from tqdm import tqdm

from detectors import examples as bundled
from detectors.models.outputs import ABUSE, OUTPUTS, Floats
from detectors.research import corpora
from detectors.research.corpora import Row
from detectors.research.training.augmentation import Augmenter
from detectors.research.training.labels import NO_THREAT, Labels, labels_of, lacking, rudeness_of
from detectors.research.training.recipe import WRITTEN, Recipe, Source
from detectors.text.preparation import prepare
from upstander.core.errors import UpstanderError
from upstander.core.signals import AIMS, GRAVE, Signal

Teacher = Callable[[Sequence[str]], Floats]  # for each text, its logits and then its features
Labelled = tuple[str, Labels, Floats | None]  # a text, its labels and any teacher's features
_MAYBE, _MAYBE_HOSTILE = 0.04, 0.25
_LONG = 1.5  # pieces
# What decides a flag or a critical incident counts for more than what only describes one.
_IMPORTANCE = {
    **dict.fromkeys(Signal, 0.5),
    **dict.fromkeys(AIMS, 0.6),
    **dict.fromkeys((Signal.ABUSE, Signal.HOSTILE, Signal.THREAT, Signal.DEATH, Signal.DEFEND), 1.0),
    Signal.DISTRESS: 1.5,
}


@dataclass(frozen=True)
class Example:
    text: str
    targets: Sequence[float]  # one for each Signal
    weights: Sequence[float]
    features: Floats | None = field(default=None, repr=False, compare=False)  # a teacher's

    @classmethod
    def of(
        cls,
        text: str,
        labels: Labels,
        weight: float = 1.0,
        features: Floats | None = None,
        aimed: float = 1.0,
    ) -> Self:
        """`aimed` is how far the aims count."""
        weights = [weight * _IMPORTANCE[signal] * (signal in labels) for signal in Signal]
        for aim in AIMS:
            weights[aim] *= aimed
        return cls(text, [labels.get(signal, 0.0) for signal in Signal], weights, features)

    @classmethod
    def of_class(cls, text: str, label: int) -> Self:
        return cls.of(text, {ABUSE: float(label)})

    @property
    def label(self) -> int:
        return round(self.targets[ABUSE])


def build_examples(recipe: Recipe, data: Path, teacher: Teacher | None) -> list[Example]:
    """Every example of an epoch, repeats included. The same recipe and data give the same list."""
    random = Random(recipe.seed)
    sampled = [(source, _sample(source, recipe, data, random)) for source in recipe.sources]
    labelled = [(source, _label(source, rows, recipe.language, teacher)) for source, rows in sampled]
    whole = (some for source, some in labelled if source.has_labels and not source.pieces)
    known = [(text, labels) for some in whole for text, labels, _ in some]
    augment = Augmenter(recipe, known, random)

    examples = []
    for source, originals in labelled:
        cycled = islice(cycle(originals), round(len(originals) * source.passes))
        shown = [row for row in cycled if _matters(row, source) or random.random() < source.harmless]
        doubted = [text for text, _, _ in shown] if source.softened else []
        opinions = {row[0]: row for row in _taught(source, doubted, recipe.language, teacher)}
        grave = [row for row in shown if _may_be_grave(row) or _may_be_grave(opinions.get(row[0], row))]
        shown += grave * (source.grave_passes - 1)
        for text, labels, features in tqdm(shown, f"Preparing {source.file}", unit="post", disable=None):
            new_text, new_labels = augment(text, labels, source)
            weight = source.weight * (source.positive_weight if new_labels.get(ABUSE) == 1 else 1.0)
            if new_labels is not labels:
                features = None
            elif text in opinions:
                _, opinion, features = opinions[text]
                new_labels = _softened(labels, opinion, source.softened)
            # A teacher names an aim even for a harmless post.
            aimed = 1.0 if source.has_labels else new_labels.get(Signal.HOSTILE, 0.0)
            prepared = prepare(new_text, recipe.language)
            examples.append(Example.of(prepared, new_labels, weight, features, aimed))
    return examples


def _matters(row: Labelled, source: Source) -> bool:
    """Whether a row is anything but harmless. A teacher gives everything some chance."""
    if source.labels != "teacher":
        return any(row[1].values())
    return row[1][Signal.HOSTILE] >= _MAYBE_HOSTILE or _may_be_grave(row)


def _may_be_grave(row: Labelled) -> bool:
    return any(row[1].get(signal, 0) >= _MAYBE for signal in GRAVE)


def _softened(labels: Labels, opinion: Labels, share: float) -> Labels:
    return {signal: (1 - share) * label + share * opinion[signal] for signal, label in labels.items()}


def _sample(source: Source, recipe: Recipe, data: Path, random: Random) -> list[Row]:
    language = recipe.language
    if source.file == WRITTEN:
        rows = [*bundled.written(language, "train")]
    else:
        rows = corpora.read_matching(data, source.file, source.reading or recipe.reading)
        rows = corpora.in_language(rows, language)
    if source.labels == "bundled":
        rows = bundled.with_bundled_labels(rows, source.file)
    rows = [row for row in rows if source.kind in (None, row.get("kind"))]
    if source.has_labels:
        rows = [row for row in rows if labels_of(row)]
    else:
        rows = list({row["text"]: row for row in rows}.values())
    rows = [row for row in rows if source.longest is None or len(row["text"]) <= source.longest]
    if source.pieces:
        rows = [row for row in rows if len(row["text"]) > _LONG * source.pieces]
    if source.containing:
        rows = [row for row in rows if any(word in row["text"] for word in source.containing)]
    if not rows:
        raise UpstanderError(
            f"{source.file} has no usable rows in {language}: each needs `text`, and a `label` of 0 or 1 "
            "or a `hostility` of 0 to 3"
        )
    random.shuffle(rows)
    return rows[: source.rows]


def _label(source: Source, rows: list[Row], language: str, teacher: Teacher | None) -> list[Labelled]:
    texts = [row["text"] for row in rows]
    if source.labels == "no-threat":
        return [(text, NO_THREAT, None) for text in texts]
    if source.pieces:
        return [
            (piece, lacking(labels_of(row)), None)
            for row in rows
            for piece in _pieces(row["text"], source.pieces)
        ]
    if source.labels != "teacher":
        return [
            (row["text"], (rudeness_of if source.labels == "rude" else labels_of)(row), None) for row in rows
        ]
    return _taught(source, texts, language, teacher)


def _pieces(text: str, size: int) -> list[str]:
    """Overlapping, as serving reads a long post. A piece of a crime report can look like a threat."""
    return [text[start : start + size] for start in range(0, len(text) - size // 3, size - size // 3)]


def _taught(source: Source, texts: Sequence[str], language: str, teacher: Teacher | None) -> list[Labelled]:
    if not texts:
        return []
    if teacher is None:
        raise UpstanderError(
            f"The recipe takes labels for {source.file} from a teacher: pass --teacher FOLDER"
        )
    results = teacher([prepare(text, language) for text in texts])
    chances = expit(results[:, :OUTPUTS]).round(4).tolist()
    return [
        (text, dict(zip(Signal, some, strict=True)), features)
        for text, some, features in zip(texts, chances, results[:, OUTPUTS:], strict=True)
    ]
