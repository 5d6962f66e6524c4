"""What becomes of an incident when its episode is merged into another."""

from collections.abc import Collection

from sqlalchemy import delete, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.alerts import announcements
from storage.pipeline import episodes as stored_episodes
from storage.pipeline import outbox
from storage.review.decisions import move
from storage.review.leases import FREE, Locked
from storage.tables import corrections, decisions, episodes, evidence, incidents, participants, passages
from upstander.core.episode import Episode
from upstander.core.review import Status

_CONTENTS = (participants, evidence, passages)
# Alerts are numbered and summed up for each id, so the kept id starts its own.
_NOT_HANDED_OVER = {
    *("id", "revision", "priority", "alert_revision", "updates", "update_due"),
    *("announced", "announced_severity", "announced_reasons", "announced_at"),
}


async def keep_visible(connection: AsyncConnection, changed: Collection[Episode]) -> None:
    """Retire at once any incident just merged into a candidate, or neither would be in the queue."""
    opened = {episode.id for episode in changed if episode.opened}
    for episode in changed:
        if episode.opened and episode.merged_into and episode.merged_into not in opened:
            await retire(connection, await stored_episodes.lock_assessment(connection, episode.id))


async def retire(connection: AsyncConnection, merged: Locked) -> None:
    """Close a merged episode's incident. If the kept episode is only a candidate, it takes that over."""
    if merged.severity is None or merged.status == Status.MERGED:
        return
    kept_id = merged.id
    while later := await connection.scalar(select(episodes.c.merged_into).where(episodes.c.id == kept_id)):
        kept_id = later
    if (kept := await stored_episodes.lock_assessment(connection, kept_id)).severity is None:
        await _hand_over(connection, merged, kept_id)
    elif merged.status == Status.ESCALATED and kept.status != Status.ESCALATED:
        await move(connection, kept, Status.ESCALATED)
        await announcements.announce(connection, kept_id, "incident.escalated")
    for table in _CONTENTS:
        await connection.execute(delete(table).where(table.c.incident_id == merged.id))
    await connection.execute(
        update(incidents)
        .where(incidents.c.id == merged.id)
        .values(status=Status.MERGED, growth=0, update_due=None, **FREE)
    )
    await announcements.announce(connection, merged.id, "incident.merged")


async def _hand_over(connection: AsyncConnection, merged: Locked, kept_id: str) -> None:
    """The status, the wait, the holder and the decisions all carry on under the kept id."""
    values = {name: value for name, value in merged._asdict().items() if name not in _NOT_HANDED_OVER}
    # Overtakes any assessment begun before the merge, and leaves one owed.
    revision = select(episodes.c.revision - 1).where(episodes.c.id == kept_id).scalar_subquery()
    await connection.execute(
        update(incidents).where(incidents.c.id == kept_id).values(values | {"revision": revision})
    )
    for table in (*_CONTENTS, decisions, corrections):
        await connection.execute(
            update(table).where(table.c.incident_id == merged.id).values(incident_id=kept_id)
        )
    await announcements.announce_change(connection, kept_id, wanted=False)
    await outbox.request_roles(connection, [kept_id])
