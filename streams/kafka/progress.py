"""How far a partition has been handled, which is the offset that may be committed."""

from collections import deque


class Progress:
    """It follows the messages that were delivered, so gaps between their offsets cost nothing."""

    def __init__(self, expected: int | None = None) -> None:
        self.expected = expected  # the next offset, if there is no gap
        self._delivered: deque[int] = deque()
        self._handled: set[int] = set()

    def deliver(self, first: int, last: int) -> None:
        """A run of messages, which will be handled together, under the last one's offset."""
        if self.expected is not None and first < self.expected:  # it is being read again, or was restored
            self._delivered.clear()
            self._handled.clear()
        self._delivered.append(last)
        self.expected = last + 1

    def handle(self, offset: int) -> None:
        if self._delivered and self._delivered[0] <= offset <= self._delivered[-1]:
            self._handled.add(offset)

    def advance(self) -> int | None:
        """The offset to commit, if that has changed. It never passes a message that is not handled."""
        reached = None
        while self._delivered and self._delivered[0] in self._handled:
            self._handled.remove(last := self._delivered.popleft())
            reached = last + 1
        return reached
