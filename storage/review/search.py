"""Finding incidents by their text. Grams in a GIN index narrow the search, and the folded text settles it."""

import re

from sqlalchemy import ColumnElement, case, delete, exists, func, literal, select, tuple_
from sqlalchemy.dialects.postgresql import aggregate_order_by, insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.tables import evidence, incidents, passages, posts
from upstander.core.errors import InvalidError
from upstander.core.folding import fold, grams

PASSAGE_POSTS = 40
MOST_TERMS = 8


async def index(connection: AsyncConnection, incident_id: str) -> None:
    """Rewrite the passages whose posts have changed. They go by arrival, so that is mostly the last one."""
    position = (func.row_number().over(order_by=evidence.c.arrival) - 1) // PASSAGE_POSTS
    numbered = (
        select(position.label("position"), evidence.c.arrival, posts.c.text)
        .join_from(evidence, posts)
        .where(evidence.c.incident_id == incident_id)
        .subquery()
    )
    texts = func.array_agg(aggregate_order_by(numbered.c.text, numbered.c.arrival))
    digest = func.md5(func.array_to_string(texts, literal("\n")))
    mine = passages.c.incident_id == incident_id
    kept = select(passages.c.position, passages.c.digest).where(mine)
    stored = set(map(tuple, await connection.execute(kept)))
    current = select(
        numbered.c.position,
        digest.label("digest"),
        case((tuple_(numbered.c.position, digest).not_in(kept), texts)).label("texts"),
    ).group_by(numbered.c.position)
    wanted = {(row.position, row.digest): row.texts for row in await connection.execute(current)}
    if outdated := [position for position, _ in stored - wanted.keys()]:
        await connection.execute(delete(passages).where(mine, passages.c.position.in_(outdated)))
    if fresh := [passage(*key, wanted[key]) for key in wanted.keys() - stored]:
        await connection.execute(insert(passages).values(incident_id=incident_id), fresh)


def passage(position: int, digest: str, texts: list[str]) -> dict[str, object]:
    text = "\n".join(map(fold, texts))  # no term holds a line break, so none matches across two posts
    return {"position": position, "digest": digest, "text": text, "grams": grams(text)}


def terms(query: str) -> list[str]:
    """The query's words and quoted phrases, folded."""
    found = [(phrase or word).strip() for phrase, word in re.findall(r'["“]([^"”]+)["”]|(\S+)', fold(query))]
    if len(found) > MOST_TERMS:
        raise InvalidError("A search may have at most %(most)s words or phrases.", most=MOST_TERMS)
    return list(filter(None, found))


def holds(term: str) -> ColumnElement[bool]:
    narrowed = [passages.c.grams.contains(found)] if (found := grams(term)) else []
    return exists().where(
        passages.c.incident_id == incidents.c.id, *narrowed, func.strpos(passages.c.text, term) > 0
    )
