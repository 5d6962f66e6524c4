"""Features in the form that the trees read, so that several questions can share one copy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from detectors.models.outputs import Indices

Features = dict[str, NDArray[Any]]  # columns of one length


@dataclass(frozen=True)
class Table:
    names: tuple[str, ...]
    rows: NDArray[np.float32]

    @classmethod
    def of(cls, features: Features) -> "Table":
        return cls(tuple(features), np.array([*features.values()], np.float32).T)

    def take(self, chosen: Indices) -> "Table":
        return Table(self.names, self.rows[chosen])

    def beside(self, features: Features) -> "Table":
        other = Table.of(features)
        return Table(self.names + other.names, np.hstack([self.rows, other.rows]))

    def with_constants(self, values: Mapping[str, float]) -> "Table":
        repeated = np.array([[*values.values()]], np.float32).repeat(len(self.rows), axis=0)
        return Table(self.names + tuple(values), np.hstack([self.rows, repeated]))
