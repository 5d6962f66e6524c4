"""Three workers, a seeded run of faults, and a check that the faults changed nothing."""

import asyncio
import json
import os
import signal
import time
from collections import Counter
from collections.abc import Callable
from random import Random
from typing import Annotated, Any

import typer
from aiokafka import AIOKafkaConsumer

from benchmarks.feed import PRODUCERS, Row, awkward, invent, produce
from benchmarks.rig import Receiver, Rig, say, temporary_home
from dashboards.api.subscriptions import USUAL_TYPES, NewSubscription
from storage.alerts import subscriptions
from storage.database import connect_once
from storage.review import incidents
from streams.kafka.cluster import Cluster
from streams.status import read_status
from upstander.core.incident import Incident

_FROZEN_SECONDS = 16  # the session timeout is 12
_DOWN_SECONDS = 3


def main(
    posts: int = 100_000,
    seed: int = 0,
    rounds: Annotated[int, typer.Option(help="How often each fault happens.")] = 3,
    producer: Annotated[
        list[str] | None, typer.Option(help=f"{', '.join(PRODUCERS)}. [default: all, in turn]")
    ] = None,
) -> None:
    if set(producer or ()) - PRODUCERS.keys():
        raise typer.BadParameter(f"a producer is one of {', '.join(PRODUCERS)}")
    rows, random, receiver = list(invent(posts, seed, 0.1)), Random(seed), Receiver()
    odd = awkward()
    for place, row in zip(sorted(random.choices(range(len(rows)), k=len(odd)))[::-1], odd[::-1], strict=True):
        rows.insert(place, row)
    with temporary_home() as home, Rig(home) as rig:
        say("The undisturbed run")
        rig.deploy("undisturbed", workers=1)
        asyncio.run(produce(Cluster(rig.settings), rows, "plain"))
        calm_totals, expected = _settle(rig), asyncio.run(_incidents(rig))

        say("The run with faults")
        rig.deploy("disturbed", workers=3)
        asyncio.run(_subscribe(rig, receiver))
        _disturb(rig, receiver, rows, random, rounds, producer or list(PRODUCERS))
        totals, found = _settle(rig), asyncio.run(_incidents(rig))

        def published_and_delivered() -> list[dict[str, Any]] | None:
            before = asyncio.run(_published(rig))
            return None if rig.value("SELECT count(*) FROM deliveries WHERE state = 'pending'") else before

        alerts = rig.until(published_and_delivered, "every delivery", pause=2)
        events = {alert["event_id"]: alert for alert in alerts}
        opened = Counter(e["incident_id"] for e in events.values() if e["type"] == "incident.opened")
        checks = {
            "no post lost": totals["received"] == distinct(rows) and totals["dead_letters"] == 0,
            "the same totals as undisturbed": totals == calm_totals,
            "the same incidents as undisturbed": bool(found)
            and sorted(map(_substance, found)) == sorted(map(_substance, expected)),
            "each incident opened once": all(opened[incident.id] == 1 for incident in found),
            "every alert delivered": events.keys() <= {alert["event_id"] for alert in receiver.alerts},
        }
        print(json.dumps(totals | {"alerts": len(events), "webhook_calls": len(receiver.alerts)}))
        for name, held in checks.items():
            print(f"{'ok' if held else 'FAILED':<8}{name}")
        if not all(checks.values()):
            raise typer.Exit(1)


def distinct(rows: list[Row]) -> int:
    return len({(row["platform"], row["id"]) for row in rows})


def _disturb(
    rig: Rig, receiver: Receiver, rows: list[Row], random: Random, rounds: int, ways: list[str]
) -> None:
    def signalled(pid: int | None, number: signal.Signals) -> int:
        assert pid
        os.kill(pid, number)
        return pid

    def freeze_a_worker() -> None:
        pid = signalled(random.choice(rig.workers).pid, signal.SIGSTOP)
        try:
            time.sleep(_FROZEN_SECONDS)
        finally:
            os.kill(pid, signal.SIGCONT)

    def kill_a_worker() -> None:
        signalled(random.choice(rig.workers).pid, signal.SIGKILL)

    def crash_postgres() -> None:
        signalled(rig.postgres.pid, signal.SIGQUIT)
        time.sleep(_DOWN_SECONDS)
        rig.until(lambda: not rig.postgres.running(), "Postgres to end")
        rig.postgres.start()

    def kill_kafka() -> None:
        signalled(rig.kafka.pid, signal.SIGKILL)
        rig.until(lambda: not rig.kafka.running(), "Kafka to end")
        rig.kafka.start()

    def restart_the_receiver() -> None:
        receiver.stop()
        time.sleep(_DOWN_SECONDS)
        receiver.start()

    faults: list[Callable[[], None]] = [
        freeze_a_worker,
        kill_a_worker,
        crash_postgres,
        kill_kafka,
        restart_the_receiver,
    ] * rounds
    random.shuffle(faults)
    logs = [rig.home.path / "logs" / f"{worker.name}.log" for worker in rig.workers]
    rig.until(lambda: all("reading disturbed" in log.read_text() for log in logs), "the workers to start")
    for turn, fault in enumerate(faults):
        share = rows[turn * len(rows) // len(faults) : (turn + 1) * len(rows) // len(faults)]
        sent = distinct(rows[: turn * len(rows) // len(faults)])
        for i, way in enumerate(ways):
            asyncio.run(
                produce(
                    Cluster(rig.settings),
                    share[i * len(share) // len(ways) : (i + 1) * len(share) // len(ways)],
                    way,
                )
            )
        rig.until(lambda sent=sent: rig.stored() > sent, "the workers to reach this share", pause=0.05)  # type: ignore[misc]
        say(
            f"{fault.__name__.replace('_', ' ')}, with {rig.stored():,} of {sent + len(share):,} posts stored"
        )
        fault()


def _settle(rig: Rig) -> dict[str, int]:
    def settled() -> dict[str, int] | None:
        totals = asyncio.run(read_status(rig.settings))
        return None if totals["lag"] else totals

    totals = rig.until(settled, "a lag of zero", pause=2)
    assert totals
    return totals


def _substance(incident: Incident) -> str:
    """Without its id, which comes from whichever post happened to open it."""
    return incident.model_dump_json(
        include={"platform", "thread_ids", "severity", "kinds", "reasons", "harms", "participants"}
    ) + repr([(post.id, post.flagged, post.role) for post in incident.posts])


async def _incidents(rig: Rig) -> list[Incident]:
    async with connect_once(rig.settings.database_address()) as connection:
        return [incident async for incident in incidents.read_all(connection)]


async def _subscribe(rig: Rig, receiver: Receiver) -> None:
    wanted = NewSubscription(name="chaos", url=receiver.url, types=[*USUAL_TYPES, "incident.updated"])
    async with connect_once(rig.settings.database_address()) as connection:
        await subscriptions.create(connection, None, secret=receiver.secret, **dict(wanted))


async def _published(rig: Rig) -> list[dict[str, Any]]:
    cluster, alerts = Cluster(rig.settings), []
    async with AIOKafkaConsumer(
        cluster.topic("alerts"), **cluster.client_options(), auto_offset_reset="earliest"
    ) as consumer:
        for partition, end in (await consumer.end_offsets(list(consumer.assignment()))).items():
            while await consumer.position(partition) < end:
                alerts.append(json.loads((await consumer.getone(partition)).value))
    return alerts


if __name__ == "__main__":
    typer.run(main)
