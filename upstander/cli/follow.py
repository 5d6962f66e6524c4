"""`upstander follow`: live feeds."""

import asyncio
import signal
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.cli.output import warn
from upstander.cli.reading import Rejects, reading_of, reads_files
from upstander.core.errors import UpstanderError
from upstander.core.post import primary_language
from upstander.core.read_options import ReadOptions
from upstander.core.settings import Settings, load_settings

if TYPE_CHECKING:
    from streams.live.follower import Follower
    from streams.live.selection import Limits
    from upstander.feeds.live.source import Source

JETSTREAM = "wss://jetstream2.us-east.bsky.network/subscribe"
app = typer.Typer(
    help="Send a live feed's posts to Kafka until Ctrl-C, and go on from the same place next time.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
Languages = Annotated[
    list[str] | None, typer.Option(metavar="CODE", help="Keep only posts in this language; repeatable.")
]
Protect = Annotated[
    list[str] | None,
    typer.Option(metavar="ACCOUNT", help="Keep only posts by, to or about this account; repeatable."),
]
ProtectFile = Annotated[Path | None, typer.Option(help="More such accounts, one a line.")]
Name = Annotated[str | None, typer.Option(help="What its cursor is kept under. [default: from the source]")]
Platform = Annotated[str | None, typer.Option(help="To keep its ids apart from another server's.")]


@app.command()
def bluesky(
    url: Annotated[str, typer.Option(help="A Jetstream server.")] = JETSTREAM,
    language: Languages = None,
    protect: Protect = None,
    protect_file: ProtectFile = None,
    name: Name = None,
) -> None:
    """Follow Bluesky's public posts, through Jetstream."""
    from upstander.feeds.live.bluesky import Jetstream

    settings, limits = load_settings(), _limits(language, protect, protect_file)
    if not all(account.startswith("did:") for account in limits.accounts):
        raise typer.BadParameter("Jetstream knows accounts by DID, such as did:plc:abc123, and not by handle")
    _follow(settings, Jetstream(url, ReadOptions(), settings.follow_timeout_seconds), name, limits)


@app.command()
def mastodon(
    server: Annotated[str, typer.Argument(help="Such as https://mastodon.example.")],
    stream: Annotated[
        str, typer.Option(help="user, public, public:local, public:remote, hashtag:TAG or list:ID.")
    ] = "user",
    private: Annotated[
        bool, typer.Option("--private", help="Also keep followers-only posts and private mentions.")
    ] = False,
    language: Languages = None,
    protect: Protect = None,
    protect_file: ProtectFile = None,
    platform: Platform = None,
    name: Name = None,
) -> None:
    """Follow a Mastodon stream, as the user whose token is in UPSTANDER_MASTODON_TOKEN."""
    from upstander.feeds.live.mastodon import Mastodon

    settings, reading = load_settings(), reading_of(platform=platform)
    source = Mastodon(
        server, settings.mastodon_token, stream, reading, settings.follow_timeout_seconds, private=private
    )
    _follow(settings, source, name, _limits(language, protect, protect_file))


@app.command()
@reads_files
def file(
    path: Annotated[Path, typer.Argument(help="A file, or a folder with its subfolders.")],
    reading: ReadOptions,
    glob: Annotated[
        str | None, typer.Option(help="The names to read in a folder. [default: those of known formats]")
    ] = None,
    language: Languages = None,
    protect: Protect = None,
    protect_file: ProtectFile = None,
    rejects: Rejects = None,
    name: Name = None,
) -> None:
    """Follow a file or folder that a crawler keeps writing to."""
    follow_files(path, reading, rejects, glob, name, _limits(language, protect, protect_file))


@app.command()
def forget(name: Annotated[str, typer.Argument(help="As `upstander status` shows it.")]) -> None:
    """Delete a feed's cursor and totals. Its posts stay."""
    from storage.pipeline import feeds
    from storage.schema import current

    async def remove() -> None:
        async with current(load_settings().database_address()) as connection:
            await feeds.forget(connection, name)

    asyncio.run(remove())
    warn(f"The feed {name} is forgotten.")


def follow_files(
    path: Path,
    reading: ReadOptions,
    rejects: Path | None,
    glob: str | None = None,
    name: str | None = None,
    limits: "Limits | None" = None,
) -> None:
    """Like `ingest`, it fails at its end if any row was rejected."""
    from upstander.feeds.live.files import GrowingFiles

    source = GrowingFiles(path, reading, warn, pattern=glob, rejects=rejects)
    if _follow(load_settings(), source, name, limits or _limits(None, None, None)).totals["rejected"]:
        kept = f"They are saved in {rejects}." if rejects else "`upstander dead-letters list` shows them."
        raise UpstanderError(f"Some rows were rejected. {kept}")


def _follow(settings: Settings, source: "Source", name: str | None, limits: "Limits") -> "Follower":
    from storage.database import Database
    from streams.live.follower import Follower

    settings.kafka_address()
    try:
        address = settings.database_address()
    except UpstanderError:
        address = None
        warn("UPSTANDER_DATABASE_URL is not set, so this feed keeps no cursor and is not in `status`.")
    name = (name or source.name).encode(errors="backslashreplace").decode()
    follower = Follower(settings, source, name, limits, Database(address) if address else None)

    async def run() -> None:
        task = asyncio.create_task(follower.run())

        def stop(number: int) -> None:
            # A person's Ctrl-C ends the feed. After a supervisor's SIGTERM, monitoring expects it back.
            follower.state_at_end = "stopped" if number == signal.SIGINT else "down"
            task.cancel()

        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(run())
    totals = follower.totals
    warn(
        f"Posts sent: {totals['sent']:,}. Rows read: {totals['read']:,}. "
        f"Rows rejected: {totals['rejected']:,}. "
        f"Posts skipped: {totals['skipped']:,}. Gaps: {totals['gaps']:,}."
    )
    return follower


def _limits(languages: list[str] | None, accounts: list[str] | None, listed: Path | None) -> "Limits":
    from streams.live.selection import Limits

    codes = {primary_language(tag.strip()) or "" for tags in languages or () for tag in tags.split(",")}
    if not all(code.isalpha() and len(code) in (2, 3) for code in codes):
        raise typer.BadParameter("--language takes a code such as zh or en")
    try:
        lines = listed.read_text("utf-8-sig").splitlines() if listed else []
    except (OSError, UnicodeError) as error:
        raise UpstanderError(f"{listed} cannot be read: {getattr(error, 'strerror', 'not UTF-8')}") from None
    given = [*(accounts or ()), *(line for line in lines if not line.startswith("#"))]
    names = {name.strip().removeprefix("@").casefold() for name in given} - {""}
    if (accounts or listed) and not names:  # it would mean everybody
        raise typer.BadParameter("--protect and --protect-file name no account")
    return Limits(frozenset(codes), frozenset(names))
