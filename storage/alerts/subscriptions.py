"""Who hears of incidents, beyond the topic."""

from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, computed_field
from sqlalchemy import delete, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.accounts import audit
from storage.tables import deliveries, subscriptions
from upstander.core.access import Actor
from upstander.core.errors import InvalidError, NotFoundError
from upstander.core.incident import AlertType, Severity


class Subscription(BaseModel):
    id: int
    name: str
    url: str = Field(exclude=True, repr=False)  # it may hold a chat's token
    secret: str | None = Field(exclude=True, repr=False)
    old_secret: str | None = Field(exclude=True, repr=False)
    old_secret_until: datetime | None = Field(description="Until then, the previous secret signs too.")
    types: list[AlertType]
    severities: list[Severity]
    platforms: list[str]
    include_text: bool
    paused: bool
    pending: int = 0
    failed: int = 0

    def secrets(self) -> list[str]:
        """Those that sign a webhook now."""
        overlapping = self.old_secret_until is not None and datetime.now(UTC) < self.old_secret_until
        return list(filter(None, [self.secret, self.old_secret if overlapping else None]))

    @computed_field  # type: ignore[prop-decorator]
    @property
    def destination(self) -> str:
        """As much of the address as holds no secret."""
        scheme = self.url.partition(":")[0]
        return f"{scheme}://{urlsplit(self.url).hostname}" if self.secret else f"{scheme}://"


async def everything(connection: AsyncConnection) -> list[Subscription]:
    counts = [
        select(func.count())
        .where(deliveries.c.subscription_id == subscriptions.c.id, deliveries.c.state == state)
        .scalar_subquery()
        .label(state)
        for state in ("pending", "failed")
    ]
    rows = await connection.execute(select(subscriptions, *counts).order_by(subscriptions.c.id))
    return [Subscription(**row._asdict()) for row in rows]


async def failing(connection: AsyncConnection, actor: Actor) -> list[str]:
    """The names of those that are not paused, and whose latest alert to be tried did not arrive."""
    tried = (deliveries.c.failures > 0) | (deliveries.c.state == "delivered")
    latest = select(deliveries.c.state).where(deliveries.c.subscription_id == subscriptions.c.id, tried)
    state = latest.order_by(deliveries.c.id.desc()).limit(1).scalar_subquery()
    query = select(subscriptions.c.name).where(~subscriptions.c.paused, state != "delivered")
    if mine := actor.account.platforms:
        theirs = subscriptions.c.platforms
        query = query.where((func.cardinality(theirs) == 0) | theirs.overlap(mine))
    return list(await connection.scalars(query.order_by(subscriptions.c.id)))


async def read(connection: AsyncConnection, subscription_id: int) -> Subscription:
    result = await connection.execute(select(subscriptions).where(subscriptions.c.id == subscription_id))
    if (row := result.first()) is None:
        raise NotFoundError("There is no such subscription.")
    return Subscription(**row._asdict())


async def create(connection: AsyncConnection, actor: Actor | None, **values: Any) -> Subscription:
    result = await connection.execute(insert(subscriptions).values(values).returning(subscriptions))
    return await _audited(connection, actor, "created", Subscription(**result.one()._asdict()))


async def change(
    connection: AsyncConnection, actor: Actor | None, subscription_id: int, **values: Any
) -> Subscription:
    if values:
        await connection.execute(
            update(subscriptions).where(subscriptions.c.id == subscription_id).values(values)
        )
    return await _audited(connection, actor, "changed", await read(connection, subscription_id))


async def rotate(
    connection: AsyncConnection, actor: Actor, subscription_id: int, secret: str, overlap: timedelta
) -> None:
    if (subscription := await read(connection, subscription_id)).secret is None:
        raise InvalidError("Only a webhook has a secret.")
    await connection.execute(
        update(subscriptions)
        .where(subscriptions.c.id == subscription_id)
        .values(secret=secret, old_secret=subscriptions.c.secret, old_secret_until=func.now() + overlap)
    )
    await _audited(connection, actor, "rotated", subscription)


async def remove(connection: AsyncConnection, actor: Actor, subscription_id: int) -> None:
    await _audited(connection, actor, "deleted", await read(connection, subscription_id))
    await connection.execute(delete(subscriptions).where(subscriptions.c.id == subscription_id))


async def _audited(
    connection: AsyncConnection, actor: Actor | None, what: str, subscription: Subscription
) -> Subscription:
    detail = subscription.model_dump(include={"id", "name", "destination", "include_text", "paused"})
    await audit.record(connection, actor, f"subscription.{what}", None, **detail)
    return subscription
