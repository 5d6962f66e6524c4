"""Working through the deliveries that are due, with a task for each subscription so that none waits."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from aiohttp.abc import AbstractResolver
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.alerts import deliveries, subscriptions
from storage.alerts.deliveries import Outcome, PendingDelivery
from storage.alerts.subscriptions import Subscription
from storage.database import Database
from streams.delivery import chat, webhook
from upstander.core.errors import NotFoundError
from upstander.core.incident import Alert
from upstander.core.settings import Settings

log = logging.getLogger(__name__)
_IDLE_SECONDS = 0.5


@dataclass(frozen=True)
class DeliveryWorker:
    database: Database
    settings: Settings
    resolver: AbstractResolver | None = None

    async def deliver_for_ever(self) -> None:
        rounds: dict[int, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as tasks:
            while True:
                rounds = {key: task for key, task in rounds.items() if not task.done()}
                for subscription_id in await self.database.run_with_retry(deliveries.waiting_subscriptions):
                    if subscription_id not in rounds:
                        rounds[subscription_id] = tasks.create_task(self.deliver_due(subscription_id))
                await asyncio.sleep(_IDLE_SECONDS)

    async def deliver_due(self, subscription_id: int) -> None:
        while taken := await self.database.run_with_retry(partial(_take, subscription_id=subscription_id)):
            subscription, pending = taken
            outcome = await self.send(subscription, pending.alert)
            await self.database.run_with_retry(
                partial(deliveries.record, delivery_id=pending.id, outcome=outcome)
            )
            if outcome.result == webhook.GONE:
                await self.database.run_with_retry(partial(_pause, subscription_id=subscription_id))
            if not outcome.delivered:
                log.warning("Subscription %d did not take an alert: %s", subscription_id, outcome.result)
                return

    async def send(self, subscription: Subscription, alert: Alert) -> Outcome:
        alert = alert.linked(self.settings.known_console_address())
        if alert.incident and not subscription.include_text:
            # The words of a short post are its text.
            posts = [post.model_copy(update={"words": (), "terms": ()}) for post in alert.incident.posts]
            alert = alert.model_copy(update={"incident": alert.incident.model_copy(update={"posts": posts})})
        allowed = self.settings.allowed_networks
        if subscription.secret:
            return await webhook.send(subscription.url, subscription.secrets(), alert, allowed, self.resolver)
        return await chat.send(subscription.url, alert, allowed)


async def _take(
    connection: AsyncConnection, subscription_id: int
) -> tuple[Subscription, PendingDelivery] | None:
    try:
        subscription = await subscriptions.read(connection, subscription_id)
    except NotFoundError:
        return None
    if subscription.paused or (pending := await deliveries.take(connection, subscription_id)) is None:
        return None
    if subscription.include_text:
        texts = await deliveries.texts(connection, pending.alert)
        pending = PendingDelivery(pending.id, pending.alert.model_copy(update={"texts": texts}))
    return subscription, pending


async def _pause(connection: AsyncConnection, subscription_id: int) -> None:
    """Standard Webhooks takes 410 to mean that the receiver wants no more."""
    with suppress(NotFoundError):
        await subscriptions.change(connection, None, subscription_id, paused=True)
