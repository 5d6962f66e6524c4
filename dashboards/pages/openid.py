"""Signing in through an OpenID Connect provider, for accounts that an admin has made."""

import hmac
import logging
from functools import cache
from typing import Any

import httpx2
from authlib.integrations.starlette_client import OAuth, OAuthError
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from joserfc.errors import JoseError
from starlette.middleware.sessions import SessionMiddleware

from dashboards.api.sessions import begin_session
from dashboards.context import Services, ServicesDep
from dashboards.links import within_console
from storage.accounts import accounts, audit
from upstander.core.access import SCOPES, Actor
from upstander.core.errors import ForbiddenError, UpstanderError

log = logging.getLogger(__name__)
PATH = "/sign-in/openid"
router = APIRouter(prefix=PATH)
_SECONDS = 600  # in which to come back from the provider


def install(app: FastAPI, services: Services) -> None:
    """A signed cookie carries the state and the nonce, so any server can finish what another began."""
    settings = services.settings
    if settings.oidc_issuer and settings.oidc_client_secret:
        key = hmac.new(
            settings.oidc_client_secret.get_secret_value().encode(), b"sign-in", "sha256"
        ).hexdigest()
        cookie = {
            "session_cookie": f"{services.cookie}-openid",
            "path": PATH,
            "https_only": services.is_secure,
        }
        app.add_middleware(SessionMiddleware, secret_key=key, max_age=_SECONDS, **cookie)  # type: ignore[arg-type]
        app.include_router(router, include_in_schema=False)


@router.get("")
async def leave_for_provider(request: Request, services: ServicesDep, next: str = "/") -> Response:
    request.session.clear()
    request.session["next"] = within_console(next)
    try:
        back = f"{services.settings.console_address()}{PATH}/callback"
        response: Response = await _provider(services).authorize_redirect(request, back)
    except (httpx2.HTTPError, ValueError) as error:
        raise UpstanderError(f"The OpenID provider cannot be used ({type(error).__name__})") from error
    return response


@router.get("/callback")
async def come_back(request: Request, services: ServicesDep) -> Response:
    claim = services.settings.oidc_name_claim
    try:
        claims = await _claims(_provider(services), request, claim)
    except (OAuthError, JoseError, KeyError) as error:
        log.warning("A sign-in through OpenID failed: %s", type(error).__name__)
        raise ForbiddenError("The provider did not sign you in. Try again.") from None
    except (httpx2.HTTPError, ValueError) as error:
        raise UpstanderError(f"The OpenID provider cannot be used ({type(error).__name__})") from error
    # Some providers let people give any address as theirs.
    trusted = claim != "email" or claims.get("email_verified") in (True, "true")
    name = claims.get(claim) if trusted and isinstance(claims.get(claim), str) else None
    response = RedirectResponse(request.session.pop("next", "/"), 303)
    async with services.database.transaction() as tx:
        if account := await accounts.of_subject(tx, claims["iss"], claims["sub"], name):
            await audit.record(tx, Actor(account, SCOPES[account.role]), "account.signed_in", method="openid")
            await begin_session(tx, response, services, account)
            return response
        await audit.record(tx, None, audit.SIGN_IN_FAILED, method="openid")
    raise ForbiddenError(
        "No account here is yours. An admin must add one named after your verified %(claim)s.", claim=claim
    )


async def _claims(provider: Any, request: Request, wanted: str) -> dict[str, Any]:
    """Those of the verified ID token. Some providers give the rest only when they are asked."""
    token = await provider.authorize_access_token(request)
    claims = dict(token["userinfo"])
    return claims if wanted in claims else {**await provider.userinfo(token=token), **claims}


def _provider(services: Services) -> Any:
    settings = services.settings
    assert settings.oidc_issuer and settings.oidc_client_secret
    return _registered(
        settings.oidc_issuer, settings.oidc_client_id, settings.oidc_client_secret.get_secret_value()
    )


@cache
def _registered(issuer: str, client_id: str, secret: str) -> Any:
    return OAuth().register(
        "provider",
        client_id=client_id,
        client_secret=secret,
        server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": "openid email profile", "code_challenge_method": "S256", "timeout": 10},
    )
