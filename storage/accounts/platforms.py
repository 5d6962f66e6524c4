"""Keeping an account to the platforms that it is limited to."""

from sqlalchemy import ColumnElement, select, true
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import among
from storage.tables import volumes
from upstander.core.access import Actor
from upstander.core.errors import ForbiddenError

_LISTED = 200


def within(actor: Actor | None, platform: ColumnElement[str]) -> ColumnElement[bool]:
    return among(platform, actor.account.platforms) if actor and actor.account.platforms else true()


def require(actor: Actor, platform: str) -> None:
    if actor.account.platforms and platform not in actor.account.platforms:
        raise ForbiddenError("Your account is limited to other platforms.")


async def known(connection: AsyncConnection, actor: Actor | None) -> list[str]:
    """Those that have sent a post."""
    query = select(volumes.c.platform).where(within(actor, volumes.c.platform)).distinct()
    return list(await connection.scalars(query.order_by(volumes.c.platform).limit(_LISTED)))
