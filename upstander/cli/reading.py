"""The options of every command that reads files."""

import functools
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from upstander.cli.output import warn
from upstander.core.errors import UpstanderError, explain
from upstander.core.read_options import ReadOptions
from upstander.feeds.feed import Feed

Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE...",
        help="JSON Lines, JSON, CSV, TSV, xlsx, a WhatsApp chat or plain lines, packed or not; "
        "- for standard input.",
    ),
]
Rejects = Annotated[Path | None, typer.Option(help="Save rejected rows here, to mend and send again.")]
_HELP = {
    "encoding": "Such as gb18030 or utf-16. [default: utf-8]",
    "map": "FIELD=COLUMN, such as text=评论内容; repeatable.",
    "format": "jsonl, json, csv, tsv, xlsx, whatsapp or lines. [default: by the name and first lines]",
    "thread": "The post that the rows are under, where they do not say.",
    "platform": "Where the rows do not say.",
    "time_zone": "Of times that give none. [default: +08:00 for Chinese platforms, else UTC]",
    "date_order": "DMY, MDY or YMD, for dates such as 3/4/24.",
    "crawled_at": "When the rows were fetched, for times such as 5分钟前.",
}


def reading_of(**options: Any) -> ReadOptions:
    try:
        return ReadOptions(**options)
    except ValidationError as error:
        raise typer.BadParameter(explain(error)) from None


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command those options in place of its parameter `reading`."""

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        given = {name: value for name in _HELP if (value := arguments.pop(name)) is not None}
        pairs = [pair.partition("=") for pair in given.pop("map", ())]
        if not all(column for _, _, column in pairs):
            raise typer.BadParameter("--map takes FIELD=COLUMN, such as text=评论内容")
        reading = reading_of(**given, map={field.strip(): column for field, _, column in pairs})
        command(**arguments, reading=reading)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[list[str] | None if name == "map" else str | None, typer.Option(help=text)],
        )
        for name, text in _HELP.items()
    ]
    with_options.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
    return with_options


def conclude(feed: Feed, done: str) -> None:
    """Say how the run went, and fail if any row was rejected."""
    summary = f"{done} Rows read: {feed.accepted + feed.refused:,}. Rows rejected: {feed.refused:,}."
    if feed.refused:
        kept = f"They are saved in {feed.rejects}." if feed.rejects else "To save them, pass --rejects FILE."
        raise UpstanderError(f"{summary} {kept}")
    warn(summary)


def warn_of_missing_openings(feed: Feed) -> None:
    """Say if the posts that were sent answer an opening post that was not among them."""
    if not (missing := feed.openings.missing()):
        return
    platform, first_id, count = missing
    row = {"platform": platform, "id": first_id, "author_id": "ITS AUTHOR'S ID", "text": "ITS TEXT"}
    threads = "1 thread" if count == 1 else f"{count:,} threads"
    warn(
        f"The opening post is missing from {threads}, so the victim may be named wrongly. "
        "Unless it was sent before, send the file of posts too, such as MediaCrawler's contents file, "
        f"or a file with a line like this for each: {json.dumps(row, ensure_ascii=False)}"
    )
