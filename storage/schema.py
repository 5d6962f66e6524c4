"""Bringing the database to this version's tables, with Alembic."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import connect_once, lock
from upstander.core.errors import UpstanderError

MIGRATIONS = Path(__file__).parent / "migrations"
VERSION_TABLE = "upstander_version"


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


async def migrate(connection: AsyncConnection) -> None:
    await lock(connection, "migrations")
    if not await connection.run_sync(_is_current):
        await connection.run_sync(lambda sync: command.upgrade(alembic_config(sync), "head"))


async def require_current(connection: AsyncConnection) -> None:
    if not await connection.run_sync(_is_current):
        raise UpstanderError("The database does not have this version's tables yet. Run `upstander migrate`.")


@asynccontextmanager
async def current(address: str, *, snapshot: bool = False) -> AsyncIterator[AsyncConnection]:
    """A command's one transaction, on a database that has this version's tables."""
    async with connect_once(address, snapshot=snapshot) as connection:
        await require_current(connection)
        yield connection


def _is_current(connection: Connection) -> bool:
    stored = MigrationContext.configure(
        connection, opts={"version_table": VERSION_TABLE}
    ).get_current_revision()
    if stored and stored not in _revisions():
        raise UpstanderError("The database was written by a later version of Upstander. Upgrade Upstander.")
    return stored == _revisions()[0]


@cache
def _revisions() -> list[str]:
    """The latest first."""
    return [script.revision for script in ScriptDirectory(MIGRATIONS).walk_revisions()]
