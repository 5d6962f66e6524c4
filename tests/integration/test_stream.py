"""Workers on real Kafka and Postgres. Whatever happens, each post counts once and no incident is doubled."""

import asyncio
import json
import os
import random
import signal
import time
from collections import Counter

import asyncpg

from tests.support.deployment import PASSWORD, eventually, json_lines, listening
from tests.support.feeds import INSULTS, mixed_feed, thread


def assert_whole(deployment, posts, hostile, dead_letters=0):
    totals = deployment.settled()
    assert (totals["received"], totals["dead_letters"]) == (len(posts), dead_letters)
    assert totals["flagged"] == sum(post["text"] in INSULTS for post in posts)
    incidents = deployment.incidents()
    assert sorted(incident["thread_ids"] for incident in incidents) == sorted([name] for name in hostile)
    assert totals["incidents"] == len(hostile)
    sizes = Counter(post["thread_id"] for post in posts)
    assert all(len(incident["posts"]) == sizes[incident["thread_ids"][0]] for incident in incidents)
    opened = {
        alert["event_id"]: alert["incident_id"]
        for alert in deployment.alerts()
        if alert["type"] == "incident.opened"
    }
    assert sorted(opened.values()) == sorted(incident["id"] for incident in incidents)


def encoded(posts):
    return [json.dumps(post).encode() for post in posts]


def test_feed_sent_twice_gives_exactly_what_scan_gives(deployment):
    posts, hostile = mixed_feed("t", 12)
    worker = deployment.start("worker")
    deployment.ingest(posts)
    assert_whole(deployment, posts, hostile)
    alerts = deployment.alerts()

    deployment.ingest(posts)
    assert_whole(deployment, posts, hostile)
    assert len(deployment.alerts()) == len(alerts)
    scanned = json_lines(deployment.run("scan", "-", input="\n".join(map(json.dumps, posts))).stdout)
    assert {i["id"]: i for i in deployment.incidents()} == {i["id"]: i for i in scanned}
    assert listening(worker.pid) == []
    assert deployment.output() == ""
    worker.terminate()
    assert worker.wait(30) == 0


def test_distress_and_outrage_reach_the_topic_only_as_they_should(deployment):
    def post(name, n, text):
        ids = {"id": f"{name}-{n}", "thread_id": name, "parent_id": f"{name}-0" if n else None}
        return ids | {"author_id": f"{name}{n}", "text": text, "created_at": f"2026-01-05T09:{n:02}:00Z"}

    news = ["BREAKING: the president has signed the new tax law"]
    news += [
        f"the president is a {slur} and a disgusting corrupt liar"
        for slur in ("moron", "pig", "scumbag", "idiot")
    ] * 2
    posts = [post("news", n, text) for n, text in enumerate(news)]
    posts.append(post("diary", 0, "I want to kill myself. I have the pills and tonight I will end my life."))
    deployment.start("worker")
    deployment.ingest(posts)
    deployment.settled()
    incidents = {incident["thread_ids"][0]: incident for incident in deployment.incidents()}
    assert {name: i["kinds"] for name, i in incidents.items()} == {"news": ["outrage"], "diary": ["welfare"]}
    [alert] = deployment.alerts()
    assert (alert["type"], alert["incident"]) == ("incident.opened", incidents["diary"])


def test_worker_killed_in_the_middle_of_a_batch_loses_nothing(deployment):
    posts, hostile = mixed_feed("t", 24)
    deployment.ingest(posts[:100])
    worker = deployment.start("worker")
    deployment.settled()

    async def kill_while_it_writes():
        blocker = await asyncpg.connect(deployment.variables["DATABASE_URL"].replace("+asyncpg", ""))
        # The posts of a batch are written before its tallies, so this holds a transaction half done.
        await blocker.execute("BEGIN; LOCK TABLE tallies")
        await asyncio.to_thread(deployment.ingest, posts[100:])
        blocked = "SELECT 1 FROM pg_locks WHERE NOT granted AND locktype = 'relation'"
        await asyncio.to_thread(eventually, lambda: deployment.sql(blocked), "the worker to block")
        await asyncio.sleep(2)  # time enough to commit offsets, if it wrongly would
        worker.kill()
        await blocker.close()

    asyncio.run(kill_while_it_writes())
    assert deployment.stored() == 100
    deployment.start("worker")
    assert_whole(deployment, posts, hostile)


def test_second_worker_joins_while_unkeyed_shuffled_posts_flow(deployment):
    posts, hostile = mixed_feed("t", 60)
    random.Random(0).shuffle(posts)
    deployment.start("worker")
    deployment.produce(encoded(posts[:100]))
    eventually(deployment.stored, "the first worker")
    deployment.start("worker")

    sent = 100
    while deployment.log().count("The worker is reading") < 2 and sent < 600:
        deployment.produce(encoded(posts[sent : sent + 10]))
        sent += 10
        time.sleep(0.5)
    eventually(lambda: deployment.log().count("The worker is reading") == 2, "the second worker")
    deployment.produce(encoded(posts[sent:]))
    assert_whole(deployment, posts, hostile)


def test_postgres_down_for_ten_seconds_then_kafka_killed(deployment, servers):
    posts, hostile = mixed_feed("t", 36)
    worker = deployment.start("worker")
    deployment.ingest(posts[:210])
    eventually(deployment.stored, "the first posts")

    os.kill(servers.postgres.pid, signal.SIGQUIT)  # as in a crash, with no checkpoint
    deployment.ingest(posts[210:450])
    time.sleep(10)
    assert "Postgres cannot be used" in deployment.run("status", check=False).stderr
    servers.postgres.start()
    eventually(lambda: deployment.stored() == 450, "the posts sent during the outage")

    deployment.ingest(posts[450:600])
    os.kill(servers.kafka.pid, signal.SIGKILL)
    eventually(lambda: not servers.kafka.running(), "Kafka to end")
    assert "Kafka at" in deployment.run("status", check=False).stderr
    servers.kafka.start()
    deployment.ingest(posts[600:])
    assert_whole(deployment, posts, hostile)
    assert worker.poll() is None
    assert not any(text in deployment.log() for text in INSULTS)


def test_poison_is_kept_with_its_reason_and_transactions_leave_no_lag(deployment):
    poison = {
        b'{"id": "a", "text": ': "Invalid JSON",
        None: "tombstone",
        b"": "Invalid JSON",
        b'{"id": "b", "text": "x\\u0000y"}': "NUL",
        b'{"id": "c", "text": "x\\ud83d"}': "Invalid JSON",
        b'{"id": "d", "text": "\xff"}': "not UTF-8",
        json.dumps({"id": "e", "text": "x" * 300_000}).encode(): "over the limit",
        b"[" * 100_000: "recursion limit",
    }
    posts, hostile = mixed_feed("t", 4)
    deployment.produce([*encoded(posts[:20]), *poison, *encoded(posts[20:40])])
    deployment.produce(encoded(thread("aborted", attacks=6, remarks=0)), abort=True, transactional_id="a")
    deployment.produce(encoded(posts[40:]), transactional_id="b")
    deployment.start("worker")

    assert_whole(deployment, posts, hostile, dead_letters=len(poison))
    kept = dict(deployment.sql("SELECT value, reason FROM dead_letters"))
    assert kept.keys() == poison.keys()
    assert all(poison[value] in reason for value, reason in kept.items())


def test_existing_cluster_with_tls_and_a_password(deployment, servers):
    posts, hostile = mixed_feed("t", 4)
    plain = dict(deployment.variables)
    deployment.variables |= {
        "KAFKA": servers.secure_address,
        "KAFKA_CA_FILE": str(servers.ca_file),
        "KAFKA_USERNAME": "monitor",
        "KAFKA_PASSWORD": PASSWORD,
    }
    deployment.start("worker")
    deployment.ingest(posts)
    assert deployment.settled()["received"] == len(posts)

    wrong = deployment.run("status", check=False, KAFKA_PASSWORD="not-the-password")
    untrusted = deployment.run("status", check=False, KAFKA_CA_FILE="")
    for refused in (wrong, untrusted):
        assert refused.returncode == 1
        assert "TLS and SASL" in refused.stderr
        assert "password" not in refused.stderr and PASSWORD not in refused.stderr
    deployment.variables = plain
    assert_whole(deployment, posts, hostile)
