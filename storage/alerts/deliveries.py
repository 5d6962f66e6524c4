"""Each alert's way to each subscription: queued with its cause, retried, and logged."""

import random
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema
from sqlalchemy import ColumnElement, any_, bindparam, exists, func, insert, literal, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.database import among
from storage.paging import Page, Paging, fetch_page
from storage.pipeline.outbox import ALERTS
from storage.review.actions import IN_FORCE, UPHELD
from storage.review.incidents import kept_id, merged_ids
from storage.tables import actions, decisions, deliveries, outbox, posts, subscriptions
from upstander.core.incident import Alert, Severity

State = Literal["pending", "delivered", "failed"]
PATIENCE = timedelta(days=3)
RETRY_SECONDS = (5, 15, 60, 300, 900, 1800, 3600, 2 * 3600, 4 * 3600, 8 * 3600)
SENDING_TIME = timedelta(seconds=60)  # after this, another worker may take up a delivery that was begun
_LOGGED_ATTEMPTS = 50
_PENDING = deliveries.c.state == literal("pending", literal_execute=True)


class Outcome(BaseModel):
    delivered: bool
    result: str  # never the receiver's own words, which could be anything
    retry_after: SkipJsonSchema[float] = Field(0, exclude=True)  # seconds


class Attempt(Outcome):
    at: datetime


class Delivery(BaseModel):
    id: int
    event_id: str
    type: str
    incident_id: str
    state: State
    created_at: datetime
    due_at: datetime
    attempts: list[Attempt]


@dataclass(frozen=True)
class PendingDelivery:
    id: int
    alert: Alert


_SENT = {
    name: bindparam(f"the_{name}", type_=deliveries.c[name].type)
    for name in ("incident_id", "event_id", "type", "value")
}
_TO_KAFKA = insert(outbox).values(
    channel=ALERTS, key=_SENT["incident_id"], value=_SENT["value"], caused_at=bindparam("cause")
)
_SUBSCRIBED = (
    select(subscriptions.c.id, *_SENT.values())
    .where(
        _SENT["type"] == any_(subscriptions.c.types),
        bindparam("severity") == any_(subscriptions.c.severities),
    )
    .where(
        (func.cardinality(subscriptions.c.platforms) == 0)
        | (bindparam("platform") == any_(subscriptions.c.platforms))
    )
    # Locked, so that one which is being deleted is passed over instead of failing the transaction.
    .with_for_update(read=True, key_share=True)
)
_FAN_OUT = insert(deliveries).from_select(["subscription_id", *_SENT], _SUBSCRIBED).add_cte(_TO_KAFKA.cte())


async def fan_out(
    connection: AsyncConnection, alert: Alert, platform: str, severity: Severity, caused_at: datetime | None
) -> None:
    """Queue an alert for Kafka, and for each subscription that wants it."""
    values = {f"the_{name}": value for name, value in _values(alert).items()}
    await connection.execute(
        _FAN_OUT, values | {"platform": platform, "severity": severity, "cause": caused_at}
    )


async def waiting_subscriptions(connection: AsyncConnection) -> list[int]:
    due = exists().where(
        deliveries.c.subscription_id == subscriptions.c.id, _PENDING, deliveries.c.due_at <= func.now()
    )
    resting = func.coalesce(subscriptions.c.resting_until > func.now(), False)
    return list(
        await connection.scalars(select(subscriptions.c.id).where(~subscriptions.c.paused, ~resting, due))
    )


async def take(connection: AsyncConnection, subscription_id: int) -> PendingDelivery | None:
    """The next that is due. An incident's alerts go in order, since an undo must follow its decision."""
    earlier = deliveries.alias()
    behind = exists().where(
        earlier.c.incident_id == deliveries.c.incident_id,
        earlier.c.subscription_id == subscription_id,
        earlier.c.id < deliveries.c.id,
        earlier.c.state == "pending",
    )
    first = (
        select(deliveries.c.id)
        .where(
            deliveries.c.subscription_id == subscription_id,
            _PENDING,
            deliveries.c.due_at <= func.now(),
            ~behind,
        )
        .order_by(deliveries.c.due_at)
        .limit(1)
        .with_for_update(skip_locked=True)
    )
    if (delivery_id := await connection.scalar(first)) is None:
        return None
    begun = update(deliveries).where(deliveries.c.id == delivery_id).values(due_at=func.now() + SENDING_TIME)
    value = (await connection.execute(begun.returning(deliveries.c.value))).scalar_one()
    alert = Alert.model_validate_json(value)
    return PendingDelivery(delivery_id, await _still_true(connection, subscription_id, delivery_id, alert))


async def _still_true(
    connection: AsyncConnection, subscription_id: int, delivery_id: int, alert: Alert
) -> Alert:
    """An alert that a later one has overtaken leaves out the actions that have since gone the other way."""
    if not ((decision := alert.decision) and (decision.actions or decision.reversed)):
        return alert
    overtaken = exists().where(
        deliveries.c.incident_id.in_(merged_ids(await kept_id(connection, alert.incident_id))),
        deliveries.c.subscription_id == subscription_id,
        deliveries.c.id > delivery_id,
        func.jsonb_array_length(deliveries.c.attempts) > 0,
    )
    if not await connection.scalar(select(overtaken)):
        return alert
    listed = among(actions.c.id, [action.id for action in (*decision.actions, *decision.reversed)])
    standing = set(
        await connection.scalars(select(actions.c.id).join(decisions).where(listed, IN_FORCE, ~UPHELD))
    )
    undoes = alert.type == "incident.undone"
    lists = {
        "actions": [action for action in decision.actions if (action.id in standing) != undoes],
        "reversed": [action for action in decision.reversed if (action.id in standing) == undoes],
    }
    return alert.model_copy(update={"decision": decision.model_copy(update=lists)})


async def texts(connection: AsyncConnection, alert: Alert) -> dict[str, str]:
    """Read at each attempt and never queued, so that what has been erased or has expired is not sent."""
    if alert.incident is None:
        return {}
    ids = [post.id for post in alert.incident.posts]
    rows = await connection.execute(
        select(posts.c.id, posts.c.text).where(
            posts.c.platform == alert.incident.platform, among(posts.c.id, ids)
        )
    )
    return {row.id: row.text for row in rows}


async def record(connection: AsyncConnection, delivery_id: int, outcome: Outcome) -> None:
    this = deliveries.c.id == delivery_id
    result = await connection.execute(
        select(deliveries, func.now().label("now")).where(this).with_for_update()
    )
    if (row := result.first()) is None:
        return
    attempt = Attempt(at=row.now, **dict(outcome)).model_dump(mode="json")
    values: dict[str, object] = {"attempts": [*row.attempts, attempt][-_LOGGED_ATTEMPTS:]}
    if outcome.delivered:
        values["state"] = "delivered"
    elif row.state == "pending":
        since = row.failing_since or row.now
        wait = RETRY_SECONDS[min(row.failures, len(RETRY_SECONDS) - 1)] * random.uniform(0.9, 1.1)
        if asked := min(outcome.retry_after, RETRY_SECONDS[-1]):  # which holds for its other alerts too
            rest = update(subscriptions).values(resting_until=row.now + timedelta(seconds=asked))
            await connection.execute(rest.where(subscriptions.c.id == row.subscription_id))
        values |= {
            "state": "failed" if row.now - since >= PATIENCE else "pending",
            "failures": row.failures + 1,
            "failing_since": since,
            "due_at": row.now + timedelta(seconds=max(wait, asked)),
        }
    await connection.execute(update(deliveries).where(this).values(values))


async def record_test(
    connection: AsyncConnection, subscription_id: int, alert: Alert, outcome: Outcome
) -> None:
    """A test is tried once."""
    logged = insert(deliveries).values(subscription_id=subscription_id, state="failed", **_values(alert))
    await record(
        connection, (await connection.execute(logged.returning(deliveries.c.id))).scalar_one(), outcome
    )


async def replay(connection: AsyncConnection, subscription_id: int, delivery_id: int | None) -> int:
    """Send one again, or with no id all that have not arrived, starting now. Returns how many."""
    chosen: ColumnElement[bool] = (
        deliveries.c.state != "delivered" if delivery_id is None else deliveries.c.id == delivery_id
    )
    await connection.execute(
        update(subscriptions).where(subscriptions.c.id == subscription_id).values(resting_until=None)
    )
    result = await connection.execute(
        update(deliveries)
        .where(deliveries.c.subscription_id == subscription_id, chosen)
        .values(state="pending", due_at=func.now(), failures=0, failing_since=None)
    )
    return result.rowcount


async def log(connection: AsyncConnection, subscription_id: int, paging: Paging) -> Page[Delivery]:
    query = select(*(deliveries.c[name] for name in Delivery.model_fields)).where(
        deliveries.c.subscription_id == subscription_id
    )
    return await fetch_page(connection, query, [deliveries.c.id], paging, Delivery, descending=True)


def _values(alert: Alert) -> dict[str, str | bytes]:
    return {
        "incident_id": alert.incident_id,
        "event_id": alert.event_id,
        "type": alert.type,
        "value": alert.encoded(),
    }
