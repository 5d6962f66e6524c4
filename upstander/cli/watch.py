"""Printing incidents as they open, and feeding the demo."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack
from pathlib import Path

from storage.database import connect_once
from storage.review.incidents import read_all
from streams.kafka.alerts import new_alerts
from streams.kafka.cluster import Cluster
from streams.kafka.ingest import ingest
from streams.status import read_status
from upstander.cli.output import describe, warn
from upstander.core.errors import UpstanderError
from upstander.core.incident import Alert, Incident
from upstander.core.post import Post
from upstander.core.settings import Settings
from upstander.feeds.feed import Feed

log = logging.getLogger(__name__)
DEMO_FEED = Path(__file__).with_name("demo.jsonl")
DEMO_PLATFORM = "invented-"
_DEMO_PAUSE = 0.15


async def watch(settings: Settings, *, demo: bool) -> asyncio.Task[None]:
    """Returns once it is listening, so that a worker started afterwards cannot open an incident unseen."""
    stack = AsyncExitStack()
    alerts = await stack.enter_async_context(new_alerts(Cluster(settings)))

    async def run() -> None:
        async with stack, asyncio.TaskGroup() as tasks:
            tasks.create_task(_print(alerts))
            if demo:
                tasks.create_task(_demo(settings))

    return asyncio.create_task(run())


async def _print(alerts: AsyncIterator[Alert]) -> None:
    async for alert in alerts:
        what = describe(alert.incident) if alert.incident else f"{alert.incident_id} into {alert.merged_into}"
        print(f"{alert.type.replace('.', ' ').capitalize()}: {what}", flush=True)


async def _demo(settings: Settings) -> None:
    try:
        # The feed's ids never change, so on a second run it opens nothing new.
        earlier = await _demo_incidents(settings)
        for incident in earlier.values():
            print(f"Incident from an earlier demo: {describe(incident)}", flush=True)
        log.info("Streaming the demo feed, in which every person and post is invented")
        await ingest(Cluster(settings), _paced(Feed([str(DEMO_FEED)], warn)))
        while (await read_status(settings))["lag"]:  # noqa: ASYNC110
            await asyncio.sleep(2)
        for incident in (await _demo_incidents(settings)).values():
            if incident.quiet and not settings.quiet_alerts and incident.id not in earlier:
                print(f"Quiet incident, with no alert: {describe(incident)}", flush=True)
        log.info(
            "The demo feed is done. Try `upstander incidents` or `upstander ingest FILE` in another terminal."
        )
    except UpstanderError as error:
        log.error("The demo stopped: %s", error)


async def _demo_incidents(settings: Settings) -> dict[str, Incident]:
    async with connect_once(settings.database_address()) as connection:
        return {i.id: i async for i in read_all(connection) if i.platform.startswith(DEMO_PLATFORM)}


def _paced(feed: Feed) -> Iterator[Post]:
    for post in feed:
        yield post
        time.sleep(_DEMO_PAUSE)
