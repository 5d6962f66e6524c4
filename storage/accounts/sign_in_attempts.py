"""Limiting guesses at passwords, across every server on the database."""

from datetime import timedelta

from sqlalchemy import delete, func, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.accounts.credentials import digest
from storage.database import lock
from storage.tables import sign_in_attempts as attempts
from upstander.core.access import name_key
from upstander.core.errors import TooManyError

WINDOW_MINUTES = 15
# A stranger at one address cannot lock a moderator out, and many addresses still get few guesses.
FOR_NAME_AT_ADDRESS, FOR_NAME, FROM_ADDRESS = 5, 30, 50


async def count(connection: AsyncConnection, name: str, address: str) -> bool:
    """Says whether this is the last that is allowed.

    Commit it before checking the password, so that guesses made at once are all counted.
    """
    await lock(connection, "sign-in attempts")
    await connection.execute(
        delete(attempts).where(attempts.c.at < func.now() - timedelta(minutes=WINDOW_MINUTES))
    )
    key = digest(name_key(name))
    for_name, from_address = attempts.c.name_digest == key, attempts.c.address == address
    limits = [
        (for_name & from_address, FOR_NAME_AT_ADDRESS),
        (for_name, FOR_NAME),
        (from_address, FROM_ADDRESS),
    ]
    left = min(
        (
            await connection.execute(select(*(most - func.count().filter(which) for which, most in limits)))
        ).one()
    )
    if left <= 0:
        raise TooManyError(
            "Too many attempts. Try again in %(minutes)s minutes.",
            minutes=WINDOW_MINUTES,
            seconds=60 * WINDOW_MINUTES,
        )
    await connection.execute(insert(attempts).values(name_digest=key, address=address))
    return bool(left == 1)


async def clear(connection: AsyncConnection, name: str, address: str | None = None) -> None:
    """Those from one address, or from all."""
    where = [] if address is None else [attempts.c.address == address]
    await connection.execute(delete(attempts).where(attempts.c.name_digest == digest(name_key(name)), *where))
