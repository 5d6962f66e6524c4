"""Settings, tokens, accounts and the audit log."""

from datetime import timedelta
from functools import cache
from typing import Annotated
from zoneinfo import available_timezones

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from dashboards.api.fields import Body, Platforms
from dashboards.context import Admin, Owner, ServicesDep, Transaction
from dashboards.links import welcome_link
from storage.accounts import accounts, audit, credentials
from storage.paging import Page, Serial
from upstander.core.access import Account, AccountRole, Language, Scope
from upstander.core.errors import InvalidError

router = APIRouter(tags=["Access"])
zones = cache(available_timezones)


def is_zone(name: str) -> bool:
    return name in zones()


class Preferences(Body):
    language: Language | None = None
    time_zone: str | None = None
    blur: bool | None = None


class NewToken(Body):
    name: accounts.Name
    scopes: list[Scope] = Field(min_length=1)
    days: int | None = Field(None, ge=1, le=3650, description="Null lasts until it is revoked.")


class IssuedToken(BaseModel):
    id: int
    secret: str = Field(description="Shown only now. Send it as `Authorization: Bearer`.")


class NewAccount(Body):
    name: accounts.Name
    role: AccountRole
    platforms: Platforms = Field([])


class AccountChange(Body):
    role: AccountRole | None = None
    platforms: Platforms | None = None
    disabled: bool | None = Field(
        None, description="Disabling also revokes its sessions and tokens, and its OpenID link."
    )


class Invitation(BaseModel):
    id: int = Field(description="The account's.")
    link: str = Field(description="Sets the account's password, once.")


@router.get("/me")
async def read_me(actor: Owner) -> Account:
    return actor.account


@router.patch("/me")
async def change_me(actor: Owner, tx: Transaction, body: Preferences) -> Account:
    if body.time_zone is not None and not is_zone(body.time_zone):
        raise InvalidError("That time zone is not known. Give one such as Asia/Shanghai.")
    return await accounts.change(tx, actor, actor.account.id, **body.model_dump(exclude_none=True))


@router.get("/tokens")
async def list_tokens(actor: Owner, tx: Transaction) -> list[credentials.Token]:
    """Your own, or for an admin everybody's."""
    return await credentials.tokens(tx, actor)


@router.post("/tokens", status_code=201)
async def create_token(actor: Owner, tx: Transaction, services: ServicesDep, body: NewToken) -> IssuedToken:
    life = timedelta(days=body.days) if body.days else None
    token_id, secret = await credentials.create_token(tx, actor, body.name, set(body.scopes), life)
    if Scope.SCORE in body.scopes:
        services.scorer.warm_up()
    return IssuedToken(id=token_id, secret=secret)


@router.delete("/tokens/{token_id}", status_code=204)
async def revoke_token(actor: Owner, tx: Transaction, token_id: Serial) -> None:
    await credentials.revoke_token(tx, actor, token_id)


@router.get("/accounts")
async def list_accounts(actor: Admin, tx: Transaction) -> list[Account]:
    return await accounts.everybody(tx)


@router.post("/accounts", status_code=201)
async def create_account(
    actor: Admin, tx: Transaction, services: ServicesDep, body: NewAccount
) -> Invitation:
    return await invite(
        actor, tx, services, (await accounts.create(tx, actor, body.name, body.role, body.platforms)).id
    )


@router.patch("/accounts/{account_id}")
async def change_account(actor: Admin, tx: Transaction, account_id: Serial, body: AccountChange) -> Account:
    return await accounts.change(tx, actor, account_id, **body.model_dump(exclude_none=True))


@router.post("/accounts/{account_id}/invitation", status_code=201)
async def invite(actor: Admin, tx: Transaction, services: ServicesDep, account_id: Serial) -> Invitation:
    """For a lost password."""
    secret = await accounts.invite(tx, actor, account_id)
    return Invitation(id=account_id, link=welcome_link(services.settings.console_address(), secret))


@router.get("/audit")
async def list_audit_entries(
    actor: Admin, tx: Transaction, filters: Annotated[audit.Filters, Query()]
) -> Page[audit.Entry]:
    """Newest first."""
    return await audit.entries(tx, actor, filters)
