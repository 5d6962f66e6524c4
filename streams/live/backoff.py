"""How long to wait before trying a service again."""

import random
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

from streams.delivery.answers import retry_after

_FIRST, _LONGEST, _LONGEST_ASKED = 0.5, 60.0, 3600.0


class Backoff:
    """Doubling pauses, with jitter so that followers do not all return at once."""

    def __init__(self) -> None:
        self._limit = _FIRST

    def reset(self) -> None:
        self._limit = _FIRST

    def pause(self, headers: Mapping[str, str] | None = None) -> float:
        """The next pause, which is longer if an answer with these headers asks for that."""
        seconds = random.uniform(self._limit / 2, self._limit)
        self._limit = min(2 * self._limit, _LONGEST)
        return max(seconds, min(_asked(headers or {}), _LONGEST_ASKED))


def _asked(headers: Mapping[str, str]) -> float:
    if headers.get("X-RateLimit-Remaining") == "0":  # Mastodon's way
        with suppress(ValueError, OverflowError):
            return datetime.fromisoformat(headers.get("X-RateLimit-Reset", "")).timestamp() - time.time()
    return retry_after(headers)
