"""Storing what the cascade makes of each episode."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import Text, bindparam, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.alerts import announcements
from storage.database import among
from storage.pipeline import episodes, merges, outbox, user_reports
from storage.pipeline.contents import Contents
from storage.review import decisions, search
from storage.review.corrections import grave_since
from storage.review.incidents import IS_ATTACK, ROLE
from storage.review.leases import Locked
from storage.tables import evidence, incidents, participants
from upstander.core.assessment import ChapterSummary, Reading, Rules, overall
from upstander.core.episode import Episode, Reason
from upstander.core.incident import ATTACKERS, SEVERITIES, count_attackers, is_quiet
from upstander.core.review import CLOSED

GROWTH_WINDOW = timedelta(hours=1)
IsNews = Callable[[AsyncConnection, str, int], Awaitable[bool]]  # would the posts since a version open it?
_ID = bindparam("this", type_=Text)
_MINE = evidence.c.incident_id == incidents.c.id
_RECENT = func.coalesce(evidence.c.arrived_at, evidence.c.created_at) > func.now() - GROWTH_WINDOW
_GROWTH = select(func.count()).where(_MINE, _RECENT, IS_ATTACK).scalar_subquery()
_ATTACKERS = select(participants.c.author_id).where(participants.c.incident_id == _ID, among(ROLE, ATTACKERS))
_SET = update(incidents).where(incidents.c.id == _ID).values(assessed_at=func.now())
_SET_AND_COUNT = _SET.values(
    languages=func.array(select(evidence.c.language).where(_MINE).distinct().scalar_subquery()),
    attacks=select(func.count()).where(_MINE, IS_ATTACK).scalar_subquery(),
    growth=_GROWTH,
)
_OPEN = _SET_AND_COUNT.values(opened_at=func.now(), waiting_since=func.now())


@dataclass(frozen=True)
class Assessment:
    """A merged episode's has no chapters, and nor has one whose posts are gone."""

    episode: Episode
    rules: Rules
    ruled_version: int  # the incident's, when the rules were read
    chapters: Sequence[ChapterSummary]
    readings: Mapping[int, Reading]  # of those chapters that were read again
    replaced: set[int] | None = None  # those, and any that are no more; None if no stored row is kept


async def save(
    connection: AsyncConnection,
    assessments: Sequence[Assessment],
    is_news: IsNews,
    *,
    quiet_alerts: bool,
    corrected: bool = False,
) -> None:
    """Store assessments, and queue the alerts that they call for.

    One that another worker has already stored, or overtaken, changes nothing.
    """
    locked = await episodes.lock_assessments(connection, (each.episode.id for each in assessments))
    written = {}
    for each in assessments:
        stored = locked[each.episode.id]
        if await _save_one(connection, stored, each, is_news, quiet_alerts=quiet_alerts, corrected=corrected):
            written[stored.id] = each.replaced
    await search.index(connection, [name for name, chapters in written.items() if chapters is None])
    for name, chapters in written.items():
        if chapters is not None:
            await search.index(connection, [name], chapters)


async def _save_one(
    connection: AsyncConnection,
    stored: Locked,
    assessment: Assessment,
    is_news: IsNews,
    *,
    quiet_alerts: bool,
    corrected: bool,
) -> bool:
    """Says whether it wrote the incident's contents."""
    episode, chapters = assessment.episode, assessment.chapters
    # A candidate opens only while it is owed a reading, so no post that arrives meanwhile goes unrequested.
    if not corrected and stored.revision >= (
        episode.revision if stored.severity else episode.notable_revision
    ):
        return False
    values: dict[str, Any] = {"this": episode.id, "revision": max(episode.revision, stored.revision)}
    if episode.merged_into or not chapters:
        await connection.execute(_SET, values)
        if episode.merged_into:
            await merges.retire(connection, stored)
        return False
    if stored.ruled_version != assessment.ruled_version or bool(stored.severity) != episode.opened:
        await outbox.request_roles(connection, [episode.id])  # it was corrected, or opened, while it was read
        return False
    values |= {
        "size": sum(chapter.size for chapter in chapters),
        "margin": max(chapter.margin for chapter in chapters),
        "chapters": [chapter.model_dump(mode="json") for chapter in chapters if len(chapters) > 1],
    }
    if not (found := [chapter.findings for chapter in chapters if chapter.findings]):
        await connection.execute(_SET, values)
        return False

    values |= overall(episode, found)
    at_risk, news = await _write(connection, stored, assessment, values)
    lapsed = bool(assessment.rules.corrections.severity and not corrected) and (
        SEVERITIES.index(values["severity"]) > SEVERITIES.index(stored.severity)
    )

    reopens = news and stored.status in CLOSED and stored.decided_version is not None
    reopens = reopens and await is_news(connection, episode.id, stored.decided_version)
    if reopens and not stored.announced_severity:  # first, so that its first alert says that it is open
        await decisions.reopen(connection, stored)
    wanted = assessment.rules.community.alerts(
        values["kinds"], quiet=values["quiet"], quiet_alerts=quiet_alerts
    )
    await announcements.announce_change(
        connection,
        episode.id,
        at_once=at_risk or corrected,
        escalates=lapsed,
        wanted=wanted,
        new=not stored.severity,
        caused_at=None if stored.severity else episode.sent_at,
    )
    if reopens and stored.announced_severity:
        await decisions.reopen(connection, stored)
    return True


async def _write(
    connection: AsyncConnection, stored: Locked, assessment: Assessment, values: dict[str, Any]
) -> tuple[bool, bool]:
    """Completes and stores `values`. Says whether somebody is newly at risk, and whether any post is new."""
    episode, first = assessment.episode, not stored.severity
    contents = Contents(
        connection,
        episode.id,
        episode.platform,
        stored.version + 1,
        assessment.readings,
        assessment.replaced,
        first,
    )
    at_risk = await contents.write_participants(assessment.rules.corrections)
    changed, news = await contents.write_evidence()
    if Reason.REPORTED in episode.reasons:
        news |= await contents.mark_reported()
        reports = select(func.count()).select_from(user_reports.on_incident(episode.id).subquery())
        values["reports"] = await connection.scalar(reports)
    values |= await _urgency(connection, assessment, values)
    values["attackers"] = count_attackers(await connection.scalars(_ATTACKERS, {"this": episode.id}))
    changed |= news or any(
        values[name] != getattr(stored, name) for name in ("severity", "kinds", "attackers")
    )
    await connection.execute(
        _OPEN if first else _SET_AND_COUNT, values | {"version": stored.version + changed}
    )
    return at_risk, news


async def _urgency(
    connection: AsyncConnection, assessment: Assessment, found: dict[str, Any]
) -> dict[str, Any]:
    """The severity that stands, and what follows from it. The evidence must have been written."""
    ruled, suggested = assessment.rules.corrections, found["severity"]
    grave = ruled.severity and await grave_since(
        connection, assessment.episode.id, ruled.severity.seen_version
    )
    severity = ruled.severity_for(suggested, grave_unseen=bool(grave))
    return {
        "severity": severity,
        "suggested_severity": None if severity == suggested else suggested,
        "quiet": is_quiet(found["kinds"], found["reasons"], severity),
    }


async def skip(connection: AsyncConnection, episode: Episode) -> None:
    """Leave an episode as it is until it changes again."""
    stored = await episodes.lock_assessment(connection, episode.id)
    await connection.execute(_SET, {"this": episode.id, "revision": max(episode.revision, stored.revision)})


async def decay_growth(connection: AsyncConnection) -> None:
    """Growth falls as time passes, with no new assessment to say so."""
    growing = select(incidents.c.id).where(incidents.c.growth > 0).with_for_update(skip_locked=True)
    await connection.execute(update(incidents).where(incidents.c.id.in_(growing)).values(growth=_GROWTH))
