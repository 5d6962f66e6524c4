"""A model's outputs kept on disk, so that an interrupted run does not compute them again."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from detectors.models.model import Model
from detectors.models.outputs import Floats

_CHUNK = 1000


def remembered_logits(model: Model, texts: Sequence[str], folder: Path) -> Floats:
    """`model.raw_logits(texts)`, a chunk at a time."""
    folder.mkdir(parents=True, exist_ok=True)
    chunks = []
    with tqdm(desc=f"Scoring with {model.description.version}", total=len(texts), unit="post") as bar:
        for start in range(0, len(texts), _CHUNK):
            chunk = list(texts[start : start + _CHUNK])
            path = (
                folder
                / f"{hashlib.sha256(repr((model.description.version, chunk)).encode()).hexdigest()}.npy"
            )
            if not path.exists():
                np.save(partial := path.with_suffix(".partial.npy"), model.raw_logits(chunk))
                partial.replace(path)
            chunks.append(np.load(path))
            bar.update(len(chunk))
    return np.concatenate(chunks)
