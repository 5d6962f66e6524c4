"""Commands that serve the console and let people into it."""

import asyncio
import socket
from typing import Annotated

import typer

from upstander.core.access import AccountRole
from upstander.core.settings import load_settings
from upstander.local.sockets import DEFAULT_PORT, LOOPBACK, listen


def serve(
    host: Annotated[str, typer.Option(help="Anything but loopback needs a TLS proxy in front.")] = LOOPBACK,
    port: Annotated[int, typer.Option(min=0, max=65535)] = DEFAULT_PORT,
    metrics_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Also listen here, where /metrics needs no token.")
    ] = None,
    descriptor: Annotated[int | None, typer.Option("--socket", hidden=True)] = None,
) -> None:
    """Serve the console and the API."""
    settings = load_settings()
    settings.database_address()
    listener = listen(host, port) if descriptor is None else socket.socket(fileno=descriptor)
    from dashboards.server import run_server

    run_server(settings, listener, listen(host, metrics_port) if metrics_port else None)


def invite(
    name: Annotated[str, typer.Argument(help="A new account, or one whose password is lost.")],
    role: Annotated[
        AccountRole | None, typer.Option(help="[default: its present role, or moderator]")
    ] = None,
) -> None:
    """Print a one-time link that sets an account's password."""
    from pydantic import TypeAdapter, ValidationError

    from dashboards.links import welcome_link
    from storage.accounts import accounts
    from storage.schema import current

    try:
        name = TypeAdapter(accounts.Name).validate_python(name)
    except ValidationError:
        raise typer.BadParameter("a name has 1 to 64 printable characters") from None
    settings = load_settings()

    async def make_link() -> str:
        async with current(settings.database_address()) as connection:
            if found := await accounts.named(connection, name):
                account = (
                    await accounts.change(connection, None, found[0].id, role=role) if role else found[0]
                )
            else:
                account = await accounts.create(connection, None, name, role or AccountRole.MODERATOR)
            return welcome_link(
                settings.console_address(), await accounts.invite(connection, None, account.id)
            )

    print(asyncio.run(make_link()))
