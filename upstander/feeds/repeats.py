"""Counting identical rows, so that each can have an id of its own that does not depend on their order."""

import sqlite3
import weakref


class Repeats:
    """The counts are in a temporary database, which moves to disk as it grows."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.execute("CREATE TABLE seen (digest BLOB PRIMARY KEY, times INTEGER) WITHOUT ROWID")

    def count(self, digest: bytes) -> int:
        """How many times it has come before."""
        if self._database.execute("INSERT OR IGNORE INTO seen VALUES (?, 0)", (digest,)).rowcount:
            return 0
        self._database.execute("UPDATE seen SET times = times + 1 WHERE digest = ?", (digest,))
        return int(self._database.execute("SELECT times FROM seen WHERE digest = ?", (digest,)).fetchone()[0])
