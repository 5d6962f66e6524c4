"""Valid posts, incidents and offsets that would stop the stream or lose evidence, on real Kafka."""

import asyncio
import json
import sys
from functools import partial
from pathlib import Path

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource

from storage.pipeline import assessments, attempts, dead_letters
from tests.support.deployment import eventually, json_lines
from tests.support.feeds import thread

STREAM = Path(__file__).parents[1] / "samples" / "stream"
THREAT = {"text": "i will find you and kill you", "author_id": "troll"}
# A worker whose process dies at a certain post.
FRAGILE = """
import os
from detectors.detector import Detector
from upstander.cli.main import main
judge = Detector.judge
Detector.judge = lambda d, posts, **o: os._exit(9) if "t-3" in [p.id for p in posts] else judge(d, posts, **o)
main()
"""


def encoded(posts):
    return [json.dumps(post).encode() for post in posts]


def administer(deployment, work):
    async def main():
        admin = AIOKafkaAdminClient(bootstrap_servers=deployment.variables["KAFKA"])
        await admin.start()
        try:
            return await work(admin)
        finally:
            await admin.close()

    return asyncio.run(main())


def letters(deployment):
    return json_lines(deployment.run("dead-letters", "list", "--json").stdout)


def test_races_false_dates_reused_ids_and_huge_posts_all_give_their_incidents(deployment):
    lines = [
        line
        for name in ("delete-race", "backdated", "edit-with-erased-word")
        for line in (STREAM / f"{name}.jsonl").read_bytes().splitlines()
    ]
    huge = {"platform": "huge", "thread_id": "t", "target_id": "v", "text": "傻逼" + "abcdefghij" * 1990}
    deployment.produce(encoded(huge | {"id": n, "author_id": n} for n in range(60)))
    deployment.produce([*lines, *encoded([THREAT | {"id": "1"}, THREAT | {"id": "1", "author_id": "other"}])])
    deployment.start("worker")
    deployment.settled()
    incidents = deployment.incidents()
    raced = [i for i in incidents if i["platform"] == "delrace2"]
    assert [[p["role"] for p in i["participants"]] for i in raced] == [["victim", "harasser"]] * 20
    assert {i["platform"] for i in incidents} >= {"backdated", "edit-erasedword", "huge"}
    assert {alert["incident_id"] for alert in deployment.alerts()} >= {i["id"] for i in incidents}
    assert ["another author" in letter["reason"] for letter in letters(deployment)] == [True]

    history = [
        json.loads(line) | {"platform": "past"}
        for line in (STREAM / "backdated.jsonl").read_text().splitlines()
    ]
    deployment.ingest(history)
    assert deployment.settled()["incidents"] == len(incidents)


def test_an_id_reused_in_another_thread_is_a_dead_letter_and_is_replayed_as_it_came(deployment):
    def two(name):
        post = {"id": name, "author_id": "ana", "created_at": "2001-01-01T00:00:00Z"}
        return [post | {"thread_id": thread, "text": f"hello {thread}"} for thread in "ab"]

    deployment.produce(encoded(two("live")))
    deployment.ingest(two("history"))
    deployment.start("worker")
    assert deployment.settled()["dead_letters"] == 2
    deployment.sql("DELETE FROM posts")
    deployment.run("dead-letters", "replay", "--all")
    assert deployment.settled()["dead_letters"] == 0
    live = deployment.sql("SELECT id, arrived_at IS NOT NULL FROM posts")
    assert dict(map(tuple, live)) == {"live": True, "history": False}


def test_an_alert_that_kafka_refuses_is_parked_and_holds_up_nothing(deployment):
    def limit(size):
        setting = ConfigResource("topic", deployment.topic("alerts"), {"max.message.bytes": str(size)})
        administer(deployment, lambda admin: admin.alter_configs([setting]))

    limit(3000)
    deployment.ingest([*thread("large", attacks=30, remarks=0), THREAT | {"id": "small", "target_id": "ana"}])
    deployment.start("worker")
    assert deployment.settled()["incidents"] == 2
    assert ["small"] in [alert["incident"]["thread_ids"] for alert in deployment.alerts()]
    parked = letters(deployment)
    assert parked and all("too large" in letter["reason"] for letter in parked)

    limit(1 << 20)
    deployment.run("dead-letters", "replay", "--all")
    assert deployment.settled()["dead_letters"] == 0
    assert {json.loads(letter["value"])["event_id"] for letter in parked} <= {
        a["event_id"] for a in deployment.alerts()
    }


def test_a_post_that_keeps_killing_workers_becomes_a_dead_letter_and_takes_no_other_with_it(deployment):
    deployment.ingest(posts := thread("t", attacks=8, remarks=2))
    start = partial(deployment.start, "worker", program=[sys.executable, "-c", FRAGILE])
    assert [start().wait(240) for _ in range(3)] == [9, 9, 9]
    start()
    totals = deployment.settled()
    assert (totals["received"], totals["incidents"]) == (len(posts) - 1, 1)
    [letter] = letters(deployment)
    assert json.loads(letter["value"])["id"] == "t-3" and "stalled twice" in letter["reason"]


def test_a_restored_log_is_read_and_posts_that_expired_unread_are_counted(deployment):
    restored, expired, _ = (TopicPartition(deployment.topic("posts"), n) for n in range(3))

    async def commit_past_the_end():
        options = {"group_id": deployment.variables["TOPIC_PREFIX"], "enable_auto_commit": False}
        async with AIOKafkaConsumer(bootstrap_servers=deployment.variables["KAFKA"], **options) as consumer:
            consumer.assign([restored])
            await consumer.commit({restored: 1000})

    asyncio.run(commit_past_the_end())
    deployment.produce(encoded({"id": n, "text": "hello"} for n in range(150)))
    administer(deployment, lambda admin: admin.delete_records({expired: RecordsToDelete(5)}))
    assert json.loads(deployment.run("status", "--json").stdout)["lag"] == 145
    deployment.start("worker")
    assert deployment.settled()["received"] == 145
    eventually(lambda: deployment.settled()["expired"] == 5, "the count")


def test_an_incident_that_the_cascade_fails_on_is_shown_unjudged_and_can_be_tried_again(
    console, builder, monkeypatch
):
    def fragile(episode, *others, **options):
        assert "bad" not in episode.threads
        return read(episode, *others, **options)

    read = builder.read
    monkeypatch.setattr(builder, "read", fragile)
    console.threaten("bad")
    console.threaten("good", victim="ben", author="other")
    found = {alert.incident.thread_ids[0]: alert.incident for alert in console.deliver()}
    assert (found["bad"].severity, found["bad"].kinds, found["good"].kinds) == ("critical", [], ["bullying"])
    assert {(p.role, p.unclear) for p in found["bad"].participants} == {("bystander", True)}

    async def replay(connection):
        [letter] = [row async for row in dead_letters.read(connection, ())]
        assert found["bad"].id in letter.reason
        await dead_letters.send_again(connection, letter)

    monkeypatch.undo()
    console.run(lambda database: database.run_with_retry(replay))
    assert [alert.incident.kinds for alert in console.deliver()] == [["bullying"]]


def test_an_incident_that_cannot_be_stored_does_not_undo_those_that_shared_its_transaction(
    console, monkeypatch
):
    async def fragile(connection, stored, assessment, values):
        if "thread-7" in assessment.episode.threads and values["kinds"]:
            await connection.exec_driver_sql("SELECT 1 / 0")
        return await write(connection, stored, assessment, values)

    write = assessments._write
    monkeypatch.setattr(assessments, "_write", fragile)
    for n in range(30):
        console.threaten(f"thread-{n}", victim=f"victim-{n}", author=f"author-{n}")
    found = sorted((alert.incident.kinds, alert.incident.thread_ids) for alert in console.deliver())
    assert found[0] == ([], ["thread-7"]) and [kinds for kinds, _ in found[1:]] == [["bullying"]] * 29
    assert console.sql("SELECT count(*) FROM dead_letters") == [(1,)]


def test_an_incident_that_has_killed_workers_is_not_given_to_the_cascade_again(console, builder, monkeypatch):
    console.threaten("t")
    [alert] = console.deliver()
    console.sql(f"INSERT INTO attempts VALUES ('{alert.incident_id}', 0, 0, {attempts.MOST_ALONE})")
    monkeypatch.setattr(builder, "read", lambda *_, **__: sys.exit("the worker dies"))
    for _ in range(4):
        console.script.say("friend", parent_id="t")
        console.deliver()
    assert console.user().incident(alert.incident_id)["size"] == 7
    assert console.sql("SELECT count(*) FROM dead_letters") == [(1,)]
