"""Going through the tables for what names or quotes an erased person."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import (
    Column,
    ColumnElement,
    Row,
    Table,
    Text,
    exists,
    func,
    literal,
    select,
    true,
    union,
    update,
)
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage import tables as t
from storage.database import among
from storage.pipeline import dead_letters, outbox
from storage.privacy import renaming, tombstones
from storage.review import search
from storage.review.incidents import HARMLESS, OPENED, kept_id, merged_ids
from storage.review.leases import RULED
from storage.spelling import spelt
from upstander.core.folding import fold
from upstander.core.incident import Alert
from upstander.core.redaction import ERASED, Context, Redaction, is_distinct, words_left
from upstander.core.signals import Signal
from upstander.core.traces import MAY_QUOTE, NAME

ALL_DOUBTFUL = "all"
_SHOWN_CHARACTERS = 500
_LONGEST_COMMIT = timedelta(minutes=3)  # a post is stamped when its transaction begins
_LINKS = func.concat(t.posts.c.url, func.array_to_string(t.posts.c.media, " "), type_=Text)


class Excerpt(BaseModel):
    place: str = Field(
        description="`post:`, `note:`, `decision:`, `appeal:`, `answer:`, `report:` or `person:`, and its id."
    )
    text: str


@dataclass
class Sweep:
    connection: AsyncConnection
    platform: str
    author_id: str
    redaction: Redaction
    names: Collection[str]
    erased_at: datetime | None  # if that was not just now
    own: set[str] = field(default_factory=set)  # their posts, which have just been blanked
    also: set[str] = field(default_factory=set)
    searched: ColumnElement[bool] = field(default_factory=true)  # the posts that `everywhere` means

    changed: dict[str, Excerpt] = field(default_factory=dict)
    left: dict[str, Excerpt] = field(default_factory=dict)
    mentions: dict[str, tuple[str, str]] = field(default_factory=dict)  # by post, its text before and after
    threads: dict[str, str] = field(default_factory=dict)  # by old id, the new
    typed: dict[str, dict[str, str]] = field(default_factory=dict)  # by incident, likewise for typed names
    incidents: int = 0
    dead_letters: int = 0

    async def run(self, near: set[str], *, everywhere: bool) -> None:
        """`near` are threads in which they took part. Others are searched only with `everywhere`."""
        if everywhere and is_distinct(self.author_id):
            near = near | await self._threads_named_after_them()
        ids = await self._find_incidents(near | await self._redact_posts(near, everywhere=everywhere))
        await self._find_typed_names(ids)
        ids = sorted({*ids, *self.typed})
        await self._settle_quotations(ids)
        await self._drop_links(near, everywhere=everywhere)
        await self._overtake_assessments(ids)
        await self._redact_remarks(ids, near, everywhere=everywhere)
        if self.erased_at is None:  # or else the id may be in use again, in posts that came afterwards
            await renaming.rename_person(self.connection, ids, self.author_id, self.redaction.alias)
            await renaming.rename_complaints(self.connection, self.platform, self.author_id, self.redaction)
        await renaming.rename_typed(self.connection, self.platform, self.typed)
        posts, self.threads = await renaming.rename_ids(self.connection, self.platform, near, self.redaction)
        await self._redact_alerts(ids, posts)
        for incident_id in ids:  # together, their texts might not fit in memory
            await search.index(self.connection, [incident_id])
        await outbox.request_roles(self.connection, ids)
        opened = select(func.count()).where(among(t.incidents.c.id, ids), OPENED)
        self.incidents = (await self.connection.execute(opened)).scalar_one()
        self.dead_letters = await dead_letters.erase(
            self.connection, self.platform, self.author_id, self.redaction, self.erased_at
        )

    def _redact(self, place: str, text: str, context: Context) -> str:
        chosen = not self.also.isdisjoint((place, ALL_DOUBTFUL))
        redacted, doubts = self.redaction.text(text, context, doubtful_too=chosen)
        for listing, belongs in ((self.changed, redacted != text), (self.left, doubts)):
            if belongs:
                listing.setdefault(place, Excerpt(place=place, text=redacted[:_SHOWN_CHARACTERS]))
        return redacted

    def _suspect(self, column: Column[str]) -> ColumnElement[bool]:
        return _suspect(column, self.names, self.redaction)

    def _reason(self, place: str, text: str) -> str:
        """A moderator's, as an alert has it."""
        chosen = not self.also.isdisjoint((place, ALL_DOUBTFUL))
        return self.redaction.text(text, Context(True, about_them=True), doubtful_too=chosen)[0]

    async def _threads_named_after_them(self) -> set[str]:
        holding = t.posts.c.thread_id.contains(self.author_id, autoescape=True)
        found = await self.connection.scalars(
            select(t.posts.c.thread_id)
            .where(t.posts.c.platform == self.platform, self.searched, holding)
            .distinct()
        )
        threads = {thread for thread in found if self.redaction.identifier(thread) != thread}
        self.redaction.traces.add(threads=threads)
        stones = await tombstones.find(self.connection, self.platform, [self.author_id])
        await tombstones.remember(self.connection, stones[self.author_id], self.redaction.traces)
        return threads

    async def _redact_posts(self, near: set[str], *, everywhere: bool) -> set[str]:
        """Take them out of other people's posts, and return those posts' threads."""
        here, is_near = t.posts.c.platform == self.platform, among(t.posts.c.thread_id, near)
        others, threads = defaultdict(set), set()
        named = select(t.posts.c.thread_id, t.posts.c.author_name).where(t.posts.c.author_name.is_not(None))
        others_near = named.where(here, is_near, t.posts.c.author_id.is_distinct_from(self.author_id))
        for thread, name in await self.connection.execute(others_near.distinct()):
            others[thread].add(name)
        of_post = (t.posts.c.platform == t.versions.c.platform) & (t.posts.c.id == t.versions.c.post_id)
        for table, source in ((t.posts, t.posts), (t.versions, t.versions.join(t.posts, of_post))):
            wanted = is_near | among(t.posts.c.id, _ids("post", self.also))
            query = select(*t.posts.c["id", "thread_id", "words", "arrived_at"], table.c.text).select_from(
                source
            )
            query = query.where(
                here,
                table.c.text != "",
                wanted | (self.searched & self._suspect(table.c.text)) if everywhere else wanted,
            )
            found = []
            async for row in await self.connection.stream(query):
                earlier = not (self.erased_at and row.arrived_at) or row.arrived_at <= self.erased_at
                context = Context(row.thread_id in near, others.get(row.thread_id, ()), earlier=earlier)
                if (text := self._redact(f"post:{row.id}", row.text, context)) != row.text:
                    found.append((row, text))
            for row, text in found:
                await self._rewrite(table, row, text)
                threads.add(row.thread_id)
        return threads

    async def _rewrite(self, table: Table, row: Row[*tuple[Any, ...]], text: str) -> None:
        this = (table.c.platform == self.platform) & (
            table.c["id" if table is t.posts else "post_id"] == row.id
        )
        words = {"words": words_left(row.words, row.text, text)} if table is t.posts else {}
        await self.connection.execute(
            update(table).where(this, table.c.text == row.text).values(text=text, **words)
        )
        corrected = (t.corrections.c.post_id == row.id) & (t.corrections.c.text_digest == func.md5(row.text))
        await self.connection.execute(
            update(t.corrections).where(corrected).values(text_digest=func.md5(text))
        )
        self.mentions.setdefault(row.id, (row.text, text))

    async def _drop_links(self, near: set[str], *, everywhere: bool) -> None:
        """Those that name them. The address of a reply often holds the name of whoever began the thread."""
        here, is_near = t.posts.c.platform == self.platform, among(t.posts.c.thread_id, near)
        await self.connection.execute(
            update(t.posts).where(here, is_near, t.posts.c.url != "").values(url=None)
        )
        wanted = is_near | (self.searched & _links_to(self.author_id)) if everywhere else is_near
        linked = select(*t.posts.c["id", "url", "media"]).where(here, wanted, _LINKS != "")
        for post_id, url, media in await self.connection.execute(linked):
            kept = {
                "url": url if url and without_links_to(self.redaction, [url]) else None,
                "media": without_links_to(self.redaction, media),
            }
            if kept != {"url": url, "media": media}:
                await self.connection.execute(
                    update(t.posts).where(here, t.posts.c.id == post_id).values(kept)
                )

    async def _find_incidents(self, threads: set[str]) -> list[str]:
        """All episodes whose assessments, made or in the making, may read those threads or name them."""
        here = t.posts.c.platform == self.platform
        sent_to = await self.connection.scalars(
            select(t.posts.c.target_id)
            .where(here, among(t.posts.c.thread_id, threads), t.posts.c.target_id.is_not(None))
            .distinct()
        )
        naming = union(
            *(
                select(table.c.incident_id).where(table.c.author_id == self.author_id)
                for table in (t.participants, t.corrections)
            ),
            select(t.decisions.c.incident_id).join(t.actions).where(t.actions.c.author_id == self.author_id),
            select(t.evidence.c.incident_id).where(
                t.evidence.c.platform == self.platform,
                among(t.evidence.c.post_id, self.own | self.mentions.keys()),
            ),
        )
        linked = t.episodes.c.threads.overlap(list(threads)) | t.episodes.c.targets.overlap(
            [self.author_id, *sent_to]
        )
        query = select(t.episodes.c.id).where(
            t.episodes.c.platform == self.platform, linked | t.episodes.c.id.in_(naming)
        )
        return list(await self.connection.scalars(query.order_by(t.episodes.c.id)))

    async def _find_typed_names(self, near: list[str]) -> None:
        """A participant whom a moderator added by name has that name as their id, and no post."""
        typed, here = t.corrections.c.author_id, t.posts.c.platform == self.platform
        added = (
            select(func.min(t.corrections.c.id), t.corrections.c.incident_id, typed)
            .join(t.episodes, t.episodes.c.id == t.corrections.c.incident_id)
            .where(t.episodes.c.platform == self.platform, self._suspect(typed))
            .where(typed.not_in([self.author_id, self.redaction.alias]))
            .where(*(~exists().where(here, who == typed) for who in t.posts.c["author_id", "target_id"]))
            .group_by(t.corrections.c.incident_id, typed)
        )
        for number, incident_id, name in await self.connection.execute(added):
            kept = await kept_id(self.connection, incident_id)
            if (new := self._typed_name(f"person:{number}", name, near=kept in near)) != name:
                for each in await self.connection.scalars(merged_ids(kept)):
                    self.typed.setdefault(each, {})[name] = new

    def _typed_name(self, place: str, name: str, *, near: bool) -> str:
        """Their whole name is surely them in their own incidents, and elsewhere is at least doubtful."""
        whole = self.redaction.traces.has(NAME, fold(name))
        if whole and (near or not self.also.isdisjoint((place, ALL_DOUBTFUL))):
            self.changed[place] = Excerpt(place=place, text=ERASED)
            return self.redaction.alias
        redacted = self._redact(place, name, Context(near))
        if whole and redacted == name:
            self.left[place] = Excerpt(place=place, text=name)
        return self.redaction.alias if redacted == ERASED else redacted

    async def _settle_quotations(self, ids: list[str]) -> None:
        """A post that only repeats abuse must stay harmless, though the words that showed it are gone."""
        touched = self.own | self.mentions.keys()
        repeats = select(t.evidence.c.post_id).where(
            among(t.evidence.c.incident_id, ids),
            t.evidence.c.quotes.is_not(None),
            among(t.evidence.c.quotes, touched) | among(t.evidence.c.post_id, touched),
        )
        await self.connection.execute(
            update(t.posts)
            .where(t.posts.c.platform == self.platform, t.posts.c.id.in_(repeats))
            .values(**HARMLESS, quoting=False, signals=(0,) * len(Signal))
        )

    async def _overtake_assessments(self, ids: list[str]) -> None:
        """An assessment in the making has read the old posts. It will be dropped, and a new one made."""
        run, chosen = self.connection.execute, among(t.episodes.c.id, ids)
        blank = select(
            t.episodes.c.id, t.episodes.c.revision, literal([], t.incidents.c.thread_ids.type), literal(0)
        )
        in_order = blank.where(chosen).order_by(t.episodes.c.id.collate("C"))  # as the roles agent locks them
        overtake = insert(t.incidents).from_select(["id", "revision", "thread_ids", "size"], in_order)
        news = {"revision": overtake.excluded.revision, "chapters": [], **RULED}
        await run(overtake.on_conflict_do_update(index_elements=["id"], set_=news))
        revision = t.episodes.c.revision + 1
        await run(update(t.episodes).where(chosen).values(revision=revision, notable_revision=revision))
        await run(
            update(t.corrections)
            .where(among(t.corrections.c.incident_id, ids), among(t.corrections.c.post_id, self.own))
            .values(text_digest=func.md5(""))
        )

    async def _redact_remarks(self, ids: list[str], near: set[str], *, everywhere: bool) -> None:
        """Moderators' notes and reasons, and users' reports and appeals."""
        reports, run = t.user_reports, self.connection.execute
        reported_here = reports.c.platform == self.platform
        if self.erased_at is None:
            by_them = update(reports).where(reported_here, reports.c.reporter_id == self.author_id)
            await run(by_them.values(reporter_id=self.redaction.alias, reason=None))
        here = select(t.episodes.c.id).where(t.episodes.c.platform == self.platform)
        posts = select(t.posts.c.id).where(
            t.posts.c.platform == self.platform, among(t.posts.c.thread_id, near)
        )
        acted = select(t.actions.c.id).join(t.decisions).where(t.actions.c.platform == self.platform)
        appealed_here = t.appeals.c.action_id.in_(acted)
        appealed_near = t.appeals.c.action_id.in_(acted.where(among(t.decisions.c.incident_id, ids)))
        for kind, column, mine, about_them in (
            ("note", t.notes.c.text, t.notes.c.incident_id.in_(here), among(t.notes.c.incident_id, ids)),
            (
                "decision",
                t.decisions.c.reason,
                t.decisions.c.incident_id.in_(here),
                among(t.decisions.c.incident_id, ids),
            ),
            ("appeal", t.appeals.c.text, appealed_here, appealed_near),
            ("answer", t.appeals.c.reason, appealed_here, appealed_near),
            ("report", reports.c.reason, reported_here, reports.c.post_id.in_(posts)),
        ):
            key = column.table.c.get("action_id", column.table.c.id)
            wanted = about_them | among(key.cast(t.posts.c.id.type), _ids(kind, self.also))
            query = select(key, column, about_them).where(mine, column != "")
            for row_id, text, is_near in await run(
                query.where(wanted | self._suspect(column) if everywhere else wanted)
            ):
                if (
                    redacted := self._redact(f"{kind}:{row_id}", text, Context(is_near, about_them=True))
                ) != text:
                    await run(update(column.table).where(mine, key == row_id).values({column: redacted}))

    async def _redact_alerts(self, ids: list[str], posts: dict[str, str]) -> None:
        await outbox.lock_channel(self.connection, outbox.ALERTS)
        decided, heard = (map(int, _ids(kind, self.changed)) for kind in ("decision", "answer"))
        appealed = select(t.actions.c.decision_id).where(among(t.actions.c.id, heard))
        reworded = among(t.decisions.c.id, decided) | t.decisions.c.id.in_(appealed)
        ids = [*ids, *await self.connection.scalars(select(t.decisions.c.incident_id).where(reworded))]
        waiting = (t.outbox.c.channel == outbox.ALERTS) & among(t.outbox.c.key, ids)
        for table, chosen in ((t.outbox, waiting), (t.deliveries, among(t.deliveries.c.incident_id, ids))):
            for row_id, value in await self.connection.execute(
                select(table.c.id, table.c.value).where(chosen)
            ):
                await self.connection.execute(
                    update(table).where(table.c.id == row_id).values(value=self._alert(value, posts))
                )

    def _alert(self, value: bytes, posts: dict[str, str]) -> bytes:
        alert = Alert.model_validate_json(value).model_dump()
        people = dict(self.typed.get(alert["incident_id"], {}))
        if self.erased_at is None:
            people[self.author_id] = self.redaction.alias
        if decision := alert["decision"]:
            decision["reason"] = self._reason(f"decision:{decision['id']}", decision["reason"])
        if appeal := alert["appeal"]:
            appeal["reason"] = self._reason(f"answer:{appeal['action']['id']}", appeal["reason"])
            appeal["id"] = self.redaction.post_id(appeal["id"])
        acted = [
            *(decision["actions"] + decision["reversed"] if decision else ()),
            *([appeal["action"]] if appeal else ()),
        ]
        for action in acted:
            action["author_id"] = people.get(action["author_id"], action["author_id"])
            action["post_id"] = posts.get(action["post_id"], action["post_id"])
        if incident := alert["incident"]:
            incident["thread_ids"] = [self.threads.get(thread, thread) for thread in incident["thread_ids"]]
            for post in incident["posts"]:
                before, after = self.mentions.get(post["id"], ("", ""))
                post["words"] = () if post["id"] in self.own else words_left(post["words"], before, after)
                post["terms"] = () if post["id"] in self.own else post["terms"]
            renamed = {"author_id": people, "aimed_at": people, "thread_id": self.threads}
            renamed |= dict.fromkeys(("id", "post_id", "quotes"), posts)
            for item in (*incident["participants"], *incident["posts"]):
                if "author_name" in item and item["author_id"] in people:
                    item["author_name"] = None
                item.update({name: new[item[name]] for name, new in renamed.items() if item.get(name) in new})
        return Alert(**alert).encoded()


async def survey(
    connection: AsyncConnection, platform: str, author_id: str, names: Collection[str], redaction: Redaction
) -> ColumnElement[bool]:
    """Read every post for them, with no lock. Returns the posts that a sweep then needs to search."""
    began = (await connection.execute(select(func.now()))).scalar_one()
    holding = t.posts.c.thread_id.contains(author_id, autoescape=True) & is_distinct(author_id)
    holding |= _links_to(author_id)
    query = select(t.posts.c.id, t.posts.c.text, holding | t.posts.c.edited).where(
        t.posts.c.platform == platform
    )
    found = [
        post_id
        async for post_id, text, kept in await connection.stream(
            query.where(holding | t.posts.c.edited | _suspect(t.posts.c.text, names, redaction))
        )
        if kept or redaction.text(text, Context(False)) != (text, False)
    ]
    return among(t.posts.c.id, found) | (t.posts.c.context_since >= began - _LONGEST_COMMIT)


def without_links_to(redaction: Redaction, links: Iterable[str]) -> tuple[str, ...]:
    return tuple(link for link in links if redaction.post_id(link) == link)


def _ids(kind: str, places: Iterable[str]) -> list[str]:
    return [place.partition(":")[2] for place in places if place.startswith(f"{kind}:")]


def _links_to(author_id: str) -> ColumnElement[bool]:
    return _LINKS.contains(author_id, autoescape=True) & is_distinct(author_id)


def _suspect(column: Column[str], names: Collection[str], redaction: Redaction) -> ColumnElement[bool]:
    """Narrows the search to texts that hold a name, in any width, case or script, or a quotation."""
    spellings = filter(None, (spelt(fold(name) or name) for name in names))
    return column.regexp_match("|".join([*spellings, *[MAY_QUOTE] * any(redaction.texts)]))
