"""The `upstander` command. Each subcommand imports what it needs when it runs, so that help is instant."""

import errno
import gc
import io
import os
import sys

import typer

from upstander.cli import (
    console,
    dead_letters,
    erase,
    follow,
    learning,
    logs,
    modelling,
    offline,
    reproduce,
    services,
)
from upstander.cli.output import warn
from upstander.core.errors import UpstanderError

# We look up only single characters, and its dictionary of phrases takes 50 MB.
os.environ.setdefault("PYPINYIN_NO_PHRASES", "1")
# Python would otherwise search for cycles many times in each batch, and all through importing.
_YOUNG_OBJECTS = 50_000
_RESEARCH_LIBRARIES = ("gensim", "matplotlib", "sklearn", "xgboost")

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
    erase.erase,
    learning.learn,
    modelling.fetch,
    modelling.train,
    modelling.evaluate,
    reproduce.reproduce,
):
    app.command()(command)
app.add_typer(follow.app, name="follow")
app.add_typer(dead_letters.app, name="dead-letters")
app.callback()(logs.set_up)


def main() -> None:
    gc.set_threshold(_YOUNG_OBJECTS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app(prog_name="upstander")
    except UpstanderError as error:
        warn(str(error))
        sys.exit(1)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        warn(f"The disk is full{f', at {error.filename}' if error.filename else ''}. Make room on it.")
        sys.exit(1)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in _RESEARCH_LIBRARIES:
            raise
        warn("This command needs the `research` extra. In a clone: pip install '.[research]'")
        sys.exit(1)
