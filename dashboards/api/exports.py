"""Files to take away. Each is read from one snapshot, and audited before its first byte."""

from collections.abc import AsyncIterator, Callable
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from pydantic_core import to_json
from sqlalchemy.ext.asyncio import AsyncConnection

from dashboards import spreadsheet
from dashboards.api import insight
from dashboards.context import Exporter, Services, ServicesDep
from storage.accounts import audit
from storage.database import connect_once
from storage.metrics.activity import Figure
from storage.paging import Paging
from storage.review import actions, corrections, history, incidents, queue, search, threads
from upstander.core.access import Actor
from upstander.core.incident import Role

router = APIRouter(prefix="/exports", tags=["Exports"], default_response_class=StreamingResponse)
Chosen = Annotated[queue.Filters, Query()]
_FIELDS = (
    "id",
    "platform",
    "status",
    "severity",
    "reasons",
    "languages",
    "opened_at",
    "first_attack",
    "last_attack",
    "size",
    "attacks",
    "attackers",
    "threads",
)
# After the first release's columns, for programs that read those by position.
_FOUND = ("kinds", "harms", "outside_victim", "explanation")
_MARKS = ("at_risk", "provoked", "unclear")
_ROLES = [role for role in Role if role != Role.BYSTANDER]


@router.get("/incidents.csv", responses={200: {"content": {"text/csv": {}}}})
async def export_csv(actor: Exporter, services: ServicesDep, filters: Chosen) -> StreamingResponse:
    """A row for each incident, without posts."""

    async def write(tx: AsyncConnection) -> AsyncIterator[str]:
        titles = [
            *_FIELDS,
            "thread_ids",
            *(f"{role}_ids" for role in _ROLES),
            "decided_by",
            "decided_at",
            "reason",
            *_FOUND,
            *(f"{mark}_ids" for mark in _MARKS),
        ]
        yield spreadsheet.BYTE_ORDER_MARK + spreadsheet.line(titles)
        async for summary in _chosen(tx, actor, filters):
            incident = await incidents.read(tx, summary.id, with_posts=False)
            made = history.standing_decision(await history.events(tx, summary.id), summary.id)
            fields = summary.model_dump(mode="json")
            yield spreadsheet.line(
                [
                    *(fields[name] for name in _FIELDS),
                    incident.thread_ids,
                    *([p.author_id for p in incident.participants if p.role == role] for role in _ROLES),
                    *(
                        (made.account, made.model_dump(mode="json")["at"], made.reason)
                        if made
                        else [None] * 3
                    ),
                    *(fields[name] for name in _FOUND),
                    *([p.author_id for p in incident.participants if getattr(p, mark)] for mark in _MARKS),
                ]
            )

    return await _download(services, actor, "incidents.csv", "text/csv", write, filters)


@router.get("/incidents.json", responses={200: {"content": {"application/json": {}}}})
async def export_json(actor: Exporter, services: ServicesDep, filters: Chosen) -> StreamingResponse:
    """An array of whole incidents: participants, history, and posts with their text."""

    async def write(tx: AsyncConnection) -> AsyncIterator[str]:
        separator = ""
        yield "["
        async for summary in _chosen(tx, actor, filters):
            incident = await incidents.read(tx, summary.id, with_posts=False)
            whole = dict(summary) | dict(incident)
            whole |= {
                "history": await history.events(tx, summary.id),
                "actions": await actions.of_incident(tx, summary.id, limit=None),
                "posts": await threads.all_posts(tx, summary.id),
            }
            yield f"{separator}\n{to_json(whole).decode()}"
            separator = ","
        yield "\n]\n"

    return await _download(services, actor, "incidents.json", "application/json", write, filters)


@router.get("/corrections.jsonl", responses={200: {"content": {"application/jsonl": {}}}})
async def export_corrections(actor: Exporter, services: ServicesDep) -> StreamingResponse:
    """The posts whose flags, or whose authors' roles, moderators have corrected."""

    async def write(tx: AsyncConnection) -> AsyncIterator[str]:
        async for row in corrections.training_rows(tx, actor):
            yield to_json(row).decode() + "\n"

    return await _download(services, actor, "corrections.jsonl", "application/jsonl", write, queue.Filters())


@router.get("/activity.csv", responses={200: {"content": {"text/csv": {}}}})
async def export_activity(
    actor: Exporter, services: ServicesDep, period: Annotated[insight.Period, Query()]
) -> StreamingResponse:
    """A row for each figure of `/v1/activity`."""
    async with services.database.transaction(snapshot=True) as snapshot:
        report = await insight.read_activity(actor, snapshot, period)

    async def write(tx: AsyncConnection) -> AsyncIterator[str]:
        yield spreadsheet.BYTE_ORDER_MARK + spreadsheet.line(["since", "until", *Figure.model_fields])
        for figure in report.figures:
            yield spreadsheet.line([report.since, report.until, *figure.model_dump().values()])

    return await _download(
        services,
        actor,
        "activity.csv",
        "text/csv",
        write,
        queue.Filters(since=report.since, until=report.until),
    )


async def _chosen(tx: AsyncConnection, actor: Actor, filters: queue.Filters) -> AsyncIterator[queue.Summary]:
    paging = Paging(limit=500)
    while True:
        page = await queue.listing(tx, actor, filters, paging)
        for summary in page.items:
            yield summary
        if page.next_cursor is None:
            return
        paging.cursor = page.next_cursor


async def _download(
    services: Services,
    actor: Actor,
    name: str,
    media_type: str,
    write: Callable[[AsyncConnection], AsyncIterator[str]],
    filters: queue.Filters,
) -> StreamingResponse:
    search.terms(filters.q or "")  # a refusal must come before the download begins
    used = filters.model_dump(mode="json", exclude_defaults=True)
    used |= dict.fromkeys(used.keys() & {"q", "participant"}, "(not recorded)")
    async with services.database.transaction() as tx:
        await audit.record(tx, actor, "export", file=name, filters=used)

    async def stream() -> AsyncIterator[str]:
        # A connection of its own, so that slow downloads cannot use up the console's.
        async with connect_once(services.settings.database_address(), snapshot=True) as tx:
            async for piece in write(tx):
                yield piece

    return StreamingResponse(
        stream(), media_type=media_type, headers={"Content-Disposition": f'attachment; filename="{name}"'}
    )
