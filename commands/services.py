"""Commands that run or use Kafka and Postgres."""

import asyncio
import json
import os
from typing import Annotated

import typer

from commands.offline import Files, fail_if_refused
from commands.output import describe, warn
from streams.feeds import Feed
from upstander.errors import UpstanderError
from upstander.listener import LOOPBACK, listen
from upstander.settings import load_settings

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]


def up(
    demo: Annotated[
        bool, typer.Option("--demo", help="Stream an invented feed in Chinese and English.")
    ] = False,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="The console's. [default: 8000, or a free one]")
    ] = None,
) -> None:
    """Run everything on this machine, the console included. Ctrl-C stops it all."""
    from commands.supervisor import supervise

    supervise(load_settings(), demo=demo, port=port)


def worker(
    host: Annotated[str, typer.Option(help="For --port.")] = LOOPBACK,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Answer /healthz and /readyz here.")
    ] = None,
) -> None:
    """Run the detect and roles agents. Start more workers for more load."""
    settings = load_settings()
    settings.kafka_address(), settings.database_address()  # a missing address should not wait for the models
    listener = listen(host, port) if port else None
    from detectors.detector import Detector
    from detectors.reporter import Reporter
    from streams.worker import run_worker

    try:
        detector, reporter = Detector(settings), Reporter(settings)
        detector.check()
    except UpstanderError as error:
        warn(str(error))
        raise typer.Exit(os.EX_CONFIG) from error  # tells a supervisor that a restart will not help
    run_worker(settings, detector, reporter, listener)


def migrate() -> None:
    """Create or upgrade the tables, and create missing topics."""
    from streams.provision import provision

    asyncio.run(provision(load_settings()))
    warn("The tables and topics are ready.")


def ingest(files: Files) -> None:
    """Send posts to Kafka, and return once the broker has them."""
    feed, settings = Feed(files, warn), load_settings()
    from streams.cluster import Cluster
    from streams.ingest import ingest as send

    warn(f"Posts sent: {asyncio.run(send(Cluster(settings), feed))}")
    fail_if_refused(feed)


def incidents(as_json: AsJson = False) -> None:
    """List the stored incidents, oldest first."""
    from storage.incidents import read_all
    from storage.schema import current

    async def show() -> None:
        async with current(load_settings().database_address(), snapshot=True) as connection:
            async for incident in read_all(connection):
                print(incident.model_dump_json() if as_json else describe(incident))

    asyncio.run(show())


def status(as_json: AsJson = False) -> None:
    """Show totals and lag. Fails until the services answer."""
    from streams.status import read_status

    totals = asyncio.run(read_status(load_settings()))
    print(
        json.dumps(totals) if as_json else "\n".join(f"{name:<14}{count:,}" for name, count in totals.items())
    )
