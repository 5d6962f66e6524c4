"""The `upstander` command. Each subcommand imports what it needs when it runs, so that help is instant."""

import io
import logging
import sys

import typer

from commands import console, modelling, offline, services
from commands.output import warn
from upstander.errors import UpstanderError

app = typer.Typer(
    help="A streaming cyberbullying monitor. Settings come from UPSTANDER_* variables or upstander.toml.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    services.up,
    services.worker,
    console.serve,
    console.invite,
    services.migrate,
    services.ingest,
    offline.score,
    offline.scan,
    services.incidents,
    services.status,
    modelling.fetch,
    modelling.train,
    modelling.evaluate,
):
    app.command()(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    logging.basicConfig(
        level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s", datefmt="%H:%M:%S"
    )
    for package in ("commands", "dashboards", "detectors", "storage", "streams"):
        logging.getLogger(package).setLevel(logging.INFO)
    # It logs every attempt to reconnect, many times a second. Failures that matter reach us as exceptions.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    try:
        app(prog_name="upstander")
    except UpstanderError as error:
        warn(str(error))
        sys.exit(1)
