"""Commands that run or use Kafka and Postgres."""

import asyncio
import json
import os
import signal
from pathlib import Path
from typing import Annotated, Any

import typer

from upstander.cli.follow import follow_files
from upstander.cli.output import describe, warn
from upstander.cli.reading import Files, Rejects, conclude, reads_files, warn_of_missing_openings
from upstander.core.errors import UpstanderError
from upstander.core.read_options import ReadOptions
from upstander.core.settings import load_settings
from upstander.feeds.feed import Feed
from upstander.feeds.files import STANDARD_INPUT
from upstander.local.sockets import LOOPBACK, listen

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
    from upstander.cli.supervisor import supervise

    supervise(load_settings(), demo=demo, port=port)


def worker(
    host: Annotated[str, typer.Option(help="For --port.")] = LOOPBACK,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Answer /healthz and /readyz here.")
    ] = None,
    after: Annotated[
        int | None, typer.Option(hidden=True, help="A pipe that `up` closes when ready.")
    ] = None,
) -> None:
    """Run the detect and roles agents. Start more workers for more load."""
    settings = load_settings()
    if after is None:  # a missing address should not wait for the models
        settings.kafka_address(), settings.database_address()
    listener = listen(host, port) if port else None
    from detectors.detector import Detector
    from detectors.incidents.builder import IncidentBuilder
    from streams.worker import run_worker

    try:
        detector, builder = Detector(settings), IncidentBuilder(settings)
        detector.check()
    except UpstanderError as error:
        warn(str(error))
        raise typer.Exit(os.EX_CONFIG) from error  # tells a supervisor that a restart will not help
    if after is not None:
        os.read(after, 1)
    run_worker(settings, detector, builder, listener)


def migrate() -> None:
    """Create or upgrade the tables, and create missing topics."""
    from streams.provision import provision

    asyncio.run(provision(load_settings()))
    warn("The tables and topics are ready.")


@reads_files
def ingest(
    files: Files,
    reading: ReadOptions,
    follow: Annotated[bool, typer.Option("--follow", help="Go on with new rows until Ctrl-C.")] = False,
    rejects: Rejects = None,
) -> None:
    """Send posts to Kafka, and return once the broker has them."""
    if follow and len(files) > 1:
        raise UpstanderError("--follow takes one file or folder")
    if follow and files != [STANDARD_INPUT] and not Path(files[0]).is_fifo():  # a pipe has no place to keep
        follow_files(Path(files[0]), reading, rejects)
        return
    feed, settings = Feed(files, warn, reading, rejects=rejects), load_settings()
    from streams.kafka.cluster import Cluster
    from streams.kafka.ingest import ingest as send

    sent = 0

    def count(posts: int) -> None:
        nonlocal sent
        sent += posts

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        asyncio.run(send(Cluster(settings), feed, count, history=not follow))
    except (UpstanderError, KeyboardInterrupt) as error:
        if not (follow and isinstance(error, KeyboardInterrupt)):
            warn(f"Posts sent before it stopped: {sent:,}. Sending them again changes nothing.")
            raise
    warn_of_missing_openings(feed)
    conclude(feed, f"Posts sent: {sent:,}.")


def incidents(as_json: AsJson = False) -> None:
    """List the stored incidents, oldest first."""
    from storage.review.incidents import read_all
    from storage.schema import current

    async def show() -> None:
        async with current(load_settings().database_address(), snapshot=True) as connection:
            async for incident in read_all(connection):
                print(incident.model_dump_json() if as_json else describe(incident))

    asyncio.run(show())


def status(as_json: AsJson = False) -> None:
    """Show totals, lag and live feeds. Fails until the services answer."""
    from streams.status import read_feeds, read_status

    settings = load_settings()
    totals, feeds = asyncio.run(read_status(settings)), asyncio.run(read_feeds(settings))
    if as_json:
        print(json.dumps(totals | {"feeds": feeds}))
        return
    print("\n".join(f"{name:<14}{count:,}" for name, count in totals.items()))
    for feed in feeds:
        print(_describe_feed(**feed))


def _describe_feed(name: str, state: str, **figures: Any) -> str:
    lines = (f"  {figure:<17}{value:,}" for figure, value in figures.items())
    return "\n".join([f"\nfeed {name}: {state}", *lines])
