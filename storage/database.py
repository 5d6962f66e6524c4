"""Connecting to Postgres, and riding out its absence."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import aclosing, asynccontextmanager
from typing import Any, TypeVar

import asyncpg
from sqlalchemy import ColumnElement, Text, any_, func, literal, make_url, select
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from upstander.core.errors import UpstanderError

T = TypeVar("T")
Work = Callable[[AsyncConnection], Awaitable[T]]
log = logging.getLogger(__name__)

_FAILURES = (OSError, DBAPIError, asyncpg.PostgresError, asyncpg.InterfaceError)
# Connection, rollback, resource, shutdown and I/O errors; a standby after a failover; a stalled transaction.
_PASSING_STATES = ("08", "40", "53", "57", "58", "25006", "25P03")
_LONGEST_PAUSE = 3.0


class Database:
    def __init__(self, address: str, on_wait: Callable[[], None] = lambda: None) -> None:
        self._on_wait = on_wait
        dsn = _dsn(address)

        async def connect() -> Any:
            # A frozen worker must not hold its locks for ever.
            limits = {"idle_in_transaction_session_timeout": "120s", "application_name": "upstander"}
            return await asyncpg.connect(dsn, timeout=10, command_timeout=300, server_settings=limits)

        self._engine = create_async_engine(
            "postgresql+asyncpg://", async_creator=connect, pool_pre_ping=True, hide_parameters=True
        )

    async def run_with_retry(self, work: Work[T]) -> T:
        """Run `work` in a transaction, again and again until Postgres is there to commit it."""
        pause = 0.2
        while True:
            try:
                async with self._engine.begin() as connection:
                    return await work(connection)
            except _FAILURES as error:
                if not _is_passing(error):
                    raise
                log.warning("Postgres is unavailable (%s); trying again in %.1f s", _cause(error), pause)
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
            async with engine.begin() as connection:
                yield connection
        except BrokenPipeError:
            raise  # the reader of a command's output has gone
        except _FAILURES as error:
            raise UpstanderError(
                f"Postgres cannot be used: {_cause(error)}. Check that `upstander up` is running, "
                "or check UPSTANDER_DATABASE_URL."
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
    await connection.execute(
        select(func.pg_advisory_xact_lock(func.hashtextextended(f"upstander {name}", 0)))
    )


def among(column: ColumnElement[str], values: Iterable[str]) -> ColumnElement[bool]:
    """`column IN values` as one parameter, since a statement may have only 32,767."""
    return column == any_(literal(list(values), ARRAY(Text)))


def _dsn(address: str) -> str:
    """A libpq URL, which asyncpg reads whole (sslmode, sslrootcert), from that or SQLAlchemy's spelling."""
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgres", "postgresql"):
        raise UpstanderError("UPSTANDER_DATABASE_URL must look like postgresql://user:password@host/database")
    query = {"sslmode" if name == "ssl" else name: value for name, value in url.query.items()}
    return url.set(drivername="postgresql", query=query).render_as_string(hide_password=False)


def _is_passing(error: Exception) -> bool:
    if isinstance(error, OSError | asyncpg.InterfaceError) or getattr(error, "connection_invalidated", False):
        return True
    return (getattr(getattr(error, "orig", error), "sqlstate", None) or "").startswith(_PASSING_STATES)


def _cause(error: Exception) -> str:
    # Only the first line: the details that follow may quote a row.
    cause = getattr(error, "orig", error)
    return str(cause).partition("\n")[0] or type(cause).__name__
