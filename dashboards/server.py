"""Running the console."""

import asyncio
import socket

import uvicorn

from dashboards.app import create_app
from dashboards.links import welcome_link
from storage import schema
from storage.accounts import accounts
from upstander.core.settings import Settings
from upstander.local.sockets import address_of


def run_server(settings: Settings, listener: socket.socket, metrics: socket.socket | None) -> None:
    settings = settings.model_copy(update={"console_url": settings.console_url or address_of(listener)})
    secret = asyncio.run(_first_invitation(settings))
    app = create_app(settings, metrics.getsockname()[1] if metrics else None)
    print(f"The console is at {settings.console_address()}", flush=True)
    if secret:
        link = welcome_link(settings.console_address(), secret)
        print(f"Create its admin with this one-time link: {link}", flush=True)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,  # addresses hold searches, names and invitations
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=5,
    )
    uvicorn.Server(config).run([listener, metrics] if metrics else [listener])


async def _first_invitation(settings: Settings) -> str | None:
    async with schema.current(settings.database_address()) as connection:
        return await accounts.invite_first_admin(connection)
