"""Assessing a stored episode: for the roles agent, and at once after a moderator's correction."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from sqlalchemy.ext.asyncio import AsyncConnection

from detectors.incidents.builder import IncidentBuilder
from storage.communities import USUAL, Communities, watched
from storage.database import Work
from storage.pipeline import assessments, chapters, episodes, posts
from storage.pipeline.assessments import Assessment
from storage.pipeline.chapters import Outline
from storage.review import corrections
from upstander.core.assessment import CHAPTER_POSTS, Chapter, ChapterSummary, Reading, Rules, answered
from upstander.core.community import Community
from upstander.core.episode import Episode
from upstander.core.incident import is_quiet

Run = Callable[[Work[Any]], Awaitable[Any]]  # does some work in a transaction


class MovedError(Exception):
    """A chapter's posts have left its threads since it was outlined."""


class Read(Protocol):
    def __call__(self, episode: Episode, chapter: Chapter, rules: Rules, *, always: bool) -> Reading: ...


@dataclass(frozen=True)
class Plan:
    episode: Episode
    rules: Rules
    ruled_version: int
    outlines: list[Outline]
    known: list[ChapterSummary]


class Assessor:
    def __init__(self, builder: IncidentBuilder, *, quiet_alerts: bool = False, inline: bool = False) -> None:
        """With `inline`, a quick reading runs on the event loop. In a thread it would cost far more."""
        self.builder, self._communities, self._inline = builder, Communities(), inline
        self.save = partial(assessments.save, is_news=self.is_news, quiet_alerts=quiet_alerts)

    async def plans(
        self, connection: AsyncConnection, ids: Collection[str], *, owed: bool = True
    ) -> list[Plan]:
        """In the order of their ids, without any that is gone or, with `owed`, needs no assessment."""
        found = await episodes.with_assessments(connection, ids, owed=owed)
        communities = await self._communities.current(connection) if found else {}
        return [await self._plan(connection, communities, *each) for each in found]

    async def _plan(
        self,
        connection: AsyncConnection,
        communities: Mapping[str, Community],
        episode: Episode,
        ruled_version: int,
        known: list[ChapterSummary],
    ) -> Plan:
        if episode.merged_into:
            return Plan(episode, Rules(), ruled_version, [], [])
        rules = await _rules(connection, episode, communities)
        salt = repr(
            (
                self.builder.model.description.version,
                rules.community.sensitivity,
                rules.community.opening_kinds,
            )
        )
        outlines = await chapters.outline(connection, episode, rules.corrections, salt, long=bool(known))
        return Plan(episode, rules, ruled_version, outlines, known)

    async def read(self, run: Run, plan: Plan, read: Read | None = None) -> Assessment:
        """Read the chapters that have changed and, once one opens it, those that were only screened."""
        episode, readings, alone = plan.episode, dict[int, Reading](), len(plan.outlines) == 1
        summaries = {
            p.number: s for p, s in zip(plan.outlines, plan.known, strict=False) if p.digest == s.digest
        }
        if read or alone:
            summaries = {}

        async def read_one(place: Outline, *, always: bool) -> None:
            load = partial(chapters.load, episode=episode, place=place, alone=alone)
            chapter = await run(load) if place.whole is None else Chapter(0, place.whole)
            if not chapter.posts:
                raise MovedError
            work = partial(read or self.builder.read, episode, chapter, plan.rules, always=always)
            if self._inline and self.builder.is_quick(chapter):
                reading = await asyncio.sleep(0, work())  # other tasks have their turn between these
            else:
                reading = await asyncio.to_thread(work)
            readings[place.number] = reading
            summaries[place.number] = reading.summary.model_copy(
                update={"digest": "" if read else place.digest}
            )

        for place in plan.outlines:
            if place.number not in summaries:
                await read_one(place, always=False)
        if episode.opened or any(summary.findings for summary in summaries.values()):
            for place in plan.outlines:
                if summaries[place.number].findings is None or not (
                    episode.opened or place.number in readings
                ):
                    await read_one(place, always=True)
        gone = range(len(plan.outlines), len(plan.known))
        replaced = None if len(readings) == len(plan.outlines) else {*readings, *gone}
        ordered = [summary for _, summary in sorted(summaries.items())]
        return Assessment(episode, plan.rules, plan.ruled_version, ordered, readings, replaced)

    async def assess_now(self, connection: AsyncConnection, incident_id: str) -> None:
        """Assess it in this transaction, for a waiting moderator. The caller holds the incident's row."""
        for plan in await self.plans(connection, [incident_id], owed=False):
            assessment = await self.read(lambda work: work(connection), plan)
            await self.save(connection, [assessment], corrected=True)

    async def is_news(self, connection: AsyncConnection, incident_id: str, version: int) -> bool:
        """Whether what has come since that version would by itself open an incident as grave in kind.

        A threat to a person always counts, though alone it might not have convinced the cascade.
        """
        new = await posts.new_in_evidence(connection, incident_id, version, CHAPTER_POSTS)
        if not new.posts or not (
            stored := await episodes.with_assessments(connection, [incident_id], owed=False)
        ):
            return False
        episode = stored[0][0]
        if new.reported or new.threatens or await watched(connection, episode.platform, new.attacked):
            return True
        if not any(post.flagged or post.distress for post in new.posts):
            return False
        earlier = await posts.by_id(
            connection, episode.platform, answered(new.posts) - {p.id for p in new.posts}
        )
        rules = await _rules(connection, episode, await self._communities.current(connection))
        reading = await asyncio.to_thread(self.builder.would_open, episode, new.posts, earlier, rules)
        found = reading.summary.findings
        return bool(found and (new.quiet or not is_quiet(found.kinds, found.reasons, found.severity)))


async def _rules(
    connection: AsyncConnection, episode: Episode, communities: Mapping[str, Community]
) -> Rules:
    community = communities.get(episode.platform, USUAL)
    if not episode.opened:
        return Rules(community)
    return Rules(community, await corrections.standing(connection, episode.id, episode.platform))
