"""A cascade's folder: boosted trees for each of its questions, and how their answers become decisions."""

from collections.abc import Generator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, Self, TypeVar

import numpy as np
from scipy.special import expit

from detectors.engines.runtime import Session, session_of
from detectors.models.description import Calibration, Strict, read_description
from detectors.models.outputs import Floats, Indices
from detectors.roles.cascade import Question
from upstander.core.errors import UpstanderError

T = TypeVar("T")
ROWS, FEATURES = "rows", "features"  # a graph's input, and the property that names its columns


class CascadeDescription(Strict):
    format: Literal[2] = 2
    version: str
    questions: dict[str, Calibration]


def trees_file(folder: Path, question: str) -> Path:
    return folder / f"{question}.onnx"


def calibrated(log_odds: Floats, calibration: Calibration) -> Floats:
    return np.asarray(expit(log_odds.astype(float) * calibration.scale + calibration.shift))


@dataclass(frozen=True)
class CascadeModel:
    description: CascadeDescription
    trees: dict[str, Session]
    features: dict[str, tuple[str, ...]]

    @classmethod
    def load(cls, folder: Path) -> Self:
        description = read_description(folder, CascadeDescription)
        trees = {}
        for name in description.questions:
            try:
                trees[name] = session_of(trees_file(folder, name))
            except Exception as error:  # ONNX Runtime's errors have no common class
                raise UpstanderError(f"{trees_file(folder, name)} is missing or damaged") from error
        named = {name: t.get_modelmeta().custom_metadata_map.get(FEATURES, "") for name, t in trees.items()}
        return cls(description, trees, {name: tuple(names.split()) for name, names in named.items()})

    def threshold(self, question: str) -> float:
        return self.description.questions[question].threshold

    def answer(self, asking: Generator[Question, Floats, T]) -> T:
        question = next(asking)
        while True:
            try:
                question = asking.send(self._chances(question))
            except StopIteration as end:
                result: T = end.value
                return result

    def _chances(self, question: Question) -> Floats:
        if (columns := _columns(question.table.names, self.features.get(question.name))) is None:
            raise UpstanderError(
                f"{self.description.version} was trained on other features; run `upstander train roles` again"
            )
        if not len(question.subjects):
            return np.zeros(0)
        log_odds = self.trees[question.name].run(None, {ROWS: question.table.rows[:, columns]})[0][:, 0]
        return calibrated(log_odds, self.description.questions[question.name])


@cache
def _columns(given: tuple[str, ...], learnt: tuple[str, ...] | None) -> Indices | slice | None:
    """A cascade that was trained before a feature was added goes on without it."""
    if learnt == given:
        return slice(None)
    return np.array([*map(given.index, learnt)]) if learnt and set(learnt) <= set(given) else None
