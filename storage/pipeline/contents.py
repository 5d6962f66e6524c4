"""Writing an incident's participants and evidence, for the chapters that have been read again."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Text,
    bindparam,
    case,
    delete,
    exists,
    select,
    true,
    tuple_,
    update,
)
from sqlalchemy.dialects.postgresql import array, insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.bulk import as_rows, inserter, records, replacements
from storage.database import among
from storage.review.search import CHAPTER_PLACES
from storage.tables import evidence, participants, posts, user_reports
from upstander.core.assessment import Corrections, Reading, as_one
from upstander.core.incident import Participant, Person

_WHO = ("author_id", "post_id", "author_name")
_PART = ("role", "confidence", "unclear", "provoked", "at_risk")
_who, _part = attrgetter(*_WHO), attrgetter(*_PART)
_ADD_PEOPLE = inserter(participants, participants.c.keys())
_SAID = ("flagged", "distress", "score")  # if any of these changes, the post counts as new
_ADDED = ("aimed_at", "aim", "quotes", "abusive")
_ASSESSED = ("post_id", *_SAID, *_ADDED, "chapter")
_assessed = attrgetter("post.id", *(f"post.{name}" for name in _SAID), *_ADDED)
_COPIED = ("author_id", "created_at", "arrived_at", "arrival", "language")


def _upsert_evidence() -> Any:
    given = records(evidence, _ASSESSED)
    own = [
        bindparam(f"the_{name}", type_=evidence.c[name].type)
        for name in ("incident_id", "platform", "version")
    ]
    post = (
        select(*posts.c[_COPIED])
        .where(posts.c.platform == own[1], posts.c.id == given.c.post_id)
        .with_for_update(read=True, key_share=True)
        .lateral()
    )  # one that expires just now is left out
    source = select(*own, *given.c, *post.c).select_from(given.join(post, true()))
    statement = insert(evidence).from_select(
        ["incident_id", "platform", "version", *_ASSESSED, *_COPIED], source
    )
    new = statement.excluded
    changed = tuple_(*evidence.c[_SAID]).is_distinct_from(tuple_(*(new[name] for name in _SAID)))
    values = replacements(statement, _ASSESSED) | {
        "version": case((changed, new.version), else_=evidence.c.version)
    }
    return statement.on_conflict_do_update(index_elements=evidence.primary_key, set_=values)


_UPSERT_EVIDENCE = _upsert_evidence()


@dataclass(frozen=True)
class Contents:
    connection: AsyncConnection
    incident_id: str
    platform: str
    version: int  # the incident's next
    readings: Mapping[int, Reading]
    replaced: Collection[int] | None  # the chapters whose rows give way, or None for all
    first: bool  # it has no rows yet

    async def write_participants(self, corrections: Corrections) -> bool:
        """Write only what differs. Says whether somebody is newly at risk."""
        parts: dict[Person, dict[int, tuple[int, Participant]]] = defaultdict(dict)
        for number, reading in self.readings.items():
            for place, part in enumerate(reading.participants):
                parts[part.author_id, part.post_id][number] = place, part
        known, stored = set(), [] if self.first else await self._stored_participants(parts.keys())
        for row in stored:
            who = (row.author_id, row.post_id)
            known |= {who} if row.at_risk else set()
            named = {name: getattr(row, name) for name in _WHO}
            own = row.parts or {"0": [row.position, *_part(row)]}
            for number, (place, *values) in own.items() if self.replaced is not None else ():
                if int(number) not in (self.replaced or ()):
                    parts[who][int(number)] = (
                        place,
                        Participant(**named, **dict(zip(_PART, values, strict=True))),
                    )
        rows = [
            self._participant(dict(sorted(some.items())), corrections.roles.get(who))
            for who, some in parts.items()
        ]
        before = {row.position: row._asdict() for row in stored}
        same = {row["position"] for row in rows if before.get(row["position"]) == row}
        if gone := before.keys() - same:
            mine = participants.c.incident_id == self.incident_id
            await self.connection.execute(
                delete(participants).where(mine, among(participants.c.position, gone))
            )
        if fresh := [row for row in rows if row["position"] not in same]:
            await self.connection.execute(_ADD_PEOPLE, as_rows(fresh))
        return any(row["at_risk"] and (row["author_id"], row["post_id"]) not in known for row in rows)

    async def _stored_participants(self, people: Collection[Person]) -> Any:
        """The rows of these people, and of everybody in the replaced chapters."""
        chosen: ColumnElement[bool] = true()
        if self.replaced is not None:
            chosen = (
                participants.c.parts.has_any(array(map(str, self.replaced), type_=Text))
                | (participants.c.parts.is_(None) & (0 in self.replaced))
                | among(participants.c.author_id, (author for author, _ in people if author))
                | among(participants.c.post_id, (post for _, post in people if post))
            )
        mine = select(participants).where(participants.c.incident_id == self.incident_id, chosen)
        return (await self.connection.execute(mine)).all()

    def _participant(
        self, parts: dict[int, tuple[int, Participant]], correction: str | None
    ) -> dict[str, Any]:
        one, first = as_one([part for _, part in parts.values()]), min(parts)
        each = {str(n): [at, *_part(part)] for n, (at, part) in parts.items()} if any(parts) else None
        return dict(
            zip(_WHO + _PART, _who(one) + _part(one), strict=True),
            incident_id=self.incident_id,
            position=first * CHAPTER_PLACES + parts[first][0],
            correction=correction,
            parts=each,
        )

    async def write_evidence(self) -> tuple[bool, bool]:
        """Write only what differs. Says whether anything did, and whether any post is new."""
        found = {
            (*_assessed(each), number) for number, reading in self.readings.items() for each in reading.posts
        }
        stored = set() if self.first else await self._stored_evidence()
        if gone := {row[0] for row in stored} - {row[0] for row in found}:
            await self.connection.execute(delete(evidence).where(self._mine, among(evidence.c.post_id, gone)))
        if fresh := found - stored:
            rows = as_rows(dict(zip(_ASSESSED, row, strict=True)) for row in fresh)
            given = {
                "the_incident_id": self.incident_id,
                "the_platform": self.platform,
                "the_version": self.version,
            }
            await self.connection.execute(_UPSERT_EVIDENCE, given | rows)
        return bool(gone or fresh), bool({row[:4] for row in fresh} - {row[:4] for row in stored})

    async def _stored_evidence(self) -> set[tuple[Any, ...]]:
        chosen = self._mine & (true() if self.replaced is None else among(evidence.c.chapter, self.replaced))
        # A later version of a post may have given its author or its date.
        await self.connection.execute(
            update(evidence)
            .where(chosen, posts.c.platform == evidence.c.platform, posts.c.id == evidence.c.post_id)
            .where(tuple_(*evidence.c[_COPIED]).is_distinct_from(tuple_(*posts.c[_COPIED])))
            .values({name: posts.c[name] for name in _COPIED})
        )
        return set(map(tuple, await self.connection.execute(select(*evidence.c[_ASSESSED]).where(chosen))))

    async def mark_reported(self) -> bool:
        """A post counts as new when it is first reported, and not when it is reported again."""
        reports = user_reports.c
        filed = exists().where(
            reports.platform == self.platform, reports.post_id == evidence.c.post_id, reports.filed
        )
        marked = update(evidence).where(self._mine, ~evidence.c.reported, filed)
        return bool(
            (await self.connection.execute(marked.values(reported=True, version=self.version))).rowcount
        )

    @property
    def _mine(self) -> ColumnElement[bool]:
        return evidence.c.incident_id == self.incident_id
