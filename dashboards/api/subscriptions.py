"""Subscriptions to alerts, and their deliveries."""

import uuid
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from dashboards.api.fields import Body, Platforms, Remark
from dashboards.context import Admin, Reader, ServicesDep, Transaction
from storage.accounts import audit
from storage.accounts.accounts import Name
from storage.alerts import deliveries, subscriptions
from storage.paging import Page, Paging, Serial
from streams.delivery import chat, webhook
from streams.delivery.worker import DeliveryWorker
from upstander.core.errors import NotFoundError
from upstander.core.incident import SEVERITIES, Alert, AlertType, Severity, alert_schema

router = APIRouter(tags=["Alerts"])
# An update only adds to the roles, so it is for those who ask.
USUAL_TYPES: list[AlertType] = [
    "incident.opened",
    "incident.escalated",
    "incident.decided",
    "incident.undone",
    "incident.reopened",
    "incident.merged",
    "appeal.decided",
]
Types = Annotated[list[AlertType], Field(min_length=1, max_length=20)]
Severities = Annotated[list[Severity], Field(min_length=1, max_length=20)]


class NewSubscription(Body):
    name: Name
    url: Annotated[
        Remark, Field(max_length=2000, description="A webhook's https address, or an Apprise one.")
    ]
    types: Types = USUAL_TYPES
    severities: Severities = Field(list(SEVERITIES))
    platforms: Platforms = Field([])
    include_text: bool = False
    paused: bool = False


class SubscriptionChange(Body):
    name: Name | None = None
    types: Types | None = None
    severities: Severities | None = None
    platforms: Platforms | None = None
    include_text: bool | None = None
    paused: bool | None = None


class CreatedSubscription(BaseModel):
    id: int
    secret: str | None = Field(description="Verifies a webhook's signature. It is shown only now.")


class Rotation(Body):
    hours: int = Field(24, ge=0, le=720, description="For how long the previous secret signs too.")


class Replay(Body):
    delivery_id: Serial | None = Field(None, description="Null for all that have not arrived.")


class Replayed(BaseModel):
    deliveries: int


@router.get("/alert.schema.json")
async def describe_alerts(actor: Reader) -> dict[str, Any]:
    return alert_schema()


@router.get("/subscriptions")
async def list_subscriptions(actor: Admin, tx: Transaction) -> list[subscriptions.Subscription]:
    return await subscriptions.everything(tx)


@router.post("/subscriptions", status_code=201)
async def subscribe(
    actor: Admin, tx: Transaction, services: ServicesDep, body: NewSubscription
) -> CreatedSubscription:
    secret = None
    if body.url.partition("://")[0].lower() in webhook.SCHEMES:
        webhook.check(body.url, services.settings.allowed_networks)
        secret = webhook.new_secret()
    else:
        chat.check(body.url)
    created = await subscriptions.create(tx, actor, secret=secret, **dict(body))
    return CreatedSubscription(id=created.id, secret=secret)


@router.patch("/subscriptions/{subscription_id}", status_code=204)
async def change_subscription(
    actor: Admin, tx: Transaction, subscription_id: Serial, body: SubscriptionChange
) -> None:
    await subscriptions.change(tx, actor, subscription_id, **body.model_dump(exclude_none=True))


@router.delete("/subscriptions/{subscription_id}", status_code=204)
async def unsubscribe(actor: Admin, tx: Transaction, subscription_id: Serial) -> None:
    await subscriptions.remove(tx, actor, subscription_id)


@router.post("/subscriptions/{subscription_id}/secret")
async def rotate_secret(
    actor: Admin, tx: Transaction, subscription_id: Serial, body: Rotation
) -> CreatedSubscription:
    """Give a webhook a new secret. For a time each alert has both signatures, so none is refused."""
    secret = webhook.new_secret()
    await subscriptions.rotate(tx, actor, subscription_id, secret, timedelta(hours=body.hours))
    return CreatedSubscription(id=subscription_id, secret=secret)


@router.get("/subscriptions/{subscription_id}/deliveries")
async def list_deliveries(
    actor: Admin, tx: Transaction, subscription_id: Serial, paging: Annotated[Paging, Query()]
) -> Page[deliveries.Delivery]:
    """Newest first."""
    await subscriptions.read(tx, subscription_id)
    return await deliveries.log(tx, subscription_id, paging)


@router.post("/subscriptions/{subscription_id}/replay")
async def replay(actor: Admin, tx: Transaction, subscription_id: Serial, body: Replay) -> Replayed:
    """Send again, with the same event ids."""
    await subscriptions.read(tx, subscription_id)
    count = await deliveries.replay(tx, subscription_id, body.delivery_id)
    if body.delivery_id is not None and not count:
        raise NotFoundError("There is no such delivery.")
    await audit.record(tx, actor, "subscription.replayed", id=subscription_id, deliveries=count)
    return Replayed(deliveries=count)


@router.post("/subscriptions/{subscription_id}/test")
async def send_test(actor: Admin, services: ServicesDep, subscription_id: Serial) -> deliveries.Outcome:
    """Send an alert of the type `subscription.test` now, and say how it went."""
    async with services.database.transaction() as tx:
        subscription = await subscriptions.read(tx, subscription_id)
    alert = Alert(
        event_id=f"test:{uuid.uuid4()}",
        type="subscription.test",
        incident_id="",
        revision=0,
        timestamp=datetime.now(UTC),
    )
    outcome = await DeliveryWorker(services.database, services.settings).send(subscription, alert)
    async with services.database.transaction() as tx:
        await deliveries.record_test(tx, subscription_id, alert, outcome)
    return outcome
