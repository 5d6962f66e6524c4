"""Signing in and out, and setting passwords."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy.ext.asyncio import AsyncConnection

from dashboards import passwords
from dashboards.api.access import is_zone
from dashboards.api.fields import Body, Secret
from dashboards.context import (
    CSRF_HEADER,
    Owner,
    Services,
    ServicesDep,
    Transaction,
    csrf_token,
    from_this_site,
)
from dashboards.language import language_of
from storage.accounts import accounts, audit, credentials, sign_in_attempts
from upstander.core.access import SCOPES, Account, Actor
from upstander.core.errors import ForbiddenError, UnauthenticatedError

router = APIRouter(tags=["Sessions"], dependencies=[Depends(from_this_site)])


class SignIn(Body):
    name: accounts.Name
    password: Secret


class Welcome(Body):
    token: Secret
    name: Annotated[accounts.Name | None, Field(description="Only for the first admin.")] = None
    password: Secret
    time_zone: Annotated[str, Field(max_length=100, description="One that is not known is taken as UTC.")] = (
        "UTC"
    )


class NewPassword(Body):
    current: Secret
    password: Secret


class Session(BaseModel):
    account: Account
    csrf_token: str = Field(description=f"Send it as {CSRF_HEADER} with every change made under the cookie.")


@router.post("/session")
async def sign_in(request: Request, response: Response, services: ServicesDep, body: SignIn) -> Session:
    if (account := await _prove(request, services, body.name, body.password)) is None:
        raise UnauthenticatedError("The name or password is wrong.")
    async with services.database.transaction() as tx:
        await audit.record(tx, Actor(account, SCOPES[account.role]), "account.signed_in")
        return await begin_session(tx, response, services, account)


@router.delete("/session", status_code=204)
async def sign_out(
    actor: Owner, tx: Transaction, request: Request, response: Response, services: ServicesDep
) -> None:
    await credentials.sign_out(tx, request.cookies.get(services.cookie, ""))
    response.delete_cookie(services.cookie)


@router.post("/welcome")
async def accept_invitation(
    request: Request, response: Response, services: ServicesDep, body: Welcome
) -> Session:
    """Set a password with the token of a one-time link, and sign in."""
    async with services.database.transaction() as tx:
        await accounts.invited(tx, body.token)  # before spending time on a hash
    password_hash = await passwords.hashed(body.password)
    zone = body.time_zone if is_zone(body.time_zone) else "UTC"
    async with services.database.transaction() as tx:
        account = await accounts.accept(
            tx, body.token, body.name, password_hash, language=language_of(request), time_zone=zone
        )
        return await begin_session(tx, response, services, account)


@router.put("/me/password")
async def change_password(
    actor: Owner, request: Request, response: Response, services: ServicesDep, body: NewPassword
) -> Session:
    """Ends the account's other sessions."""
    if await _prove(request, services, actor.account.name, body.current) is None:
        raise ForbiddenError("The current password is wrong.")
    password_hash = await passwords.hashed(body.password)
    async with services.database.transaction() as tx:
        await accounts.set_password(tx, actor, password_hash)
        return await begin_session(tx, response, services, actor.account)


async def _prove(request: Request, services: Services, name: str, password: str) -> Account | None:
    address = request.client.host if request.client else ""
    async with services.database.transaction() as tx:
        last = await sign_in_attempts.count(tx, name, address)
        account, password_hash = await accounts.named(tx, name) or (None, None)
    if not await passwords.matches(password_hash, password) or account is None or account.disabled:
        # A name that is no account's may be a password, typed in the wrong field.
        known = {"name": account.name} if account else {}
        async with services.database.transaction() as tx:
            for action in [audit.SIGN_IN_FAILED, *[audit.LOCKED_OUT] * last]:
                await audit.record(tx, None, action, None, address=address, **known)
        return None
    async with services.database.transaction() as tx:
        await sign_in_attempts.clear(tx, name, address)
    return account


async def begin_session(
    tx: AsyncConnection, response: Response, services: Services, account: Account
) -> Session:
    _, secret = await credentials.issue(tx, credentials.Kind.SESSION, account.id, credentials.SESSION_LIFE)
    response.set_cookie(services.cookie, secret, httponly=True, samesite="lax", secure=services.is_secure)
    return Session(account=account, csrf_token=csrf_token(secret))
