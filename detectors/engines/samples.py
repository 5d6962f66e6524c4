"""The bundled examples, as rows on which to tune and check an engine."""

from typing import Literal

from detectors import examples as bundled
from detectors.models.model import Model
from detectors.text.preparation import prepare

_SHORT, _JOINED = 56, (2, 3, 5, 8, 20)


def sample_rows(model: Model, split: Literal["train", "dev"]) -> list[list[int]]:
    """Of every kind, from empty to a whole window."""
    language = model.description.language
    rows = [*bundled.written(language, split)]
    texts = [prepare(row["text"], language) for row in rows[:: len(rows) // _SHORT]]
    return model.tokens(["", *texts, *(" ".join(texts[count : 2 * count]) for count in _JOINED)])
