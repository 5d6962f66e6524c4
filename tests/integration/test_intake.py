"""Posts, reports and scores over HTTP, and topics in other shapes."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from streams.jobs.housekeeping import enforce_retention
from streams.jobs.user_reports import file_reports
from tests.support.console import Console
from tests.support.deployment import eventually, json_lines
from tests.support.feeds import INSULTS, REMARKS
from tests.unit.test_feeds import SAMPLES
from upstander.core.access import Scope


def token(console, *scopes):
    return console.user(f"lead{scopes}", "admin").ok("POST", "/v1/tokens", name="platform", scopes=scopes)[
        "secret"
    ]


def test_posts_reach_a_worker_by_http_by_a_followed_file_and_from_a_platforms_own_topic(deployment, builder):
    variables, theirs = deployment.variables, deployment.topic("crawler")

    async def crawl():
        admin = AIOKafkaAdminClient(bootstrap_servers=variables["KAFKA"])
        await admin.start()
        await admin.create_topics([NewTopic(theirs, 2, 1)])
        await admin.close()
        async with AIOKafkaProducer(bootstrap_servers=variables["KAFKA"]) as producer:
            for message in ((SAMPLES / "weibo-api-comments.json").read_bytes(), b'{"no": "text"}'):
                await producer.send_and_wait(theirs, message)

    variables["TOPICS"] = json.dumps({theirs: {"thread": "w1"}})
    assert theirs in deployment.run("migrate", check=False).stderr
    asyncio.run(crawl())
    deployment.start("worker")
    (growing := deployment.folder / "growing.csv").write_text("id,text\nf1,hello\n")
    following = deployment.start("ingest", "--follow", growing)

    options = {"kafka": variables["KAFKA"], "topic_prefix": variables["TOPIC_PREFIX"], "posts_per_minute": 5}
    with Console(variables["DATABASE_URL"], builder, **options) as console:
        platform = console.client(token(console, "ingest", "read"))
        batch = [
            {"id": 2**63 + 1, "text": REMARKS[1]},
            {"id": 1.5e16, "text": "x"},
            "x",
            {"id": "s", "text": "\ud800"},
        ]
        receipts = platform.ok("POST", "/v1/posts", posts=batch)
        assert [(r["id"], r["accepted"]) for r in receipts["results"]] == [
            (str(2**63 + 1), True),
            *[(None, False)] * 3,
        ]
        over = platform.call("POST", "/v1/posts", posts=batch)
        assert (over.status_code, int(over.headers["Retry-After"]) <= 61) == (429, True)
        assert platform.refused("POST", "/v1/posts", posts=[{}] * 1001) == "invalid"
        assert platform.ok("POST", "/v1/reports", id="r1", post={"id": "new", "text": REMARKS[3]}) == {
            "post": "sent"
        }

        with growing.open("a") as file:
            file.write("f2,again\n")
        eventually(lambda: deployment.stored() == 7, "every post")
        assert deployment.settled()["dead_letters"] == 1
        assert ["reported"] in [incident["reasons"] for incident in platform.walk("/v1/incidents")]
    following.send_signal(signal.SIGINT)
    assert following.wait(60) == 0 and "Posts sent: 2. Rows read: 2. Rows rejected: 0." in deployment.log()
    assert json_lines(deployment.run("dead-letters", "list", "--json").stdout)[0]["topic"] == theirs


def test_a_correction_made_just_after_a_report_does_not_swallow_it(console):
    platform, mod = console.client(token(console, "ingest")), console.user()
    console.pile_on("dance", attackers=4)
    console.deliver()
    mod.decide(case := console.incident_in("dance"), "dismissed")
    platform.ok("POST", "/v1/reports", id="r1", post_id="p0", reporter_id="ana")
    console.run(lambda database: database.run_with_retry(file_reports))
    mod.act(case, "flag-corrections", post_id="p1", abusive=False)
    console.deliver()
    assert mod.incident(case)["status"] == "open"


def test_a_users_report_opens_or_raises_an_incident_and_stands_apart_from_flags(console):
    platform, mod = console.client(token(console, "ingest")), console.user()

    def report(report_id, post_id):
        answer = platform.ok(
            "POST", "/v1/reports", id=report_id, post_id=post_id, reporter_id="ana", reason="<b>mocks me"
        )
        console.deliver()
        console.run(lambda database: database.run_with_retry(file_reports))
        console.deliver()
        return answer["post"]

    console.pile_on("dance", attackers=4)
    console.deliver()
    raised = console.incident_in("dance")
    assert (mod.incident(raised)["severity"], report("r1", "p0"), report("r1", "p0")) == (
        "medium",
        "stored",
        "stored",
    )
    assert (mod.incident(raised)["severity"], mod.incident(raised)["reports"]) == ("high", 1)

    for name in ("sly", "slyer"):
        console.script.say("troll", thread="calm", id=name, text="nice outfit")
    assert report("r2", "sly") == "awaited"
    opened = console.incident_in("calm")
    assert (mod.incident(opened)["reasons"], mod.incident(opened)["attacks"]) == (["reported"], 0)
    assert [
        (p["id"], p["flagged"], p["reports"]) for p in mod.walk(f"/v1/incidents/{opened}/posts", flagged=True)
    ] == [("sly", False, 1)]
    assert "&lt;b&gt;mocks me" in mod.get(f"/incidents/{opened}").text
    mod.decide(opened, "dismissed")
    report("r3", "sly")
    assert mod.incident(opened)["status"] == "dismissed"
    report("r4", "slyer")
    assert mod.incident(opened)["status"] == "open"

    console.user("lead", "admin").ok("POST", "/v1/erasures", platform="default", author_id="ana")
    assert console.sql("SELECT 1 FROM user_reports WHERE reporter_id = 'ana' OR reason IS NOT NULL") == []
    console.deliver()
    mod.decide(opened)
    console.run(
        partial(enforce_retention, settings=console.settings.model_copy(update={"incident_days": 1e-9}))
    )
    assert console.sql("SELECT id FROM user_reports") == [("r1",)]


@pytest.fixture
def scoring(database_url, builder):
    with Console(database_url, builder, compact_only=True) as console:
        yield console


def test_scores_are_the_librarys_and_nothing_is_stored(scoring, compact):
    client, texts = (
        scoring.client(token(scoring, "score")),
        [INSULTS[0], REMARKS[1], "Eres un idiota y nadie te quiere"],
    )
    results = client.ok("POST", "/v1/score", texts=texts)["results"]
    assert [r["flagged"] for r in results] == [True, False, None] and results[0]["words"]
    assert [r["score"] for r in results] == [verdict.score for verdict in compact.score_texts(texts)]
    assert [r["hostility"] and r["hostility"] >= 2 for r in results] == [True, 0, None]
    assert results[1].keys() >= {"harms", "distress"} and results[1].keys().isdisjoint({"signals", "quoting"})
    assert client.refused("POST", "/v1/score", texts=["x" * 20_000] * 3) == "invalid"
    assert scoring.sql("SELECT count(*) FROM posts") == [(0,)]


def test_schemathesis_finds_no_crash(deployment, builder, tmp_path):
    variables = deployment.variables
    options = {"kafka": variables["KAFKA"], "topic_prefix": variables["TOPIC_PREFIX"], "compact_only": True}
    with Console(variables["DATABASE_URL"], builder, **options) as console:
        console.pile_on("dance")
        console.deliver()
        key = token(console, *Scope)
        (tmp_path / "openapi.json").write_text(json.dumps(console.app.openapi()))
        (tmp_path / "schemathesis.toml").write_text(
            f'[parameters]\nincident_id = "{console.incident_in("dance")}"\nkey = "{key}"\n'
        )
        # It must not call an address that it made up, nor lock itself out.
        left_out = [
            f"--exclude-operation-id={name}" for name in ("send_test", "revoke_token", "change_account")
        ]
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            "openapi.json",
            f"--url={console.url}",
            *left_out,
        ]
        command += [
            f"--header=Authorization: Bearer {key}",
            "--checks=not_a_server_error",
            "--phases=fuzzing",
            "--seed=1",
        ]
        command += [
            f"--max-examples={os.environ.get('EXAMPLES', '12')}",
            "--generation-database=none",
            "--suppress-health-check=all",
        ]
        result = subprocess.run(
            [*command, "--request-timeout=120"], cwd=tmp_path, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout[-6000:] + result.stderr
        assert console.sql("SELECT 1 FROM audit_log WHERE token_id IS NOT NULL")


def test_posts_get_a_503_while_kafka_is_away_and_are_taken_once_it_is_back(deployment, servers, builder):
    names = {"kafka": deployment.variables["KAFKA"], "topic_prefix": deployment.variables["TOPIC_PREFIX"]}
    with Console(deployment.variables["DATABASE_URL"], builder, **names) as console:
        send = partial(
            console.user("lead", "admin").call, "POST", "/v1/posts", posts=[{"id": 1, "text": "hi"}]
        )
        assert send().json()["accepted"] == 1
        os.kill(servers.kafka.pid, signal.SIGKILL)
        eventually(lambda: not servers.kafka.running(), "Kafka to end")
        assert send().status_code == 503
        servers.kafka.start()
        assert send().json()["accepted"] == 1
