"""Keeping what could not be read, judged or sent, where an operator sees it."""

from collections.abc import AsyncIterator, Collection
from datetime import datetime
from typing import Any

from sqlalchemy import Row, delete, func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import lock
from storage.pipeline import attempts, outbox
from storage.privacy import tombstones
from storage.tables import dead_letters, episodes
from storage.tables import outbox as waiting
from upstander.core.episode import Episode
from upstander.core.errors import NotFoundError
from upstander.core.record import Record
from upstander.core.redaction import Redaction, claimed, readable
from upstander.core.traces import LETTER, Traces

BLANK: dict[str, Any] = {"key": None, "value": None, "reason": "erased on request"}
OURS = -1  # the partition of a message of our own, whose `topic` is then its channel
Letter = Row[*tuple[Any, ...]]


async def add(connection: AsyncConnection, rejects: Collection[tuple[Record, str]]) -> None:
    if not rejects:
        return
    await lock(connection, "dead letters")  # an erasure sees these, or these see its tombstone
    anybody = await tombstones.any_stored(connection)
    rows = [
        vars(record) | {"reason": reason} | (await _without_erased(connection, record) if anybody else {})
        for record, reason in rejects
    ]
    await connection.execute(insert(dead_letters).on_conflict_do_nothing(), rows)


async def add_unsent(connection: AsyncConnection, message: outbox.Message, cause: str) -> None:
    record = Record(message.channel, OURS, message.id, message.due_at, message.key.encode(), message.value)
    await _add_ours(connection, record, f"a message about incident {message.key} was not sent. {cause}")


async def add_episode(connection: AsyncConnection, episode: Episode, cause: str) -> None:
    """Once for each episode, however often it fails."""
    name = episode.id.encode()
    record = Record(outbox.ROLE_REQUESTS, OURS, int.from_bytes(name[:7]), episode.first_attack, name, name)
    await _add_ours(connection, record, f"incident {episode.id}: {cause}")


async def send_again(connection: AsyncConnection, letter: Letter) -> None:
    """For a message of our own."""
    name = letter.key.decode()
    if letter.topic == outbox.ALERTS:
        await connection.execute(insert(waiting).values(channel=outbox.ALERTS, key=name, value=letter.value))
        return
    revision = episodes.c.revision + 1
    await connection.execute(
        update(episodes).where(episodes.c.id == name).values(revision=revision, notable_revision=revision)
    )
    await attempts.finish(connection, attempts.of_episodes([name]))
    await outbox.request_roles(connection, [name])


async def read(connection: AsyncConnection, ids: Collection[int]) -> AsyncIterator[Letter]:
    """Those with these ids, or with none given all that there are now, oldest first."""
    last = await connection.scalar(select(func.max(dead_letters.c.id)))
    query = select(dead_letters).where(dead_letters.c.id <= (last or 0))
    if ids:
        query = query.where(dead_letters.c.id.in_(ids))
        if missing := set(ids) - set(await connection.scalars(query.with_only_columns(dead_letters.c.id))):
            raise NotFoundError("There is no dead letter %(id)s.", id=min(missing))
    after = 0
    while rows := (
        await connection.execute(
            query.where(dead_letters.c.id > after).order_by(dead_letters.c.id).limit(100)
        )
    ).all():
        for row in rows:
            yield row
        after = rows[-1].id


async def remove(connection: AsyncConnection, letter_id: int) -> None:
    await connection.execute(delete(dead_letters).where(dead_letters.c.id == letter_id))


async def erase(
    connection: AsyncConnection, platform: str, author_id: str, redaction: Redaction, until: datetime | None
) -> int:
    """Blank the person's own, and take them out of the rest. The rows stay, so a replay adds none."""
    await outbox.lock_channel(connection, outbox.ALERTS)  # its publisher may be adding one
    await lock(connection, "dead letters")
    stone, changed = (await tombstones.find(connection, platform, [author_id]))[author_id], 0
    async for row in read(connection, ()):
        message = row.value or b""
        author, named = claimed(message, "author_id"), claimed(message, "platform")
        if (named or ("default" if author else platform)) != platform:
            continue
        if author != author_id or row.partition == OURS:
            values = _redacted(redaction, row.key, row.value)
        elif values := (BLANK if until is None or row.sent_at <= until else {}):
            await _remember(connection, stone, platform, message)
        if values:
            await connection.execute(update(dead_letters).where(dead_letters.c.id == row.id).values(values))
            changed += 1
    return changed


async def _add_ours(connection: AsyncConnection, record: Record, reason: str) -> None:
    letter = insert(dead_letters).values(**vars(record), reason=reason)
    await connection.execute(letter.on_conflict_do_nothing())


async def _without_erased(connection: AsyncConnection, record: Record) -> dict[str, Any]:
    message = record.value or b""
    platform, author = claimed(message, "platform") or "default", claimed(message, "author_id") or ""
    nobody, stone = Traces(platform), (await tombstones.find(connection, platform, [author])).get(author)
    if stone and record.sent_at <= stone.erased_at:
        await _remember(connection, stone, platform, message)
        return BLANK
    clues = nobody.clues(readable((record.key or b"") + b" " + message))
    [people] = await tombstones.concerned(
        connection, platform, [{*clues, nobody.digest(LETTER, repr(message))}]
    )
    values = {"key": record.key, "value": record.value}
    for redaction in (erased.redaction for erased in people):
        if redaction.traces.has(LETTER, repr(message)):
            return BLANK
        if not (stone and stone.alias == redaction.alias):
            values |= _redacted(redaction, **values)
    return values


async def _remember(
    connection: AsyncConnection, stone: tombstones.Tombstone, platform: str, message: bytes
) -> None:
    """Sent again, it will be as new to Kafka as anything that they write afterwards."""
    await tombstones.remember(
        connection, stone, Traces(platform, {Traces(platform).digest(LETTER, repr(message))})
    )


def _redacted(redaction: Redaction, key: bytes | None, value: bytes | None) -> dict[str, Any]:
    """What changes."""
    old = {"key": key, "value": value}
    return {name: new for name, data in old.items() if data and (new := redaction.message(data)) != data}
