"""The lists that moderators work from: the queue, appeals, flagged posts, a person and the figures."""

from collections import defaultdict
from typing import Annotated, get_args

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from dashboards.api import insight
from dashboards.api.appeals import AppealQuery, list_appeals
from dashboards.api.fields import QueueQuery
from dashboards.context import Reader, Transaction
from dashboards.pages.marking import marked
from dashboards.pages.rendering import render
from storage.accounts import platforms
from storage.alerts import subscriptions
from storage.metrics.activity import Figure
from storage.paging import Paging
from storage.review import actions, appeals, flagged, people, playbook, queue, search
from upstander.core.incident import SEVERITIES
from upstander.core.policy import Harm, Kind
from upstander.core.review import Status

router = APIRouter()


@router.get("/")
async def home_page(actor: Reader) -> Response:
    return RedirectResponse("/incidents?status=open", 303)


@router.get("/incidents")
async def queue_page(
    actor: Reader, tx: Transaction, request: Request, query: Annotated[QueueQuery, Query()]
) -> Response:
    matching = await queue.searched(tx, query)
    counts = await queue.tab_counts(tx, actor, query, matching)
    more = bool(matching) and counts.total() == queue.MOST_COUNTED
    counts[Status.OPEN] += counts["welfare"] + counts["quiet"] * bool(query.kind)
    if query.status == [Status.OPEN] and not query.asks_about_quiet:
        query = query.model_copy(update={"quiet": False})
    chosen = query.model_dump(include=set(queue.Filters.model_fields), exclude_defaults=True)
    return render(
        request,
        "queue",
        filters=query,
        chosen={
            name: str(value).lower() if isinstance(value, bool) else value for name, value in chosen.items()
        },
        page=await queue.listing(tx, actor, query, query, matching),
        counts=counts,
        more=more,
        appeals=await appeals.count_for(tx, actor),
        failing=await subscriptions.failing(tx, actor),
        kinds=list(Kind),
        platforms=await platforms.known(tx, actor),
        marked=marked,
        sought=search.terms(query.q or ""),
    )


@router.get("/appeals")
async def appeals_page(
    actor: Reader, tx: Transaction, request: Request, query: Annotated[AppealQuery, Query()]
) -> Response:
    page = await list_appeals(actor, tx, query)
    return render(request, "appeals", heard=query.heard, page=page, playbook=await playbook.read(tx))


@router.get("/flagged-posts")
async def flagged_page(
    actor: Reader, tx: Transaction, request: Request, query: Annotated[flagged.Filters, Query()]
) -> Response:
    return render(
        request,
        "flagged",
        filters=query,
        page=await flagged.listing(tx, actor, query),
        platforms=await platforms.known(tx, actor),
        harms=list(Harm),
        marked=marked,
        sought=search.terms(query.q or ""),
    )


@router.get("/people")
async def person_page(
    actor: Reader, tx: Transaction, request: Request, query: Annotated[insight.PartsQuery, Query()]
) -> Response:
    profile = await insight.read_person(actor, tx, query.platform, query.author_id)
    paging = query if query.basis else Paging(limit=20)
    pages = {
        basis: await people.page_of_parts(tx, query.platform, query.author_id, basis, paging)
        for basis in get_args(people.Basis)
        if query.basis in (None, basis)
    }
    taken = await actions.of_person(tx, query.platform, query.author_id)
    return render(
        request, "person", profile=profile, pages=pages, actions=taken, playbook=await playbook.read(tx)
    )


@router.get("/overview")
async def overview_page(actor: Reader, tx: Transaction, request: Request, days: insight.Days = 7) -> Response:
    return render(request, "overview", days=days, figures=await insight.read_overview(actor, tx, days))


@router.get("/activity")
async def activity_page(
    actor: Reader, tx: Transaction, request: Request, period: Annotated[insight.Period, Query()]
) -> Response:
    report = await insight.read_activity(actor, tx, period)
    grouped: dict[str, dict[str, list[Figure]]] = defaultdict(lambda: defaultdict(list))
    for figure in report.figures:
        grouped[figure.platform][figure.measure].append(figure)
    for measures in grouped.values():
        if opened := measures.get("incidents"):
            opened.sort(key=lambda figure: SEVERITIES.index(figure.name), reverse=True)
    return render(request, "activity", report=report, grouped=grouped, playbook=await playbook.read(tx))
