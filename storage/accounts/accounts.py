"""Accounts. Each sets its own password through a one-time link, so no admin ever knows one."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field
from sqlalchemy import delete, exists, func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.accounts import audit, sign_in_attempts
from storage.accounts.credentials import INVITATION_LIFE, Kind, issue, matching, withdraw
from storage.database import lock
from storage.review.leases import FREE
from storage.tables import accounts, credentials, incidents
from upstander.core.access import SCOPES, Account, AccountRole, Actor, name_key
from upstander.core.errors import ConflictError, InvalidError, NotFoundError
from upstander.core.post import Id

Name = Annotated[Id, Field(max_length=64)]
_AN_ADMIN = exists().where(
    accounts.c.role == AccountRole.ADMIN,
    ~accounts.c.disabled,
    accounts.c.password_hash.is_not(None) | accounts.c.subject.is_not(None),
)


async def everybody(connection: AsyncConnection) -> list[Account]:
    return [
        Account(**row._asdict())
        for row in await connection.execute(select(accounts).order_by(accounts.c.name_key))
    ]


async def named(connection: AsyncConnection, name: str) -> tuple[Account, str | None] | None:
    """The account, and the hash of its password."""
    row = (await connection.execute(select(accounts).where(accounts.c.name_key == name_key(name)))).first()
    return (Account(**row._asdict()), row.password_hash) if row else None


async def create(
    connection: AsyncConnection,
    actor: Actor | None,
    name: str,
    role: AccountRole,
    platforms: Sequence[str] = (),
) -> Account:
    values = {"name": name, "name_key": name_key(name), "role": role, "platforms": list(platforms)}
    statement = insert(accounts).values(values).on_conflict_do_nothing()
    if (row := (await connection.execute(statement.returning(accounts))).first()) is None:
        raise ConflictError("There is already an account with that name.")
    await audit.record(connection, actor, "account.created", name=name, role=role, platforms=list(platforms))
    return _coherent(Account(**row._asdict()))


async def of_subject(connection: AsyncConnection, issuer: str, who: str, name: str | None) -> Account | None:
    """The account of somebody at an OpenID provider. The first time, it is the one with that name.

    A link to another provider gives way, because only one is trusted at a time.
    """
    subject = f"{issuer} {who}"
    row = (await connection.execute(select(accounts).where(accounts.c.subject == subject))).first()
    if row is None and name:
        linked = func.coalesce(accounts.c.subject.startswith(f"{issuer} ", autoescape=True), False)
        free = update(accounts).where(accounts.c.name_key == name_key(name), ~linked, ~accounts.c.disabled)
        row = (await connection.execute(free.values(subject=subject).returning(accounts))).first()
    return Account(**row._asdict()) if row and not row.disabled else None


def _coherent(account: Account) -> Account:
    if account.role == AccountRole.ADMIN and account.platforms:
        raise InvalidError("An admin cannot be limited to platforms, since an admin could lift the limit.")
    return account


async def change(
    connection: AsyncConnection, actor: Actor | None, account_id: int, **values: object
) -> Account:
    await lock(connection, "accounts")  # or two admins could each remove the other
    had_admin = await connection.scalar(select(_AN_ADMIN))
    if values:
        await connection.execute(update(accounts).where(accounts.c.id == account_id).values(values))
    account = _coherent(await _by_id(connection, account_id))
    if had_admin and not await connection.scalar(select(_AN_ADMIN)):
        raise ConflictError("That would leave no admin.")
    if account.disabled:
        await withdraw(connection, account_id, *Kind)
        await connection.execute(update(accounts).where(accounts.c.id == account_id).values(subject=None))
        await connection.execute(update(incidents).where(incidents.c.holder_id == account_id).values(FREE))
    await audit.record(connection, actor, "account.changed", None, name=account.name, **values)
    return account


async def set_password(connection: AsyncConnection, actor: Actor, password_hash: str) -> None:
    """Signs the account out everywhere, and ends a lock-out."""
    account = actor.account
    await connection.execute(
        update(accounts).where(accounts.c.id == account.id).values(password_hash=password_hash)
    )
    await withdraw(connection, account.id, Kind.SESSION, Kind.INVITATION)
    await sign_in_attempts.clear(connection, account.name)
    await audit.record(connection, actor, "account.password_set", name=account.name)


async def invite(connection: AsyncConnection, actor: Actor | None, account_id: int) -> str:
    """The secret of a link that sets the account's password. It replaces any earlier one."""
    account = await _by_id(connection, account_id)
    if account.disabled:
        raise ConflictError("That account is disabled.")
    await withdraw(connection, account_id, Kind.INVITATION)
    await audit.record(connection, actor, "account.invited", name=account.name)
    return (await issue(connection, Kind.INVITATION, account_id, INVITATION_LIFE, actor))[1]


async def invite_first_admin(connection: AsyncConnection) -> str | None:
    """The secret of a link that creates an admin, while there is none."""
    if await connection.scalar(select(_AN_ADMIN)):
        return None
    return (await issue(connection, Kind.INVITATION, None, INVITATION_LIFE))[1]


async def invited(connection: AsyncConnection, secret: str) -> Account | None:
    """The account that an invitation is for, or None if it is for the first admin."""
    row = (await connection.execute(select(credentials).where(matching(Kind.INVITATION, secret)))).first()
    if row is None or (row.account_id is None and await connection.scalar(select(_AN_ADMIN))):
        raise NotFoundError("This link has been used or has expired. Ask an admin for a new one.")
    return await _by_id(connection, row.account_id) if row.account_id else None


async def accept(
    connection: AsyncConnection, secret: str, name: str | None, password_hash: str, **preferences: object
) -> Account:
    await lock(connection, "accounts")  # a link works once, even for two requests at the same moment
    if (account := await invited(connection, secret)) is None:
        if name is None:
            raise InvalidError("Choose a name for the account.")
        account = await create(connection, None, name, AccountRole.ADMIN)
        await connection.execute(delete(credentials).where(credentials.c.account_id.is_(None)))
    if preferences:
        new = (accounts.c.id == account.id) & accounts.c.password_hash.is_(None)
        await connection.execute(update(accounts).where(new).values(preferences))
    await set_password(connection, Actor(account, SCOPES[account.role]), password_hash)
    return await _by_id(connection, account.id)


async def _by_id(connection: AsyncConnection, account_id: int) -> Account:
    if (
        row := (await connection.execute(select(accounts).where(accounts.c.id == account_id))).first()
    ) is None:
        raise NotFoundError("There is no such account.")
    return Account(**row._asdict())
