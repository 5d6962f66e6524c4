"""Results kept on disk, so that an interrupted run does not compute them again."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from detectors.models.model import Model
from detectors.models.outputs import Floats

WHOLE_DIGEST = 64
_CHUNK = 1000


def digest_of(thing: object, length: int = 8) -> str:
    return hashlib.sha256(repr(thing).encode()).hexdigest()[:length]


def remembered(path: Path, work_out: Callable[[], Floats]) -> Floats:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(unfinished := path.with_suffix(".partial.npy"), work_out())
        unfinished.replace(path)
    return np.asarray(np.load(path))


def remembered_run(model: Model, texts: Sequence[str], folder: Path) -> Floats:
    """`model.run(texts)`, a chunk at a time."""
    version, chunks = model.description.version, []
    with tqdm(desc=f"Scoring with {version}", total=len(texts), unit="post", disable=None) as bar:
        for start in range(0, len(texts), _CHUNK):
            chunk = list(texts[start : start + _CHUNK])
            path = folder / f"{digest_of((version, chunk), WHOLE_DIGEST)}.npy"
            chunks.append(remembered(path, partial(model.run, chunk)))
            bar.update(len(chunk))
    return np.concatenate(chunks)
