"""Grouping token rows into padded batches of similar length."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from detectors.models.outputs import Floats, Rows

Padded = tuple[NDArray[np.int64], NDArray[np.bool_]]
MOST_PADDING = 32  # tokens: about what one more call of a network costs


def by_length(lengths: Sequence[int], tokens: int, most_padding: float = np.inf) -> Iterator[list[int]]:
    """Indices, in batches that hold at most `tokens` with their padding (or one longer row)."""
    batch: list[int] = []
    real = 0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        padded = len(batch) * lengths[index]
        if batch and (padded + lengths[index] > tokens or padded - real > most_padding):
            yield batch
            batch, real = [], 0
        batch.append(index)
        real += lengths[index]
    if batch:
        yield batch


def pad(rows: Rows, length: int = 0) -> Padded:
    """Tokens padded on the right to the longest row, or to `length`, and a mask that is true on real ones."""
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(length or lengths.max()) < lengths[:, None]
    tokens = np.zeros(mask.shape, np.int64)
    tokens[mask] = np.fromiter(chain.from_iterable(rows), np.int64)
    return tokens, mask


def in_batches(
    run: Callable[[Iterator[Rows]], Iterable[Floats]],
    rows: Rows,
    tokens: int,
    most_padding: int = MOST_PADDING,
) -> Floats:
    """`run` gives the results of batches that suit a CPU. They are returned in the rows' own order."""
    batches = list(by_length([len(row) for row in rows], tokens, most_padding))
    results = np.concatenate([*run([rows[i] for i in batch] for batch in batches)], dtype=np.float64)
    return results[np.argsort(np.concatenate(batches))]
