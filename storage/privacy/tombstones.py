"""Remembering whom we have erased, by digests alone, so that nothing of theirs comes back from Kafka."""

import hashlib
import json
import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.bulk import as_rows, inserter
from storage.database import among
from storage.tables import tombstones, traces
from upstander.core.redaction import Redaction
from upstander.core.traces import NAME, PART, Traces


@dataclass(frozen=True)
class Tombstone:
    alias: str  # stands for the person in what is kept
    erased_at: datetime


@dataclass(frozen=True)
class Erased:
    at: datetime
    redaction: Redaction


async def add(connection: AsyncConnection, platform: str, author_id: str) -> Tombstone:
    """Somebody who is erased again keeps their alias."""
    now = {"erased_at": func.clock_timestamp()}
    new = insert(tombstones).values(
        digest=_digest(platform, author_id), alias=f"erased-{secrets.token_hex(6)}", **now
    )
    stored = new.on_conflict_do_update(index_elements=["digest"], set_=now)
    return Tombstone(*(await connection.execute(stored.returning(*tombstones.c["alias", "erased_at"]))).one())


async def any_stored(connection: AsyncConnection) -> bool:
    return bool(await connection.scalar(select(tombstones.c.digest).limit(1)))


async def find(connection: AsyncConnection, platform: str, author_ids: Iterable[str]) -> dict[str, Tombstone]:
    by_digest = {_digest(platform, author_id): author_id for author_id in set(author_ids)}
    rows = await connection.execute(select(tombstones).where(among(tombstones.c.digest, by_digest)))
    return {by_digest[row.digest]: Tombstone(row.alias, row.erased_at) for row in rows}


async def remember(connection: AsyncConnection, stone: Tombstone, found: Traces) -> set[str]:
    """Store traces of a person, and add to them those that are stored already. Returns the new digests."""
    rows = ({"digest": digest, "alias": stone.alias} for digest in found.digests)
    added = inserter(traces, ["digest", "alias"]).on_conflict_do_nothing().returning(traces.c.digest)
    new = set(await connection.scalars(added, as_rows(rows)))
    this = tombstones.c.alias == stone.alias
    found.lengths.update(await connection.scalar(select(tombstones.c.lengths).where(this)))
    await connection.execute(update(tombstones).where(this).values(lengths=sorted(found.lengths)))
    found.digests |= set(
        await connection.scalars(select(traces.c.digest).where(traces.c.alias == stone.alias))
    )
    return new


async def concerned(
    connection: AsyncConnection, platform: str, clues: Sequence[Collection[str]]
) -> list[list[Erased]]:
    """For each set of clues, the erased people whom it points to."""
    aliases: Mapping[str, list[str]] = defaultdict(list)
    digests: Mapping[str, set[str]] = defaultdict(set)
    hits = select(traces).where(among(traces.c.digest, set().union(*clues)))
    for digest, alias in await connection.execute(hits):
        aliases[digest].append(alias)
        digests[alias].add(digest)
    people = {}
    if digests:
        names = select(traces).where(
            among(traces.c.alias, digests), func.left(traces.c.digest, 1).in_([NAME, PART])
        )
        for digest, alias in await connection.execute(names):
            digests[alias].add(digest)
        for row in await connection.execute(select(tombstones).where(among(tombstones.c.alias, digests))):
            known = Traces(platform, digests[row.alias], set(row.lengths))
            people[row.alias] = Erased(row.erased_at, Redaction(row.alias, known))
    return [
        [people[alias] for alias in sorted({a for clue in some for a in aliases.get(clue, ())})]
        for some in clues
    ]


def _digest(platform: str, author_id: str) -> str:
    return hashlib.sha256(json.dumps([platform, author_id]).encode()).hexdigest()
