"""Running the agents' steps on real Postgres, without Kafka."""

from contextlib import aclosing
from functools import partial

from storage import schema
from storage.database import Database
from storage.pipeline import episodes, outbox
from storage.review import incidents
from streams.agents.commit import commit
from streams.agents.roles import Roles
from tests.support.deployment import complete
from tests.support.feeds import START
from upstander.core.incident import Alert
from upstander.core.record import Record


def run(url, scenario):
    async def main():
        async with aclosing(Database(url)) as database:
            await database.run_with_retry(schema.migrate)
            return await scenario(database)

    return complete(main())


async def deliver(database, builder, batch, *, sent=None, quiet_alerts=False):
    """One batch through both agents. Returns the alerts that it caused."""
    await database.run_with_retry(partial(commit, scored=batch, sent=sent or {}))
    owed = await database.run_with_retry(episodes.unassessed)
    await Roles(database, builder, quiet_alerts=quiet_alerts).assess(
        [Record("flagged", 0, 0, START, None, episode.id.encode()) for episode in owed]
    )
    await database.run_with_retry(partial(outbox.take, channel=outbox.ROLE_REQUESTS))
    return [
        Alert.model_validate_json(m.value)
        for m in await database.run_with_retry(partial(outbox.take, channel=outbox.ALERTS))
    ]


async def stored(database):
    async with database.transaction() as connection:
        return {incident.id: incident async for incident in incidents.read_all(connection)}
