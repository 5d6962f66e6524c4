"""Remembering whom we have erased, so that what they sent before does not come back from Kafka."""

import hashlib
import json
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import among
from storage.tables import tombstones
from upstander.core.post import ScoredPost

Author = tuple[str, str]  # a platform and an id
Sent = Mapping[tuple[str, str], datetime]  # by platform and id, when Kafka got each post


@dataclass(frozen=True)
class Tombstone:
    alias: str
    erased_at: datetime


async def add(connection: AsyncConnection, author: Author) -> str:
    """Returns the alias that stands for the author in what is kept."""
    values = {"alias": f"erased-{secrets.token_hex(6)}", "erased_at": func.clock_timestamp()}
    statement = insert(tombstones).values(digest=_digest(author), **values)
    await connection.execute(statement.on_conflict_do_update(index_elements=["digest"], set_=values))
    return str(values["alias"])


async def find(connection: AsyncConnection, authors: Iterable[Author]) -> dict[Author, Tombstone]:
    by_digest = {_digest(author): author for author in set(authors)}
    rows = await connection.execute(select(tombstones).where(among(tombstones.c.digest, by_digest)))
    return {by_digest[row.digest]: Tombstone(row.alias, row.erased_at) for row in rows}


async def apply_erasures(
    connection: AsyncConnection, batch: Sequence[ScoredPost], sent: Sent
) -> list[ScoredPost]:
    """Erase people from posts that were written or sent before their erasure. It gives nobody immunity."""
    erased = await find(
        connection, ((p.platform, who) for p in batch for who in (p.author_id, p.target_id) if who)
    )

    def alias(post: ScoredPost, who: str | None) -> str | None:
        stone = erased.get((post.platform, who or ""))
        earliest = min(post.created_at, sent.get((post.platform, post.id), post.created_at))
        return stone.alias if stone and earliest <= stone.erased_at else None

    def honoured(post: ScoredPost) -> ScoredPost:
        if target := alias(post, post.target_id):
            post = replace(post, target_id=target)
        if author := alias(post, post.author_id):
            post = replace(post, author_id=author, author_name=None, text="", words=(), erased=True)
        return post

    return list(map(honoured, batch) if erased else batch)


def _digest(author: Author) -> str:
    return hashlib.sha256(json.dumps(author).encode()).hexdigest()
