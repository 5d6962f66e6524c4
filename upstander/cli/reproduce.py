"""The command that reproduces the papers' tables."""

from pathlib import Path
from typing import Annotated

import typer

from detectors.research.reproduction.protocols import Protocol
from upstander.cli.modelling import DEFAULT_DATA, Changes, Vectors, as_typed, changes_of, require_folder
from upstander.cli.output import warn
from upstander.cli.reading import reading_of
from upstander.core.settings import load_settings


def reproduce(
    table: Annotated[str | None, typer.Argument(help="Leave it out to list the tables.")] = None,
    data: Annotated[
        Path,
        typer.Option(help="The corpora, in zh/ and en/, or COLD and OLID as their authors publish them."),
    ] = DEFAULT_DATA,
    out: Annotated[Path, typer.Option(help="The folder for tables, charts and models.")] = Path(
        "reproduction"
    ),
    protocol: Annotated[
        list[Protocol] | None, typer.Option(help="How COLD is split. [default: both]")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="Of the split, and of the first run.")] = 0,
    repeats: Annotated[int, typer.Option(min=1, max=100, help="The first paper averages five runs.")] = 1,
    only: Annotated[list[str] | None, typer.Option(help="Run just this row's preset; repeatable.")] = None,
    changes: Changes = None,
    vectors: Vectors = None,
    amica: Annotated[
        Path | None, typer.Option(help="AMiCA's BRAT files, for the vote or the cascade.")
    ] = None,
    encoding: Annotated[str, typer.Option(help="Of COLD, OLID and ASKfm, such as gb18030.")] = "utf-8",
) -> None:
    """Run one of the two papers' tables. After an interruption, the same command goes on where it stopped."""
    from detectors.research.reproduction.tables import find_table, tables

    if table is None:
        print("\n".join(f"{name:<18}{listed.title}" for name, listed in tables().items()))
        return
    chosen, settings = find_table(table, only or []), load_settings()
    require_folder(data)
    reading_of(encoding=encoding)
    from detectors.research.reproduction import results
    from detectors.research.reproduction.study import Study

    protocols, changed = list(dict.fromkeys(protocol or Protocol)), changes_of(changes, vectors)
    study = Study(settings, data, out, seed, repeats, protocols, changed, amica, encoding, as_typed())
    print(results.reproduce(table, chosen, study))
    warn(f"The table is in {out / table}.md, and the trained models are in {out / 'models'}.")
