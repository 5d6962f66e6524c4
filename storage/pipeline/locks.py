"""Letting workers commit side by side, unless their posts share a thread, a target or an attacker.

Locks are taken in one order, so that none deadlock: the platform, threads and posts, people, and then the
rows of tallies and of episodes. Work that finds it needs an earlier one starts again, and takes that first.

Postgres has room for only a few thousand advisory locks. A transaction therefore holds a name by inserting
it into a unique index, where another that inserts it must wait until the first has ended.
"""

import hashlib
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from sqlalchemy import BigInteger, Text, any_, bindparam, delete, func, insert, select
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.tables import locks

T = TypeVar("T")
_DIGESTS = bindparam("digests", type_=ARRAY(BigInteger))
_TAKE = insert(locks).from_select(["digest"], select(func.unnest(_DIGESTS)))
_CLEAR = delete(locks).where(locks.c.digest == any_(_DIGESTS))
_PLATFORM = func.hashtextextended("upstander platform " + bindparam("platform", type_=Text), 0)
_WHOLE, _SHARED = (
    select(func.pg_advisory_xact_lock(_PLATFORM)),
    select(func.pg_advisory_xact_lock_shared(_PLATFORM)),
)


class _StartAgainError(Exception):
    pass


async def lock_platform(connection: AsyncConnection, platform: str) -> None:
    """Keep every worker from the platform's posts, tallies and episodes until this transaction ends."""
    await connection.execute(_WHOLE, {"platform": platform})


async def share_platform(connection: AsyncConnection, platform: str) -> None:
    await connection.execute(_SHARED, {"platform": platform})


class Locks:
    def __init__(self, connection: AsyncConnection, platform: str, names: Iterable[str]) -> None:
        """`names` are the ids of threads and posts. A stored post is changed only under its thread's."""
        self._connection, self._platform, self._names = connection, platform, set(names)
        self._whole = False
        self._held: list[int] = []

    async def hold(self, work: Callable[[], Awaitable[T]]) -> T:
        """Run `work`, as often as it takes. The locks last until the transaction ends."""
        while True:
            try:
                async with self._connection.begin_nested():
                    self._held = []
                    await (lock_platform if self._whole else share_platform)(self._connection, self._platform)
                    await self._take("thread", self._names)
                    result = await work()
                    await self._connection.execute(_CLEAR, {"digests": self._held})
                    return result
            except _StartAgainError:
                continue

    def require(self, names: Iterable[str]) -> None:
        if not (self._whole or self._names.issuperset(names := set(names))):
            self._names |= set(names)
            raise _StartAgainError

    def require_platform(self) -> None:
        if not self._whole:
            self._whole = True
            raise _StartAgainError

    async def take_people(self, people: Iterable[str]) -> None:
        """Call it once."""
        await self._take("person", people)

    async def _take(self, kind: str, names: Iterable[str]) -> None:
        keys = (f"{self._platform}\0{kind}\0{name}".encode() for name in names)
        digests = {int.from_bytes(hashlib.blake2b(key, digest_size=8).digest(), signed=True) for key in keys}
        if digests and not self._whole:
            await self._connection.execute(_TAKE, {"digests": sorted(digests)})
            self._held += digests
