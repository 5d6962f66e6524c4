"""Running the agents' steps on real Postgres, without Kafka."""

from contextlib import aclosing
from functools import partial

from storage import episodes, incidents, outbox, schema
from storage.database import Database
from streams.detect import commit
from streams.roles import Roles
from tests.deployment import complete
from tests.feeds import START
from upstander.incident import Alert
from upstander.record import Record


def run(url, scenario):
    async def main():
        async with aclosing(Database(url)) as database:
            await database.transact(schema.migrate)
            return await scenario(database)

    return complete(main())


async def deliver(database, reporter, batch):
    """One batch through both agents. Returns the alerts that it caused."""
    await database.transact(partial(commit, scored=batch, rejects=[], sent={}))
    owed = await database.transact(episodes.unreported)
    await Roles(database, reporter).report(
        [Record("flagged", 0, 0, START, None, episode.id.encode()) for episode in owed]
    )
    return [
        Alert.model_validate_json(m.value)
        for m in await database.transact(outbox.take)
        if m.channel == outbox.ALERTS
    ]


async def stored(database):
    async with database.attempt() as connection:
        return {incident.id: incident async for incident in incidents.read_all(connection)}
