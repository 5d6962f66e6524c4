"""The pages on which an admin sets a team's policy."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from dashboards.api import policy
from dashboards.context import Admin, ServicesDep, Transaction
from dashboards.language import translations
from dashboards.pages.rendering import render
from storage.accounts import platforms
from storage.learning import adapters, shadow
from storage.paging import Paging
from storage.review import playbook
from upstander.core.policy import QUIET_KINDS, Harm, Kind
from upstander.core.post import Id
from upstander.core.trial_wording import describe_trial

router = APIRouter(prefix="/policy")


@router.get("")
async def community_page(
    actor: Admin, tx: Transaction, request: Request, services: ServicesDep, platform: Id | None = None
) -> Response:
    known = await platforms.known(tx, actor)
    view = await policy.read_community(actor, tx, platform or next(iter(known), "default"))
    usual = [kind for kind in Kind if services.settings.quiet_alerts or kind not in QUIET_KINDS]
    alerting = usual if view.settings.alerting_kinds is None else view.settings.alerting_kinds
    return render(
        request,
        "community",
        view=view,
        platforms=known,
        kinds=list(Kind),
        alerting=alerting,
        harms=list(Harm),
    )


@router.get("/actions")
async def playbook_page(actor: Admin, tx: Transaction, request: Request) -> Response:
    return render(request, "playbook", playbook=await playbook.read(tx), harms=list(Harm))


@router.get("/watchlist")
async def watchlist_page(
    actor: Admin, tx: Transaction, request: Request, paging: Annotated[Paging, Query()]
) -> Response:
    page = await policy.list_watchlist(actor, tx, paging)
    return render(request, "watchlist", page=page, platforms=await platforms.known(tx, actor))


@router.get("/models")
async def models_page(actor: Admin, tx: Transaction, request: Request) -> Response:
    runs = await adapters.everything(tx)
    shadows = {
        run.id: await shadow.comparison(tx, run.id) for run in runs if run.state == adapters.State.SHADOW
    }
    described = partial(describe_trial, _=translations(actor.account.language).gettext)
    return render(request, "models", runs=runs, shadows=shadows, describe_trial=described)
