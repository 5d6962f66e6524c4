"""Remembering recent answers, so that a repeated text is not put to a model again."""

import hashlib
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

from cachetools import FIFOCache

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class BatchCache(Generic[K, V]):
    """It keeps a question's digest, not its text."""

    def __init__(self, size: int) -> None:
        self._answers: FIFOCache[bytes, V] = FIFOCache(size)
        self._lock = threading.Lock()

    def get_many(self, questions: Sequence[K], work_out: Callable[[list[K]], Sequence[V]]) -> list[V]:
        """An answer to each question. `work_out` gets the new ones, each once."""
        keys = {q: hashlib.blake2b(repr(q).encode(), digest_size=16).digest() for q in questions}
        with self._lock:
            known = {q: self._answers[key] for q, key in keys.items() if key in self._answers}
        if new := [q for q in keys if q not in known]:
            known.update(zip(new, work_out(new), strict=True))
            with self._lock:
                self._answers.update((keys[q], known[q]) for q in new)
        return [known[q] for q in questions]
