"""What a request's handler is given: the services, a transaction, and somebody allowed to ask."""

import hmac
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Annotated

from fastapi import Depends, Request, Security
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from sqlalchemy.ext.asyncio import AsyncConnection

from dashboards.rates import Rates
from dashboards.scoring import Scorer
from detectors.incidents.builder import IncidentBuilder
from storage.accounts.credentials import Kind, digest, identify
from storage.database import Database
from streams.assessor import Assessor
from streams.kafka.sender import Sender
from streams.readiness import Readiness
from upstander.core.access import Actor, Scope
from upstander.core.errors import ForbiddenError, UnauthenticatedError
from upstander.core.settings import Settings

CSRF_HEADER = "X-CSRF-Token"
_SAFE_METHODS = ("GET", "HEAD")
BEARER = HTTPBearer(scheme_name="token", auto_error=False)


@dataclass(frozen=True)
class Services:
    settings: Settings
    database: Database
    metrics_port: int | None
    scorer: Scorer
    rates: Rates
    readiness: Readiness
    sender: Sender

    @cached_property
    def assessor(self) -> Assessor:
        return Assessor(IncidentBuilder(self.settings), quiet_alerts=self.settings.quiet_alerts)

    @property
    def is_secure(self) -> bool:
        return self.settings.console_address().startswith("https:")

    @property
    def lease(self) -> timedelta:
        return timedelta(minutes=self.settings.lease_minutes)

    @property
    def cookie(self) -> str:
        """Browsers share cookies between ports, and two consoles can run on one machine."""
        return f"upstander-{digest(self.settings.console_address())[:8]}"


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


ServicesDep = Annotated[Services, Depends(_services)]


async def _transaction(request: Request, services: ServicesDep) -> AsyncIterator[AsyncConnection]:
    # A page is one snapshot, so the version that it carries is that of the posts that it shows.
    async with services.database.transaction(snapshot=request.method in _SAFE_METHODS) as connection:
        yield connection


# Committed before the response goes out. Name it after the actor, who needs a connection first.
Transaction = Annotated[AsyncConnection, Depends(_transaction, scope="function")]


def csrf_token(session: str) -> str:
    return hmac.new(session.encode(), b"csrf", "sha256").hexdigest()


async def from_this_site(request: Request) -> None:
    if request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
        raise ForbiddenError("The request came from another site.")


async def authenticate(services: Services, kind: Kind, secret: str | None) -> Actor:
    if secret:
        async with services.database.transaction() as connection:
            if actor := await identify(connection, kind, secret):
                return actor
    raise UnauthenticatedError("Sign in, or send a valid API token.")


def authorised(actor: Actor, scope: Scope) -> Actor:
    if scope not in actor.scopes:
        raise ForbiddenError("This needs the scope “%(scope)s”, which you lack.", scope=scope)
    return actor


def needs(scope: Scope) -> Callable[..., Awaitable[Actor]]:
    async def actor(
        request: Request,
        services: ServicesDep,
        bearer: Annotated[HTTPAuthorizationCredentials | None, Security(BEARER, scopes=[scope])],
    ) -> Actor:
        kind, secret = (
            (Kind.TOKEN, bearer.credentials)
            if bearer
            else (Kind.SESSION, request.cookies.get(services.cookie))
        )
        request.state.actor = found = await authenticate(services, kind, secret)
        if secret and kind == Kind.SESSION:
            request.state.csrf = csrf_token(secret)
            if request.method not in _SAFE_METHODS:
                await from_this_site(request)
                if not hmac.compare_digest(
                    request.headers.get(CSRF_HEADER, "").encode(), request.state.csrf.encode()
                ):
                    raise ForbiddenError("This page is out of date. Load it again.")
        return authorised(found, scope)

    return actor


Owner = Annotated[Actor, Depends(needs(Scope.ACCOUNT))]
Reader = Annotated[Actor, Depends(needs(Scope.READ))]
Reviewer = Annotated[Actor, Depends(needs(Scope.REVIEW))]
Exporter = Annotated[Actor, Depends(needs(Scope.EXPORT))]
Feeder = Annotated[Actor, Depends(needs(Scope.INGEST))]
Scoring = Annotated[Actor, Depends(needs(Scope.SCORE))]
Admin = Annotated[Actor, Depends(needs(Scope.ADMIN))]
