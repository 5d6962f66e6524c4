"""Scoring inside the console's process. The models are loaded only if somebody may ask for a score."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING

from upstander.core.errors import TooManyError
from upstander.core.post import Post, Verdict
from upstander.core.settings import Settings

if TYPE_CHECKING:
    from detectors.detector import Detector

MOST_WAITING = 32


class Scorer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._thread = ThreadPoolExecutor(1)
        self._waiting = 0

    def warm_up(self) -> None:
        """A failure here is met again, and reported, by the first request."""
        self._thread.submit(lambda: self._detector.warm_up())

    async def judge(self, posts: Sequence[Post], *, explain: bool) -> list[Verdict]:
        if self._waiting >= MOST_WAITING:
            raise TooManyError("Too many requests are waiting for a score. Try again soon.", seconds=1)
        self._waiting += 1
        try:
            return await asyncio.wrap_future(
                self._thread.submit(lambda: self._detector.judge(posts, explain=explain))
            )
        finally:
            self._waiting -= 1

    @cached_property
    def _detector(self) -> "Detector":
        from detectors.detector import Detector

        return Detector(self._settings)
