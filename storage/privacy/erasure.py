"""Erasing a person. That a post was made, and its score, stay under an alias; its text and their name go."""

from collections.abc import Collection
from dataclasses import dataclass, field

from pydantic import BaseModel, Field
from sqlalchemy import Column, ColumnElement, delete, func, literal, or_, select, union, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage import tables as t
from storage.accounts import audit
from storage.database import among, lock
from storage.pipeline import dead_letters, outbox
from storage.pipeline.posts import lock_platform
from storage.privacy import tombstones
from storage.review import search
from storage.review.incidents import HARMLESS, OPENED
from upstander.core.access import Actor
from upstander.core.incident import Alert
from upstander.core.redaction import Redaction
from upstander.core.signals import Signal


class Erasure(BaseModel):
    posts: int = Field(description="Their own.")
    mentions: int = Field(description="Other people's posts that named or quoted them.")
    incidents: int
    dead_letters: int


async def erase(
    connection: AsyncConnection,
    actor: Actor | None,
    platform: str,
    author_id: str,
    names: Collection[str] = (),
) -> Erasure:
    """`names` are any that they go by beyond those in their stored posts."""
    await lock_platform(connection, platform)
    alias = await tombstones.add(connection, (platform, author_id))
    here = t.posts.c.platform == platform
    theirs = here & (t.posts.c.author_id == author_id)
    own = (
        await connection.execute(select(t.posts.c.id, t.posts.c.text, t.posts.c.author_name).where(theirs))
    ).all()
    their_versions = (t.versions.c.platform == platform) & among(
        t.versions.c.post_id, [row.id for row in own]
    )
    earlier = await connection.scalars(delete(t.versions).where(their_versions).returning(t.versions.c.text))
    redaction = Redaction(
        author_id,
        {name.strip() for name in (*names, *(row.author_name for row in own)) if name and name.strip()},
        {*earlier, *(row.text for row in own)},
    )
    job = _Job(connection, platform, author_id, alias, redaction, {row.id for row in own})

    near = set(
        await connection.scalars(
            select(t.posts.c.thread_id).where(theirs | (here & (t.posts.c.target_id == author_id)))
        )
    )
    await connection.execute(
        update(t.posts)
        .where(theirs)
        .values(author_id=alias, author_name=None, text="", words=(), erased=True)
    )
    await connection.execute(
        update(t.posts).where(here, t.posts.c.target_id == author_id).values(target_id=alias)
    )
    mentioning = await job.redact_posts(near)
    incident_ids = await job.find_incidents(near | mentioning)
    await job.settle_quotations(incident_ids)
    await job.redact_incidents(incident_ids)
    await job.redact_alerts(incident_ids)
    await job.redact_reports(near)
    opened = select(func.count()).where(among(t.incidents.c.id, incident_ids), OPENED)
    done = Erasure(
        posts=len(own),
        mentions=len(job.mentions),
        incidents=(await connection.execute(opened)).scalar_one(),
        dead_letters=await dead_letters.erase(connection, platform, author_id, redaction),
    )
    await audit.record(connection, actor, "person.erased", alias=alias, **done.model_dump())
    return done


@dataclass
class _Job:
    connection: AsyncConnection
    platform: str
    author_id: str
    alias: str
    redaction: Redaction
    own: set[str]
    mentions: set[str] = field(default_factory=set)

    async def redact_posts(self, near: set[str]) -> set[str]:
        """Take them out of other people's posts, and return those posts' threads."""
        threads = set()
        of_post = (t.posts.c.platform == t.versions.c.platform) & (t.posts.c.id == t.versions.c.post_id)
        for table, source in ((t.posts, t.posts), (t.versions, t.versions.join(t.posts, of_post))):
            named = [
                func.strpos(func.lower(table.c.text), func.lower(needle)) > 0
                for needle in self.redaction.needles
            ]
            query = select(t.posts.c.id, t.posts.c.thread_id, t.posts.c.words, table.c.text).select_from(
                source
            )
            for row in await self.connection.execute(
                query.where(t.posts.c.platform == self.platform, or_(*named))
            ):
                text = (
                    self.redaction.names(row.text)
                    if row.thread_id in near
                    else self.redaction.mentions(row.text)
                )
                if text == row.text:
                    continue
                this = (t.posts.c.platform == self.platform) & (t.posts.c.id == row.id)
                await self.connection.execute(
                    update(t.posts).where(this).values(words=self.redaction.words(row.words))
                )
                place = this if table is t.posts else this & of_post
                await self.connection.execute(
                    update(table).where(place, table.c.text == row.text).values(text=text)
                )
                await self.connection.execute(
                    update(t.corrections)
                    .where(
                        t.corrections.c.post_id == row.id, t.corrections.c.text_digest == func.md5(row.text)
                    )
                    .values(text_digest=func.md5(text))
                )
                self.mentions.add(row.id)
                threads.add(row.thread_id)
        return threads

    async def find_incidents(self, threads: set[str]) -> list[str]:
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
            select(t.decisions.c.incident_id)
            .join(t.findings)
            .where(t.findings.c.author_id == self.author_id),
            select(t.evidence.c.incident_id).where(
                t.evidence.c.platform == self.platform, among(t.evidence.c.post_id, self.own | self.mentions)
            ),
        )
        linked = t.episodes.c.threads.overlap(list(threads)) | t.episodes.c.targets.overlap(
            [self.author_id, *sent_to]
        )
        query = select(t.episodes.c.id).where(
            t.episodes.c.platform == self.platform, linked | t.episodes.c.id.in_(naming)
        )
        return list(await self.connection.scalars(query.order_by(t.episodes.c.id)))

    async def settle_quotations(self, ids: list[str]) -> None:
        """A post that only repeats abuse must stay harmless, though the words that showed it are gone."""
        touched = self.own | self.mentions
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

    async def redact_incidents(self, ids: list[str]) -> None:
        run, chosen = self.connection.execute, among(t.episodes.c.id, ids)
        # An assessment in the making has read the old posts. This overtakes it, and asks for a new one.
        blank = select(
            t.episodes.c.id, t.episodes.c.revision, literal([], t.incidents.c.thread_ids.type), literal(0)
        )
        overtake = insert(t.incidents).from_select(
            ["id", "revision", "thread_ids", "size"], blank.where(chosen)
        )
        await run(
            overtake.on_conflict_do_update(
                index_elements=["id"],
                set_={"revision": overtake.excluded.revision, "version": t.incidents.c.version + 1},
            )
        )
        targets = func.array_replace(t.episodes.c.targets, self.author_id, self.alias)
        revision = t.episodes.c.revision + 1
        await run(
            update(t.episodes)
            .where(chosen)
            .values(revision=revision, notable_revision=revision, targets=targets)
        )

        def within(column: Column[str]) -> ColumnElement[bool]:
            if column.table is t.findings:
                return t.findings.c.decision_id.in_(
                    select(t.decisions.c.id).where(among(t.decisions.c.incident_id, ids))
                )
            return among(column.table.c.incident_id, ids)

        person = t.participants.c.author_id
        await run(
            update(t.participants).where(within(person), person == self.author_id).values(author_name=None)
        )
        for column in (
            person,
            t.evidence.c.author_id,
            t.evidence.c.aimed_at,
            t.corrections.c.author_id,
            t.findings.c.author_id,
        ):
            await run(
                update(column.table)
                .where(within(column), column == self.author_id)
                .values({column: self.alias})
            )
        await run(
            update(t.corrections)
            .where(among(t.corrections.c.incident_id, ids), among(t.corrections.c.post_id, self.own))
            .values(text_digest=func.md5(""))
        )
        for column in (t.notes.c.text, t.decisions.c.reason):
            named = or_(
                *(
                    func.strpos(func.lower(column), func.lower(needle)) > 0
                    for needle in self.redaction.needles
                )
            )
            rows = await run(select(column.table.c.id, column, within(column)).where(within(column) | named))
            for row_id, text, about_them in rows:
                if (
                    redacted := self.redaction.everything(text)
                    if about_them
                    else self.redaction.mentions(text)
                ) != text:
                    await run(
                        update(column.table).where(column.table.c.id == row_id).values({column: redacted})
                    )
        for incident_id in ids:
            await search.index(self.connection, incident_id)
        await outbox.request_roles(self.connection, ids)

    async def redact_reports(self, near: set[str]) -> None:
        reports = t.user_reports
        here = reports.c.platform == self.platform
        by_them = update(reports).where(here, reports.c.reporter_id == self.author_id)
        await self.connection.execute(by_them.values(reporter_id=self.alias, reason=None))
        of_post = (t.posts.c.platform == reports.c.platform) & (t.posts.c.id == reports.c.post_id)
        query = select(reports.c.id, reports.c.reason, t.posts.c.thread_id).outerjoin(t.posts, of_post)
        for row in await self.connection.execute(query.where(here, reports.c.reason.is_not(None))):
            redact = (
                self.redaction.everything
                if row.thread_id in near or row.thread_id is None
                else self.redaction.mentions
            )
            if (reason := redact(row.reason)) != row.reason:
                await self.connection.execute(
                    update(reports).where(here, reports.c.id == row.id).values(reason=reason)
                )

    async def redact_alerts(self, ids: list[str]) -> None:
        await lock(self.connection, "outbox")
        waiting = (t.outbox.c.channel == outbox.ALERTS) & among(t.outbox.c.key, ids)
        for table, chosen in ((t.outbox, waiting), (t.deliveries, among(t.deliveries.c.incident_id, ids))):
            for row_id, value in await self.connection.execute(
                select(table.c.id, table.c.value).where(chosen)
            ):
                await self.connection.execute(
                    update(table).where(table.c.id == row_id).values(value=self._alert(value))
                )

    def _alert(self, value: bytes) -> bytes:
        alert = Alert.model_validate_json(value).model_dump()
        if decision := alert["decision"]:
            decision["reason"] = self.redaction.everything(decision["reason"])
        incident = alert["incident"] or {"participants": [], "posts": []}
        for participant in incident["participants"]:
            if participant["author_id"] == self.author_id:
                participant.update(author_id=self.alias, author_name=None)
        for post in incident["posts"]:
            post["words"] = (
                ()
                if post["id"] in self.own
                else self.redaction.words(post["words"])
                if post["id"] in self.mentions
                else post["words"]
            )
            post.update(
                {name: self.alias for name in ("author_id", "aimed_at") if post[name] == self.author_id}
            )
        return Alert(**alert).model_dump_json().encode()
