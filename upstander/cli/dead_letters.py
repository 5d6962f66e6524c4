"""`upstander dead-letters`: the messages that could not be read, judged or sent."""

import asyncio
import json
from typing import Annotated

import typer

from upstander.cli.output import warn
from upstander.cli.services import AsJson
from upstander.core.errors import UpstanderError
from upstander.core.record import Record
from upstander.core.settings import load_settings
from upstander.feeds.messages import Messages

app = typer.Typer(
    help="List, replay or discard messages that could not be read, judged or sent.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
Ids = Annotated[list[int] | None, typer.Argument(metavar="[ID...]", min=1, max=2**63 - 1)]
Everything = Annotated[bool, typer.Option("--all", help="Every dead letter.")]


@app.command("list")
def list_letters(ids: Ids = None, as_json: AsJson = False) -> None:
    """Show each with its reason. --json adds the message itself."""
    from storage.pipeline import dead_letters
    from storage.schema import current

    async def show() -> None:
        async with current(load_settings().database_address()) as connection:
            async for row in dead_letters.read(connection, ids or ()):
                fields = {
                    name: getattr(row, name) for name in ("id", "topic", "partition", "offset", "reason")
                }
                message = None if row.value is None else row.value.decode(errors="backslashreplace")
                fields |= {"sent_at": row.sent_at.isoformat(), "value": message}
                print(
                    json.dumps(fields) if as_json else f"{row.id}  {row.sent_at:%Y-%m-%d %H:%M}  {row.reason}"
                )

    asyncio.run(show())


@app.command()
def replay(ids: Ids = None, everything: Everything = False) -> None:
    """Send them again. One that still cannot be read stays where it is."""
    _require_a_choice(ids, everything)
    from storage.pipeline import dead_letters
    from storage.schema import current
    from streams.kafka.cluster import Cluster
    from streams.kafka.ingest import send_post

    settings = load_settings()

    async def send() -> tuple[int, int]:
        sent = kept = 0
        cluster, messages = Cluster(settings), Messages(settings.topics)
        async with current(settings.database_address()) as connection, cluster.producer() as producer:
            async for row in dead_letters.read(connection, ids or ()):
                if row.partition == dead_letters.OURS:
                    await dead_letters.send_again(connection, row)
                    await dead_letters.remove(connection, row.id)
                    sent += 1
                    continue
                posts, fault = messages.read(
                    Record(row.topic, row.partition, row.offset, row.sent_at, row.key, row.value)
                )
                if fault:
                    warn(f"Dead letter {row.id} stays: {fault if row.value else row.reason}")
                    kept += 1
                    continue
                for post in posts:  # one with no date is dated by its first arrival
                    dated = post.model_copy(update={"created_at": post.created_at or row.sent_at})
                    await (await send_post(cluster, producer, dated, history=row.history))
                await dead_letters.remove(connection, row.id)
                sent += 1
        return sent, kept

    sent, kept = asyncio.run(send())
    warn(f"Dead letters sent again: {sent}")
    if kept:
        raise UpstanderError(
            f"Dead letters that still cannot be read: {kept}. Mend and ingest them, then discard them."
        )


@app.command()
def discard(ids: Ids = None, everything: Everything = False) -> None:
    """Delete them for good."""
    _require_a_choice(ids, everything)
    from storage.pipeline import dead_letters
    from storage.schema import current

    async def remove() -> int:
        async with current(load_settings().database_address()) as connection:
            chosen = [row.id async for row in dead_letters.read(connection, ids or ())]
            for letter_id in chosen:
                await dead_letters.remove(connection, letter_id)
            return len(chosen)

    warn(f"Dead letters discarded: {asyncio.run(remove())}")


def _require_a_choice(ids: list[int] | None, everything: bool) -> None:
    if bool(ids) == everything:
        raise typer.BadParameter("give either ids or --all")
