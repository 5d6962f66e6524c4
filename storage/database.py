"""Connecting to Postgres, and riding out its absence."""

import asyncio
import logging
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import aclosing, asynccontextmanager
from typing import Any, TypeVar

import asyncpg
from sqlalchemy import ColumnElement, Text, any_, bindparam, event, func, literal, select
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine
from sqlalchemy.util import await_

from storage.connecting import Address, is_pooled
from upstander.core.errors import UpstanderError

T = TypeVar("T")
Work = Callable[[AsyncConnection], Awaitable[T]]
log = logging.getLogger(__name__)

_FAILURES = (
    *(OSError, DBAPIError, PoolTimeoutError),
    *(asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.TargetServerAttributeNotMatched),
)
# Connection, rollback, resource, shutdown and I/O errors; a standby after a failover; a stalled transaction.
_PASSING_STATES = ("08", "40", "53", "57", "58", "25006", "25P03")
_CANCELLED, _LOCK_TIMEOUT, _DISK_FULL = "57014", "55P03", "53100"
_LONGEST_PAUSE = 3.0
_MOST_TIMEOUTS = 3
_CONNECTIONS, _PREPARED_STATEMENTS = 15, 500
# A frozen worker must not hold its locks for ever. A pooler would refuse this as a start-up parameter.
_LIMIT = "SET LOCAL idle_in_transaction_session_timeout = '120s'"
_LOCK = select(func.pg_advisory_xact_lock(func.hashtextextended(bindparam("name", type_=Text), 0)))


class TooSlowError(UpstanderError):
    """Postgres is there, but this work keeps timing out."""


class Database:
    def __init__(
        self, address: str, on_wait: Callable[[], None] = lambda: None, *, ping: bool = True
    ) -> None:
        """A `ping` before each transaction costs three round trips. Work that is retried needs none."""
        self._on_wait, self._address = on_wait, Address.parse(address)
        self._engine = create_async_engine(
            "postgresql+asyncpg://",
            pool_pre_ping=ping,
            hide_parameters=True,
            pool_size=_CONNECTIONS,
            max_overflow=0,  # an overflow connection is closed after each use, with its prepared statements
            pool_use_lifo=True,
        )
        event.listen(self._engine.sync_engine, "do_connect", self._connect)

    def _connect(self, dialect: Any, *_: object) -> Any:
        """Behind a pooler each transaction may meet another server, so no statement stays prepared."""
        connection = await_(self._address.connect())
        named = {"prepared_statement_name_func": lambda: f"upstander_{uuid.uuid4().hex}"}
        pooled = await_(is_pooled(connection))
        return dialect.dbapi.connect(
            async_creator_fn=lambda: asyncio.sleep(0, connection),
            prepared_statement_cache_size=0 if pooled else _PREPARED_STATEMENTS,
            **({} if pooled else named),
        )

    async def run_with_retry(self, work: Work[T]) -> T:
        """Run `work` in a transaction, again and again until Postgres is there to commit it."""
        pause, timeouts = 0.2, 0
        while True:
            connected = False
            try:
                async with _begin(self._engine) as connection:
                    connected = True
                    return await work(connection)
            except _FAILURES as error:
                timed_out = isinstance(error, TimeoutError) or _state(error) in (_CANCELLED, _LOCK_TIMEOUT)
                timeouts = timeouts + 1 if connected and timed_out else 0
                if timeouts == _MOST_TIMEOUTS:
                    raise TooSlowError(f"A query timed out {timeouts} times: {_cause(error)}") from error
                if not (timed_out or _is_passing(error)):
                    raise
                log.warning("Postgres is unavailable (%s); trying again in %.1f s", _cause(error), pause)
                if not (timeouts or isinstance(error, PoolTimeoutError)):
                    self._on_wait()
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    @asynccontextmanager
    async def transaction(self, *, snapshot: bool = False) -> AsyncIterator[AsyncConnection]:
        """One transaction for a command: a failure is an error for the person who ran it."""
        engine = (
            self._engine.execution_options(isolation_level="REPEATABLE READ") if snapshot else self._engine
        )
        try:
            async with _begin(engine) as connection:
                yield connection
        except BrokenPipeError:
            raise  # the reader of a command's output has gone
        except _FAILURES as error:
            advice = "Check that `upstander up` is running, or check UPSTANDER_DATABASE_URL."
            raise UpstanderError(
                f"Postgres cannot be used: {_cause(error)}. "
                + ("Make room on it." if _state(error) == _DISK_FULL else advice)
            ) from error

    async def aclose(self) -> None:
        await self._engine.dispose()


@asynccontextmanager
async def connect_once(address: str, *, snapshot: bool = False) -> AsyncIterator[AsyncConnection]:
    """Connect, make one attempt at a transaction, and disconnect."""
    async with aclosing(Database(address)) as database, database.transaction(snapshot=snapshot) as connection:
        yield connection


async def lock(connection: AsyncConnection, name: str) -> None:
    """Wait until no other transaction, in any worker, holds this name. It is held until ours ends."""
    await connection.execute(_LOCK, {"name": f"upstander {name}"})


def among(column: ColumnElement[T], values: Iterable[T]) -> ColumnElement[bool]:
    """`column IN values` as one parameter, since a statement may have only 32,767."""
    return column == any_(literal(list(values), ARRAY(column.type)))


@asynccontextmanager
async def _begin(engine: AsyncEngine) -> AsyncIterator[AsyncConnection]:
    async with engine.begin() as connection:
        await connection.exec_driver_sql(_LIMIT)
        yield connection


def _state(error: Exception) -> str:
    return getattr(getattr(error, "orig", error), "sqlstate", None) or ""


def _is_passing(error: Exception) -> bool:
    absent = OSError | PoolTimeoutError | asyncpg.InterfaceError | asyncpg.TargetServerAttributeNotMatched
    lost = isinstance(error, absent) or getattr(error, "connection_invalidated", False)
    return lost or _state(error).startswith(_PASSING_STATES)


def _cause(error: Exception) -> str:
    if _state(error) == _DISK_FULL:
        return "its disk is full"
    # Only the first line: the details that follow may quote a row.
    cause = getattr(error, "orig", error)
    return str(cause).partition("\n")[0] or type(cause).__name__
