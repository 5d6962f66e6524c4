"""The two ways to split COLD."""

from enum import StrEnum
from random import Random
from typing import Any

Splits = dict[str, list[dict[str, Any]]]
_HELD_OUT = 5000
_FULL_SIZE = 37_000  # a smaller corpus holds out the same share


class Protocol(StrEnum):
    RESHUFFLED = "reshuffled"
    OFFICIAL = "official"


def reshuffled(official: Splits, seed: int) -> Splits:
    """Merged, without repeated texts, and dealt again as in the paper. Of repeats, the first label stands."""
    distinct: dict[str, dict[str, Any]] = {}
    for split in ("train", "dev", "test"):
        for row in official[split]:
            distinct.setdefault(row["text"].strip(), row)
    rows = Random(seed).sample(list(distinct.values()), len(distinct))
    held = min(_HELD_OUT, max(1, len(rows) * _HELD_OUT // _FULL_SIZE))
    return {"test": rows[:held], "dev": rows[held : 2 * held], "train": rows[2 * held :]}
