"""The web application, put together."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from dashboards import failures, health
from dashboards.api import (
    access,
    annotations,
    appeals,
    claims,
    decisions,
    discovery,
    erasures,
    exports,
    flagged,
    incidents,
    insight,
    intake,
    learning,
    moderations,
    perspective,
    policy,
    sessions,
    subscriptions,
)
from dashboards.context import Reader, Services
from dashboards.pages import access as access_pages
from dashboards.pages import alerts as alert_pages
from dashboards.pages import incident as incident_pages
from dashboards.pages import openid
from dashboards.pages import policy as policy_pages
from dashboards.pages import review as review_pages
from dashboards.rates import Rates
from dashboards.scoring import Scorer
from dashboards.security import SecurityMiddleware
from storage.accounts import credentials
from storage.database import Database
from streams.kafka.sender import Sender
from streams.readiness import Readiness
from upstander.core.access import Scope
from upstander.core.settings import Settings

MAX_BODY_BYTES = 1024 * 1024


def create_app(settings: Settings, metrics_port: int | None = None) -> FastAPI:
    database = Database(settings.database_address())
    readiness = Readiness(settings, database, needs_kafka=False)  # moderators can work without it
    services = Services(
        settings, database, metrics_port, Scorer(settings), Rates(), readiness, Sender(settings)
    )

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with aclosing(services.database), aclosing(services.sender):
            async with services.database.transaction() as connection:
                if await credentials.any_token_has(connection, Scope.SCORE):
                    services.scorer.warm_up()
            yield

    app = FastAPI(
        title="Upstander",
        version=version("upstander"),
        lifespan=lifespan,
        openapi_url=None,  # FastAPI's own is open to all, and its viewers load from other sites
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.services = services
    api = APIRouter(
        prefix="/v1", responses={"4XX": {"model": failures.Failure}, 503: {"model": failures.Failure}}
    )
    for module in (
        *(incidents, flagged, claims, decisions, annotations, appeals, insight, exports, policy, learning),
        *(sessions, access, subscriptions, erasures, intake),
    ):
        api.include_router(module.router)

    @api.get("/openapi.json", tags=["API"])
    async def describe_api(actor: Reader) -> dict[str, Any]:
        return app.openapi()

    app.include_router(api)
    scoring_apis = APIRouter(lifespan=services.scorer.lifespan)
    for module in (perspective, discovery, moderations):
        scoring_apis.include_router(module.router)
    app.include_router(scoring_apis)
    for module in (review_pages, incident_pages, policy_pages, access_pages, alert_pages, health):
        app.include_router(module.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    failures.install(app)
    openid.install(app, services)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    app.add_middleware(SecurityMiddleware)
    return app
