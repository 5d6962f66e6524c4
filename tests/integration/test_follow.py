"""`upstander follow` on real Kafka and Postgres, against stand-ins on loopback."""

import asyncio
import json
import os
import re
import signal
from pathlib import Path
from unittest import mock

import psutil
from aiokafka import AIOKafkaConsumer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

import dashboards
from storage.database import Database
from storage.pipeline import feeds
from streams.live.follower import Follower
from streams.live.selection import Limits
from tests.integration.test_intake import token
from tests.support import live
from tests.support.console import Console
from tests.support.deployment import PATIENCE, eventually, json_lines
from tests.support.live import commit, status, uri
from upstander.cli.main import app
from upstander.core.settings import load_settings
from upstander.feeds.live.source import Event, SourceUnavailableError


def run(deployment, *arguments):
    """A short command's output. In this process it takes seconds less."""
    with mock.patch("logging.basicConfig"):  # its handler would outlive the runner's stream
        return CliRunner().invoke(app, arguments, env=deployment.environment(), catch_exceptions=False).stdout


def sent(deployment):
    """The messages on the posts topic."""

    async def read():
        async with AIOKafkaConsumer(
            deployment.topic("posts"),
            bootstrap_servers=deployment.variables["KAFKA"],
            auto_offset_reset="earliest",
            fetch_max_wait_ms=20,
        ) as consumer:
            records = []
            for partition, end in (await consumer.end_offsets(list(consumer.assignment()))).items():
                while await consumer.position(partition) < end:
                    records.append(await consumer.getone(partition))
            return records

    records = asyncio.run(read())
    assert not any(record.headers for record in records)  # they are live, not history
    return [json.loads(record.value) for record in records]


def wait_for(deployment, condition):
    return eventually(lambda: deployment.sql(f"SELECT * FROM feeds WHERE {condition}"), condition, 0.05)[0]


def at_second(second):
    return f"(cursor ->> 'time_us')::bigint = {live.START + second * live.SECOND}"


def limit_messages(deployment, size):
    async def alter():
        admin = AIOKafkaAdminClient(bootstrap_servers=deployment.variables["KAFKA"])
        await admin.start()
        await admin.alter_configs(
            [ConfigResource("topic", deployment.topic("posts"), {"max.message.bytes": size})]
        )
        await admin.close()

    asyncio.run(alter())


def test_bluesky_loses_nothing_to_refusals_drops_stalls_or_a_kill_and_counts_what_expired(
    deployment, builder
):
    deployment.variables["FOLLOW_TIMEOUT_SECONDS"] = "1.5"
    events = [commit(10 * n, "bo", f"k{n}", f"words number {n}") for n in range(1, 8)]
    with live.Jetstream() as server:
        server.publish(events[0])
        deployment.sql(
            f"""INSERT INTO feeds (name, follower, state, saved_at, cursor)
            VALUES ('bluesky', 'earlier', 'down', now(), '{{"time_us": {events[0]["time_us"]}}}')"""
        )
        server.refusals = [(503, {}), (429, {"Retry-After": "0"})]
        follower = deployment.start("follow", "bluesky", "--url", server.url)
        server.publish(events[1], commit(21, "bo", "long", "words " * 4000))
        wait_for(deployment, at_second(21))
        server.drop()
        server.publish(events[2])
        wait_for(deployment, at_second(30))
        server.stalled = True
        server.publish(events[3])
        eventually(lambda: "sent nothing" in deployment.log(), "the stall")
        server.stalled = False
        wait_for(deployment, at_second(40))
        follower.kill()

        server.publish(events[4], commit(51, "bo", "k1"))
        follower = deployment.start("follow", "bluesky", "--url", server.url)
        assert wait_for(deployment, at_second(51))["gaps"] == 0
        server.log = events[6:]
        server.drop()
        wait_for(deployment, at_second(70))
        follower.terminate()
        assert follower.wait(PATIENCE) == 0

    posts = sent(deployment)
    assert {post["id"] for post in posts} == {uri("bo", f"k{n}") for n in (1, 2, 3, 4, 5, 7)} | {
        uri("bo", "long")
    }
    assert {post["id"] for post in posts if post.get("deleted")} == {uri("bo", "k1")}
    totals = json.loads(run(deployment, "status", "--json"))
    [feed] = totals["feeds"]
    assert feed.items() >= {"name": "bluesky", "state": "down", "gaps": 1, "gap_seconds": 19}.items()
    assert totals["dead_letters"] == 1 and feed["retries"] >= 5 and "words" not in deployment.log()

    variables = deployment.variables
    options = {"kafka": variables["KAFKA"], "topic_prefix": variables["TOPIC_PREFIX"]}
    with Console(variables["DATABASE_URL"], builder, **options) as console:
        client = console.client(token(console, "metrics"))

        def metrics():
            families = text_string_to_metric_families(client.get("/metrics").text)
            return {s.name: s.value for f in families for s in f.samples if s.labels == {"feed": "bluesky"}}

        deployment.sql("UPDATE feeds SET heard_at = now() - interval '1 hour'")
        values = metrics()
        watched = "".join(
            p.read_text() for p in Path(dashboards.__file__).with_name("monitoring").rglob("*.*")
        )
        assert set(re.findall(r"upstander_feed_\w+", watched)) <= values.keys()
        assert values["upstander_feed_silent_seconds"] >= 3600 and values["upstander_feed_gaps_total"] == 1
        deployment.sql("UPDATE feeds SET state = 'stopped'")
        assert "upstander_feed_silent_seconds" not in metrics()


def test_mastodon_resumes_for_protected_accounts_under_one_follower_and_hides_its_token(deployment):
    deployment.variables["MASTODON_TOKEN"] = live.TOKEN
    to_ana = {"mentions": [{"id": "id-ana", "acct": "ana"}]}
    with live.Mastodon() as server:
        command = ("follow", "mastodon", server.url, "--protect", "@ana", "--name", "toots")
        first = deployment.start(*command)
        wait_for(deployment, "cursor ? 'heard'")
        assert live.TOKEN not in " ".join(psutil.Process(first.pid).cmdline())
        server.publish(status(1, "hers"), status(2, "a stranger's", "cy"))
        wait_for(deployment, "cursor ->> 'statuses' = '2'")
        server.refusals = [(502, {})]
        server.drop()
        server.mention(1, status(3, "missed", "bo", **to_ana))
        wait_for(deployment, "offline_seconds > 0 AND cursor ->> 'mentions' = '1'")
        server.event("status.update", status(3, "changed", "bo", edited_at="2026-03-05T13:00:00.000Z"))
        server.event("delete", "1")
        follower = wait_for(deployment, "sent = 4 AND skipped = 1")["follower"]

        second = deployment.start(*command)
        wait_for(deployment, f"follower != '{follower}'")
        server.publish(status(4, "another stranger's", "cy"))
        assert first.wait(PATIENCE) == 1 and "taken it over" in deployment.log()
        server.refusals = [(401, {})] * 9
        server.drop()
        assert second.wait(PATIENCE) == 1 and "UPSTANDER_MASTODON_TOKEN" in deployment.log()
    assert sorted((post["id"], post["text"]) for post in sent(deployment)) == [
        *(("1", ""), ("1", "hers"), ("3", "changed"), ("3", "missed"))
    ]
    assert live.TOKEN not in deployment.log() + deployment.output() + str(deployment.sql("TABLE feeds"))
    run(deployment, "follow", "forget", "toots")
    assert deployment.sql("TABLE feeds") == []


def test_a_files_cursor_waits_for_the_broker_and_is_shared_with_ingest(deployment):
    (file := deployment.folder / "crawl.csv").write_text("id,text,created_at\n1,one,\n2,two,3/4/24\n")
    limit_messages(deployment, "1000")
    follower = deployment.start("ingest", "--follow", "crawl.csv", "--rejects", "rejects.jsonl")
    cursor = wait_for(deployment, "sent = 1 AND rejected = 1")["cursor"]
    with file.open("a") as growing:
        growing.write(f"3,{'three ' * 500},\n")
    assert follower.wait(PATIENCE) == 1 and "too large" in deployment.log()
    assert wait_for(deployment, "state = 'down'")["cursor"] == cursor

    limit_messages(deployment, "1048576")
    follower = deployment.start("follow", "file", file, "--rejects", "rejects.jsonl")
    wait_for(deployment, "sent = 2")
    follower.send_signal(signal.SIGINT)
    assert follower.wait(PATIENCE) == 0
    assert sorted(post["id"] for post in sent(deployment)) == ["1", "3"]
    assert [row["id"] for row in json_lines((deployment.folder / "rejects.jsonl").read_text())] == ["2"]
    assert f"feed file:{file}: stopped" in run(deployment, "status")


def test_a_waiting_follower_keeps_saving_and_a_killed_one_reads_as_down(deployment, monkeypatch):
    class Busy:
        name = "busy"

        async def events(self, cursor):
            yield Event()
            raise SourceUnavailableError("it is busy", {"Retry-After": "3600"})

    def age(seconds, state):
        deployment.sql(f"UPDATE feeds SET state = '{state}', saved_at = now() - interval '{seconds} s'")

    async def follow():
        with mock.patch.dict(os.environ, deployment.environment()):
            settings = load_settings()
        follower = Follower(settings, Busy(), "busy", Limits(), Database(settings.database_address()))
        running = asyncio.create_task(follower.run())
        await asyncio.to_thread(wait_for, deployment, "state = 'retrying'")
        age(3600, "down")
        await asyncio.to_thread(wait_for, deployment, "state = 'retrying' AND retries = 1")
        running.cancel()
        await asyncio.wait([running])

    monkeypatch.setattr(feeds, "PULSE_SECONDS", 0.05)
    asyncio.run(follow())
    for seconds, saved, shown in [
        (0, "following", "following"),
        (31, "following", "down"),
        (31, "retrying", "down"),
        (31, "stopped", "stopped"),
    ]:
        age(seconds, saved)
        assert json.loads(run(deployment, "status", "--json"))["feeds"][0]["state"] == shown
