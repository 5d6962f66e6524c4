"""The bundled examples, as rows on which to tune and check an engine."""

from typing import Literal

from detectors import examples as bundled
from detectors.models.model import Model

_SHORT, _JOINED = 56, (2, 3, 5, 8, 20)


def sample_rows(model: Model, split: Literal["train", "dev"]) -> list[list[int]]:
    """Of every kind, from empty to a whole window."""
    texts = [row["text"].lower() for row in bundled.written(model.description.language, split)]
    texts = texts[:: len(texts) // _SHORT]
    return model.tokens(["", *texts, *(" ".join(texts[count : 2 * count]) for count in _JOINED)])
