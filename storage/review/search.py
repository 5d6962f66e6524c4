"""Finding incidents by their text and names. Indexed grams narrow a search, and folded text settles it.

A passage has a line for each of a few dozen posts of one chapter. One with a negative position has a line for
each participant who first appears in a chapter, with every name that they use there.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from pydantic import BaseModel
from sqlalchemy import (
    ColumnElement,
    Select,
    Text,
    any_,
    bindparam,
    delete,
    false,
    func,
    literal_column,
    or_,
    select,
    true,
)
from sqlalchemy.dialects.postgresql import ARRAY, distinct_on
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.bulk import as_rows, upserter
from storage.database import among
from storage.tables import episodes, evidence, incidents, participants, passages, posts
from upstander.core.errors import InvalidError
from upstander.core.folding import fold, fold_character, grams

PASSAGE_POSTS = 40
CHAPTER_PLACES = 100_000  # the positions of a chapter's passages, and of its people, begin at a multiple
MOST_TERMS = 8
COMMON = 5000  # passages that hold a term
_BEFORE, _SHOWN = 30, 110  # characters of a snippet
_NAME = func.coalesce(participants.c.author_name, participants.c.author_id, "")
_IDS = any_(bindparam("ids", type_=ARRAY(Text)))
_POST = (
    select(*posts.c["text", "author_id", "author_name"])
    .where(posts.c.platform == evidence.c.platform, posts.c.id == evidence.c.post_id)
    .offset(literal_column("0"))  # each is then looked up, even by a plan that was made for a small table
    .lateral()
)
_TEXTS = (
    select(*evidence.c["incident_id", "chapter"], *_POST.c)
    .join_from(evidence, _POST, true())
    .where(evidence.c.incident_id == _IDS)
    .order_by(evidence.c.chapter, evidence.c.arrival)
)
_NAMES = (
    select(participants.c.incident_id, participants.c.position // CHAPTER_PLACES)
    .add_columns(participants.c.author_id, _NAME)
    .where(participants.c.incident_id == _IDS)
    .order_by(participants.c.position)
)
_STORED = select(*passages.c["incident_id", "position", "digest"]).where(passages.c.incident_id == _IDS)
_SAVE = upserter(passages, passages.c.keys())
Conditions = list[ColumnElement[bool]]


class Hit(BaseModel):
    """Where a search's first term was found: in a post, or else in a participant's name."""

    post_id: str | None
    author_id: str | None
    snippet: str
    in_name: bool


async def index(
    connection: AsyncConnection, incident_ids: Sequence[str], chapters: Collection[int] | None = None
) -> None:
    """Rewrite these incidents' passages that have changed, in these chapters or in all."""
    if not incident_ids:
        return
    lines = await _lines(connection, incident_ids, chapters)
    rows = await connection.execute(_STORED, {"ids": incident_ids})
    stored = {(name, position): digest for name, position, digest in rows}
    gone = defaultdict(list)
    for name, position in stored.keys() - lines.keys():
        if chapters is None or _chapter(position) in chapters:
            gone[name].append(position)
    for name, positions in gone.items():
        await connection.execute(
            delete(passages).where(passages.c.incident_id == name, among(passages.c.position, positions))
        )
    fresh = []
    for (name, position), some in lines.items():
        digest = hashlib.md5("\n".join(some).encode(), usedforsecurity=False).hexdigest()
        if stored.get((name, position)) != digest:
            fresh.append(passage(position, digest, some) | {"incident_id": name})
    if fresh:
        await connection.execute(_SAVE, as_rows(fresh))


async def _lines(
    connection: AsyncConnection, incident_ids: Sequence[str], chapters: Collection[int] | None
) -> dict[tuple[str, int], list[str]]:
    """What each passage should hold, by its incident and position."""
    these, texts, names = {"ids": incident_ids}, _TEXTS, _NAMES
    if chapters is not None:
        spans = ((n * CHAPTER_PLACES, (n + 1) * CHAPTER_PLACES - 1) for n in chapters)
        texts = texts.where(among(evidence.c.chapter, chapters))
        names = names.where(or_(*(participants.c.position.between(*span) for span in spans), false()))
    lines = defaultdict(list)
    counts: Counter[tuple[str, int]] = Counter()
    used: dict[tuple[str, int, str | None], set[str]] = defaultdict(set)
    for incident, chapter, text, author, name in await connection.execute(texts, these):
        if author and name:
            used[incident, chapter, author].add(name)
        lines[incident, chapter * CHAPTER_PLACES + counts[incident, chapter] // PASSAGE_POSTS].append(text)
        counts[incident, chapter] += 1
    for incident, chapter, author, name in await connection.execute(names, these):
        others = sorted(used[incident, chapter, author] - {name})
        lines[incident, -1 - chapter].append(" / ".join([name, *others]))
    return lines


def passage(position: int, digest: str, texts: list[str]) -> dict[str, object]:
    text = "\n".join(map(fold, texts))  # no term holds a line break, so none matches across two posts
    return {"position": position, "digest": digest, "text": text, "grams": grams(text)}


def terms(query: str) -> list[str]:
    """The query's words and quoted phrases, folded."""
    found = [(phrase or word).strip() for phrase, word in re.findall(r'["“]([^"”]+)["”]|(\S+)', fold(query))]
    if len(found) > MOST_TERMS:
        raise InvalidError("A search may have at most %(most)s words or phrases.", most=MOST_TERMS)
    return list(filter(None, found))


async def matching(connection: AsyncConnection, query: str) -> Conditions:
    """The conditions under which an incident holds every term.

    Postgres takes a word's grams to be independent, so it thinks that common words are rare. Here a rare
    term gives its incidents, and a common one is checked only on those that a query reaches.
    """
    rare: list[set[str]] = []
    found: Conditions = []
    for term in terms(query):
        holding = select(passages.c.incident_id).where(_holding(term)).limit(COMMON).scalar_subquery()
        ids = (await connection.execute(select(func.array(holding)))).scalar_one()
        if len(ids) < COMMON:
            rare.append(set(ids))
        else:
            own = select(true()).where(passages.c.incident_id == incidents.c.id, _has_text(term))
            found.append(own.limit(1).scalar_subquery().is_(True))
    return [among(incidents.c.id, set.intersection(*rare)), *found] if rare else found


def named(who: str, visible: ColumnElement[bool]) -> Select[Any]:
    """The ids of incidents with the participant who has that id or, if nobody has, with that in a name.

    So the id 12 does not also find 123. `visible` says which episodes are searched for the id.
    """
    by_id = (
        select(participants.c.incident_id)
        .join(episodes, episodes.c.id == participants.c.incident_id)
        .where(participants.c.author_id == who, visible)
        .correlate(None)
    )
    by_name = select(passages.c.incident_id).where(
        passages.c.position < 0, _holding(fold(who) or who), ~by_id.exists()
    )
    return select(by_id.union_all(by_name).subquery())


async def hits(connection: AsyncConnection, incident_ids: Sequence[str], term: str) -> dict[str, Hit]:
    before = func.left(passages.c.text, func.strpos(passages.c.text, term))
    line = func.length(before) - func.length(func.replace(before, "\n", ""))
    first = (
        select(passages.c.incident_id, passages.c.position, line.label("line"))
        .where(among(passages.c.incident_id, incident_ids), _has_text(term))
        .ext(distinct_on(passages.c.incident_id))
        .order_by(passages.c.incident_id, passages.c.position < 0, func.abs(passages.c.position))
        .cte()
    )
    place = first.c.position
    post = (
        select(*evidence.c["platform", "post_id", "author_id"])
        .where(
            evidence.c.incident_id == first.c.incident_id,
            evidence.c.chapter == place // CHAPTER_PLACES,
            place >= 0,
        )
        .order_by(evidence.c.arrival)
        .offset(func.abs(place) % CHAPTER_PLACES * PASSAGE_POSTS + first.c.line)
        .limit(1)
        .lateral()
    )
    person = (
        select(participants.c.post_id, participants.c.author_id, _NAME.label("name"))
        .where(participants.c.incident_id == first.c.incident_id, place < 0)
        .where(participants.c.position >= (-1 - place) * CHAPTER_PLACES)
        .order_by(participants.c.position)
        .offset(first.c.line)
        .limit(1)
        .lateral()
    )
    text = (
        select(posts.c.text)
        .where(posts.c.platform == post.c.platform, posts.c.id == post.c.post_id)
        .scalar_subquery()
    )
    rows = await connection.execute(
        select(first.c.incident_id, place < 0, func.coalesce(text, person.c.name, ""))
        .add_columns(*(func.coalesce(post.c[name], person.c[name]) for name in ("post_id", "author_id")))
        .select_from(first.outerjoin(post, true()).outerjoin(person, true()))
    )
    return {
        incident_id: Hit(post_id=post_id, author_id=author_id, snippet=snippet(text, term), in_name=in_name)
        for incident_id, in_name, text, post_id, author_id in rows
    }


def snippet(text: str, term: str) -> str:
    """The part of a text around a folded term."""
    letters = [
        (i, letter) for i, character in enumerate(text) for letter in fold_character(character).strip()
    ]
    found = "".join(letter for _, letter in letters).find(term.replace(" ", ""))
    start = max(0, letters[found][0] - _BEFORE) if found >= 0 and letters else 0
    return "…" * bool(start) + text[start : start + _SHOWN] + "…" * (len(text) > start + _SHOWN)


def _holding(term: str) -> ColumnElement[bool]:
    return passages.c.grams.contains(found) & _has_text(term) if (found := grams(term)) else _has_text(term)


def _has_text(term: str) -> ColumnElement[bool]:
    return func.strpos(passages.c.text, term) > 0


def _chapter(position: int) -> int:
    return -1 - position if position < 0 else position // CHAPTER_PLACES
