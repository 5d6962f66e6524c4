"""The pages of access: signing in, settings, accounts and the audit log."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from dashboards import passwords
from dashboards.api.access import zones
from dashboards.api.fields import Secret
from dashboards.context import Admin, Owner, ServicesDep, Transaction
from dashboards.links import within_console
from dashboards.pages.rendering import render
from dashboards.wording import AUDITED
from storage.accounts import accounts, audit, credentials, platforms
from upstander.core.access import Scope

router = APIRouter()


@router.get("/sign-in")
async def sign_in_page(request: Request, services: ServicesDep, next: str = "/") -> Response:
    return render(
        request, "sign_in", destination=within_console(next), openid=bool(services.settings.oidc_issuer)
    )


@router.get("/welcome")
async def welcome_page(tx: Transaction, request: Request, token: Secret) -> Response:
    """Opening the link spends nothing, because chat programs open links to preview them."""
    invited = await accounts.invited(tx, token)
    return render(request, "welcome", token=token, invited=invited, shortest=passwords.SHORTEST)


@router.get("/settings")
async def settings_page(actor: Owner, tx: Transaction, request: Request) -> Response:
    return render(
        request,
        "settings",
        tokens=await credentials.tokens(tx, actor),
        scopes=[scope for scope in Scope if scope in actor.scopes],
        zones=sorted(zones()),
        shortest=passwords.SHORTEST,
    )


@router.get("/accounts")
async def accounts_page(actor: Admin, tx: Transaction, request: Request) -> Response:
    return render(request, "accounts", accounts=await accounts.everybody(tx))


@router.get("/audit")
async def audit_page(
    actor: Admin, tx: Transaction, request: Request, filters: Annotated[audit.Filters, Query()]
) -> Response:
    return render(
        request,
        "audit",
        page=await audit.entries(tx, actor, filters),
        filters=filters,
        audited=AUDITED,
        accounts=await accounts.everybody(tx),
        platforms=await platforms.known(tx, actor),
    )
