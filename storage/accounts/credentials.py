"""Sessions, API tokens and invitations: random secrets, of which only a digest is stored."""

import hashlib
import secrets
from datetime import datetime, timedelta
from enum import StrEnum

from pydantic import BaseModel
from sqlalchemy import ColumnElement, delete, func, insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.accounts import audit
from storage.tables import accounts, credentials
from upstander.core.access import SCOPES, Account, Actor, Scope
from upstander.core.errors import ForbiddenError, NotFoundError

SESSION_LIFE = timedelta(hours=12)
INVITATION_LIFE = timedelta(days=3)
LIVE = func.coalesce(credentials.c.expires_at > func.now(), True)


class Kind(StrEnum):
    SESSION = "session"
    TOKEN = "token"
    INVITATION = "invitation"


class Token(BaseModel):
    id: int
    name: str
    account: str
    scopes: list[Scope]
    created_at: datetime
    expires_at: datetime | None


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def matching(kind: Kind, secret: str) -> ColumnElement[bool]:
    return (credentials.c.kind == kind) & (credentials.c.digest == digest(secret)) & LIVE


async def issue(
    connection: AsyncConnection,
    kind: Kind,
    account_id: int | None,
    life: timedelta | None,
    maker: Actor | None = None,
    **values: object,
) -> tuple[int, str]:
    """The new credential's id, and its secret. One that a token makes ends when that token does."""
    parent_id = maker and maker.token_id
    parents_end = select(credentials.c.expires_at).where(credentials.c.id == parent_id).scalar_subquery()
    await connection.execute(delete(credentials).where(~LIVE))
    secret = f"upstander_{secrets.token_urlsafe(32)}"
    statement = insert(credentials).values(
        kind=kind,
        digest=digest(secret),
        account_id=account_id,
        expires_at=func.least(func.now() + life, parents_end) if life else parents_end,
        parent_id=parent_id,
        **values,
    )
    return (await connection.execute(statement.returning(credentials.c.id))).scalar_one(), secret


async def identify(connection: AsyncConnection, kind: Kind, secret: str) -> Actor | None:
    """A token can do only what both it and its account's present role allow."""
    result = await connection.execute(
        select(accounts, credentials.c.id.label("credential_id"), credentials.c.scopes)
        .join(credentials)
        .where(matching(kind, secret), ~accounts.c.disabled)
    )
    if (row := result.first()) is None:
        return None
    account = Account(**row._asdict())
    if kind == Kind.TOKEN:
        return Actor(account, SCOPES[account.role].intersection(row.scopes), row.credential_id)
    return Actor(account, SCOPES[account.role])


async def withdraw(connection: AsyncConnection, account_id: int, *kinds: Kind) -> None:
    await connection.execute(
        delete(credentials).where(credentials.c.account_id == account_id, credentials.c.kind.in_(kinds))
    )


async def sign_out(connection: AsyncConnection, secret: str) -> None:
    await connection.execute(delete(credentials).where(matching(Kind.SESSION, secret)))


async def create_token(
    connection: AsyncConnection, actor: Actor, name: str, scopes: set[Scope], life: timedelta | None
) -> tuple[int, str]:
    if not scopes <= actor.scopes:
        raise ForbiddenError("A token cannot have a scope that you lack.")
    token_id, secret = await issue(
        connection, Kind.TOKEN, actor.account.id, life, actor, name=name, scopes=sorted(scopes)
    )
    await audit.record(connection, actor, "token.created", token=token_id, name=name, scopes=sorted(scopes))
    return token_id, secret


async def tokens(connection: AsyncConnection, actor: Actor) -> list[Token]:
    query = select(credentials, accounts.c.name.label("account")).join(accounts).where(*_tokens_of(actor))
    return [Token(**row._asdict()) for row in await connection.execute(query.order_by(credentials.c.id))]


async def any_token_has(connection: AsyncConnection, scope: Scope) -> bool:
    return bool(
        await connection.scalar(
            select(credentials.c.id).where(LIVE, credentials.c.scopes.contains([scope])).limit(1)
        )
    )


async def revoke_token(connection: AsyncConnection, actor: Actor, token_id: int) -> None:
    result = await connection.execute(
        delete(credentials).where(credentials.c.id == token_id, *_tokens_of(actor))
    )
    if not result.rowcount:
        raise NotFoundError("There is no such token.")
    await audit.record(connection, actor, "token.revoked", token=token_id)


def _tokens_of(actor: Actor) -> list[ColumnElement[bool]]:
    """One's own, or for an admin everybody's."""
    own = [] if Scope.ADMIN in actor.scopes else [credentials.c.account_id == actor.account.id]
    return [credentials.c.kind == Kind.TOKEN, LIVE, *own]
