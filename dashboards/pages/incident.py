"""The pages of one incident."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import Field

from dashboards.api import incidents
from dashboards.context import Reader, ServicesDep, Transaction
from dashboards.language import translate
from dashboards.links import link
from dashboards.pages import diagram
from dashboards.pages.marking import marked
from dashboards.pages.rendering import render
from dashboards.suggestions import suggest
from storage.paging import Paging
from storage.review import decisions, history, playbook, queue, search, threads, unread
from storage.review.incidents import former_ids
from upstander.core.access import Scope
from upstander.core.incident import person
from upstander.core.post import Id

router = APIRouter(prefix="/incidents/{incident_id}")
_LISTED_IN_A_ROLE = 8


class View(threads.PostQuery):
    q: str = Field("", max_length=200)  # the search that led here


@router.get("")
async def incident_page(
    actor: Reader,
    tx: Transaction,
    request: Request,
    services: ServicesDep,
    incident_id: Id,
    query: Annotated[View, Query()],
) -> Response:
    incident = await incidents.read_incident(actor, tx, incident_id)
    if incident.merged_into:
        return RedirectResponse(f"/incidents/{incident.merged_into}", 303)
    refused = await unread.since(tx, actor, incident_id)
    asked = min((version for version in (query.since, refused) if version is not None), default=None)
    known = [version for version in (asked, incident.decided_version) if version is not None]
    since = max(known, default=incident.version)  # later posts are marked as new
    start = query.start if incident.size > query.limit else None  # a short one is shown whole
    listed = query.model_copy(update={"since": known[0] if known else since, "start": start})
    page = await threads.page_of_posts(tx, incident_id, listed)
    new, concerning = await threads.count_new(tx, incident_id, since) if since < incident.version else (0, 0)
    in_view = sum(post.of_concern and post.version > since for post in page.items)
    end_of_new = query.only == "new" and query.cursor and not (page.next_cursor or query.author_id)
    shown = {post.id: post for post in page.items}
    narrowed = query.only or query.flagged or query.author_id or query.cursor
    earlier = {post.parent_id for post in page.items if post.parent_id} - shown.keys()
    leading = await threads.leading(tx, incident_id, _LISTED_IN_A_ROLE)
    authors = {person(post.author_id, post.id) for post in page.items}
    named = [
        *(name for link in incident.links for name in (link.author_id, link.aimed_at)),
        *(post.aimed_at for post in page.items),
        *(event.author_id for event in incident.history),
        *(action.author_id for action in incident.actions),
    ]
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
        former_ids=await former_ids(tx, incident_id),
        query=query,
        page=page,
        since=since,
        new=new,
        concerning=concerning,
        # A decision covers new abuse only once the page has shown it.
        read_version=incident.version if in_view == concerning or end_of_new else since,
        # On a phone the posts are below the picture, so a link to some of them must scroll there.
        landing=query.start or (next(iter(shown), None) if narrowed else None),
        partway=bool(start or query.cursor),
        here=partial(link, request.url.path, since=since),
        parents=shown | {post.id: post for post in await threads.posts_by_id(tx, incident_id, earlier)},
        leading=leading,
        members=members,
        author=lambda post: members[person(post.author_id, post.id)],
        picture=diagram.lay_out(
            incident.links,
            list(members.values()),
            incident.roles,
            names,
            outside_victim=incident.outside_victim,
        ),
        sizes=diagram,
        decision=history.latest_decision(incident.history, incident_id),
        undoable=await decisions.undoable(tx, incident_id) if incident.history else set(),
        offers=await suggest(tx, incident) if Scope.REVIEW in actor.scopes else None,
        playbook=await playbook.read(tx) if incident.actions else None,
        marked=marked,
        sought=search.terms(query.q),
        lease=services.lease.total_seconds(),
    )


@router.get("/participants")
async def participants_page(
    actor: Reader, tx: Transaction, request: Request, incident_id: Id, paging: Annotated[Paging, Query()]
) -> Response:
    incident = await queue.summary(tx, actor, incident_id)
    return render(
        request,
        "participants",
        incident=incident,
        page=await threads.page_of_members(tx, incident_id, paging),
    )
