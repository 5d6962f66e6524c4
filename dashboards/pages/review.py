"""The pages of review: the queue, an incident, a person and the overview."""

from typing import Annotated, get_args

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from dashboards.api import incidents, insight
from dashboards.api.fields import QueueQuery
from dashboards.context import Reader, ServicesDep, Transaction
from dashboards.language import translate
from dashboards.pages import diagram
from dashboards.pages.marking import marked
from dashboards.pages.rendering import render
from storage.paging import Paging
from storage.review import history, people, queue, threads
from storage.review.incidents import person
from upstander.core.policy import Kind
from upstander.core.post import Id
from upstander.core.review import Status

router = APIRouter()
_LISTED_IN_A_ROLE = 8


@router.get("/")
async def home_page(actor: Reader) -> Response:
    return RedirectResponse("/incidents?status=open", 303)


@router.get("/incidents")
async def queue_page(
    actor: Reader, tx: Transaction, request: Request, query: Annotated[QueueQuery, Query()]
) -> Response:
    if query.status == [Status.OPEN] and not query.asks_about_quiet:
        query = query.model_copy(update={"quiet": False})
    chosen = query.model_dump(include=set(queue.Filters.model_fields), exclude_defaults=True)
    return render(
        request,
        "queue",
        filters=query,
        chosen=chosen | ({"quiet": str(query.quiet).lower()} if "quiet" in chosen else {}),
        page=await queue.listing(tx, actor, query, query),
        counts=await queue.tab_counts(tx),
        kinds=list(Kind),
        platforms=await queue.platforms(tx),
    )


@router.get("/incidents/{incident_id}")
async def incident_page(
    actor: Reader,
    tx: Transaction,
    request: Request,
    services: ServicesDep,
    incident_id: Id,
    query: Annotated[threads.PostQuery, Query()],
) -> Response:
    incident = await incidents.read_incident(actor, tx, incident_id)
    if incident.merged_into:
        return RedirectResponse(f"/incidents/{incident.merged_into}", 303)
    page = await threads.page_of_posts(tx, incident_id, query)
    shown = {post.id: post for post in page.items}
    earlier = {post.parent_id for post in page.items if post.parent_id} - shown.keys()
    leading = await threads.leading(tx, incident_id, _LISTED_IN_A_ROLE)
    authors = {person(post.author_id, post.id) for post in page.items}
    named = [*(link.author_id for link in incident.links), *(post.aimed_at for post in page.items)]
    members = await threads.members(tx, incident_id, authors | {(name, None) for name in named})
    members = {(member.author_id, member.post_id): member for member in leading} | members
    names = {
        diagram.ANONYMOUS: translate(actor.account.language, "Anonymous"),
        diagram.UNCLEAR: translate(actor.account.language, "Others"),
        diagram.OUTSIDE: translate(actor.account.language, "Not in thread"),
    }
    return render(
        request,
        "incident",
        incident=incident,
        query=query,
        page=page,
        parents=shown | {post.id: post for post in await threads.posts_by_id(tx, incident_id, earlier)},
        leading=leading,
        author=lambda post: members[person(post.author_id, post.id)],
        target=lambda post: members.get((post.aimed_at, None)),
        picture=diagram.lay_out(
            incident.links,
            list(members.values()),
            incident.roles,
            names,
            outside_victim=incident.outside_victim,
        ),
        sizes=diagram,
        decision=history.standing_decision(incident.history, incident_id),
        marked=marked,
        lease=services.lease.total_seconds(),
    )


@router.get("/incidents/{incident_id}/participants")
async def participants_page(
    actor: Reader, tx: Transaction, request: Request, incident_id: Id, paging: Annotated[Paging, Query()]
) -> Response:
    incident = await queue.summary(tx, incident_id)
    return render(
        request,
        "participants",
        incident=incident,
        page=await threads.page_of_members(tx, incident_id, paging),
    )


@router.get("/people")
async def person_page(
    actor: Reader, tx: Transaction, request: Request, query: Annotated[insight.PartsQuery, Query()]
) -> Response:
    profile = await people.profile(tx, query.platform, query.author_id)
    paging = query if query.basis else Paging(limit=20)
    pages = {
        basis: await people.page_of_parts(tx, query.platform, query.author_id, basis, paging)
        for basis in get_args(people.Basis)
        if query.basis in (None, basis)
    }
    return render(request, "person", profile=profile, pages=pages)


@router.get("/overview")
async def overview_page(actor: Reader, tx: Transaction, request: Request, days: insight.Days = 7) -> Response:
    return render(request, "overview", days=days, figures=await insight.read_overview(actor, tx, days))
