"""The pages of subscriptions."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from dashboards.api.subscriptions import USUAL_TYPES
from dashboards.context import Admin, Transaction
from dashboards.pages.rendering import render
from storage.alerts import deliveries, subscriptions
from storage.paging import Paging, Serial

router = APIRouter()


@router.get("/subscriptions")
async def subscriptions_page(actor: Admin, tx: Transaction, request: Request) -> Response:
    return render(
        request,
        "subscriptions",
        subscriptions=await subscriptions.everything(tx),
        usual=USUAL_TYPES,
        subscription=None,
    )


@router.get("/subscriptions/{subscription_id}")
async def subscription_page(
    actor: Admin,
    tx: Transaction,
    request: Request,
    subscription_id: Serial,
    paging: Annotated[Paging, Query()],
) -> Response:
    subscription = await subscriptions.read(tx, subscription_id)
    return render(
        request,
        "subscription",
        subscription=subscription,
        page=await deliveries.log(tx, subscription_id, paging),
        usual=USUAL_TYPES,
    )
