"""`upstander erase`."""

import asyncio
from typing import Annotated

import typer

from upstander.cli.output import warn
from upstander.cli.services import AsJson
from upstander.core.errors import UpstanderError
from upstander.core.settings import load_settings


def erase(
    author_id: Annotated[str, typer.Argument(help="The person's `author_id`.")],
    platform: Annotated[str | None, typer.Option(help="Needed if there are several.")] = None,
    names: Annotated[
        list[str] | None,
        typer.Option("--name", help="A name that they go by, beyond those in their stored posts."),
    ] = None,
    preview: Annotated[
        bool, typer.Option("--preview", help="Show what it would do, and change nothing.")
    ] = False,
    also: Annotated[
        list[str] | None, typer.Option(help="A doubtful place that does mean them, such as post:17; or all.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Remove a person's text and name from every table. It cannot be undone."""
    from storage.accounts import platforms
    from storage.privacy import erasure
    from storage.schema import current

    async def run() -> erasure.Erasure:
        async with current(load_settings().database_address()) as connection:
            known = [platform] if platform else await platforms.known(connection, None) or ["default"]
            if len(known) > 1:
                raise UpstanderError(
                    f"Ids are unique only within a platform. Pass --platform: {', '.join(known)}"
                )
            who = known[0].strip(), author_id.strip()
            return await erasure.erase(connection, None, *who, names or (), also=also or (), preview=preview)

    if not author_id.strip():
        raise typer.BadParameter("the id is empty")
    done = asyncio.run(run())
    if as_json:
        print(done.model_dump_json())
    else:
        print("\n".join(f"{name:<14}{getattr(done, name):,}" for name in erasure.Counts.model_fields))
        for title, excerpts in (("Changed", done.changed), ("Left, as doubtful", done.left)):
            for excerpt in excerpts:  # as Python writes a string, so that no post can drive the terminal
                print(f"{title}: {excerpt.place} {excerpt.text!r}")
    if done.left:
        warn("To erase a doubtful place too, run it again with --also PLACE.")
    if preview:
        warn("This was a preview. Nothing has changed.")
    else:
        warn(
            done.warning
            or "Kafka keeps its copy until the topics' retention ends. A replay does not bring it back."
        )
