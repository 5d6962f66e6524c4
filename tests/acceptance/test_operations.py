"""Running a deployment: chaos, metrics, stalls, dead letters, evaluation, backups and the compose file."""

import asyncio
import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import yaml
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource
from prometheus_client.parser import text_string_to_metric_families

from storage.tables import metadata
from tests.support.deployment import Deployment, eventually, json_lines, sql
from tests.support.feeds import INSULTS, mixed_feed
from upstander.core.home import default_cache

pytestmark = pytest.mark.unmigrated

ROOT = Path(__file__).parents[2]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_short_chaos_run_changes_nothing():
    command = [sys.executable, "-m", "benchmarks.chaos", "--posts", "4000", "--rounds", "1"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=800)
    assert result.returncode == 0 and result.stdout.count("ok  ") == 5, result.stdout + result.stderr


def test_compose_files_commands_as_plain_processes(deployment):
    """With loopback and free ports in place of the containers' own."""
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    assert [name for name, service in services.items() if "ports" in service] == ["console"]
    assert "/healthz" in services["console"]["healthcheck"]["test"][-1]  # a backlog fails /readyz
    console, worker, metrics = (str(free_port()) for _ in range(3))
    deployment.variables |= {"LOG_FORMAT": "json", "CONSOLE_URL": f"http://127.0.0.1:{console}"}
    deployment.run(*services["migrate"]["command"])
    for name, port in (("worker", worker), ("console", console)):
        local = {"0.0.0.0": "127.0.0.1", "8000": port, "9464": metrics}
        deployment.start(*(local.get(word, word) for word in services[name]["command"]))
        check = [
            sys.executable,
            *(word.replace("8000", port) for word in services[name]["healthcheck"]["test"][2:]),
        ]
        eventually(
            lambda check=check: subprocess.run(check, capture_output=True).returncode == 0, name, pause=1
        )

    posts, hostile = mixed_feed("t", 4)
    deployment.ingest([*posts, {"id": "fr", "text": "bonjour", "language": "fr"}])
    deployment.produce([b"not json"])
    deployment.settled()
    with httpx.Client(trust_env=False, timeout=60) as client:
        assert client.get(f"http://127.0.0.1:{console}/metrics").status_code == 401
        assert client.get(f"http://127.0.0.1:{worker}/healthz").text == "ok"
        families = text_string_to_metric_families(client.get(f"http://127.0.0.1:{metrics}/metrics").text)
    values = {
        sample.name.removeprefix("upstander_"): sample.value
        for family in families
        for sample in family.samples
    }
    expected = {"posts_total": 81, "flagged_posts_total": 14, "unsupported_posts_total": 1, "dead_letters": 1}
    expected |= {"lag_posts": 0, "batch_size_sum": 82, "post_to_alert_seconds_count": len(hostile)}
    assert values.items() >= expected.items()
    watched = "".join(p.read_text() for p in (ROOT / "dashboards" / "monitoring").rglob("*.*"))
    assert set(re.findall(r"upstander_(?!feed_)(\w+)", watched)) <= values.keys()
    assert deployment.alerts()[0]["link"].startswith(f"http://127.0.0.1:{console}/incidents/")
    assert {"timestamp", "level", "logger", "message"} <= json_lines(deployment.log())[0].keys()
    assert "/welcome?token=" in deployment.output()

    # A dead letter that can be read now, as after a fix to a model.
    deployment.sql(
        """INSERT INTO dead_letters (topic, partition, "offset", sent_at, value, reason)
        VALUES ('posts', 0, 999, now(), '{"id": "late", "text": "hello"}', 'could not be scored')"""
    )
    assert "still cannot be read: 1" in deployment.run("dead-letters", "replay", "--all", check=False).stderr
    [letter] = json_lines(deployment.run("dead-letters", "list", "--json").stdout)
    assert letter["value"] == "not json"
    deployment.run("dead-letters", "discard", letter["id"])
    totals = deployment.settled()
    assert (totals["received"], totals["dead_letters"]) == (82, 0)

    assert json.loads(deployment.run("erase", "t0-person-1", "--json").stdout)["posts"] == 1
    deployment.ingest(posts)
    deployment.settled()
    assert [tuple(row) for row in deployment.sql("SELECT text, erased FROM posts WHERE id = 't0-1'")] == [
        ("", True)
    ]


STALLS = {
    "agent has not finished": "await asyncio.gather(dog.watch(none), (await dog.timed('a', stuck)([]))())",
    "agent has not read": "await asyncio.gather(dog.watch(none), dog.timed('detect', asyncio.sleep)(60))",
    "event loop has stopped": "asyncio.create_task(dog.watch(none)); await asyncio.sleep(1); time.sleep(60)",
    "not reading them": "await dog.watch(lambda: asyncio.sleep(0, 5))",
}


@pytest.mark.parametrize("fault", STALLS)
def test_a_worker_that_makes_no_progress_ends(fault):
    program = f"""
import asyncio, time
from streams.agents.watchdog import Watchdog
async def none(): return 0
async def stuck(records): return lambda: asyncio.sleep(60)
async def main():
    dog = Watchdog(2)
    {STALLS[fault]}
asyncio.run(main())"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=50)
    assert result.returncode == 1 and fault in result.stderr


def test_topics_get_their_retention_and_keep_their_other_settings(deployment):
    async def settings(change=None):
        admin = AIOKafkaAdminClient(bootstrap_servers=deployment.variables["KAFKA"])
        await admin.start()
        try:
            if change:
                await admin.alter_configs([ConfigResource("topic", deployment.topic("posts"), change)])
            [answer] = await admin.describe_configs([ConfigResource("topic", deployment.topic("posts"))])
            return {entry[0]: entry[1] for entry in answer.resources[0][-1]}
        finally:
            await admin.close()

    assert asyncio.run(settings())["retention.ms"] == str(7 * 86_400_000)
    asyncio.run(settings({"retention.ms": "-1", "max.message.bytes": "123456"}))
    deployment.run("migrate")
    assert asyncio.run(settings())["retention.ms"] == "-1"
    deployment.run("migrate", TOPIC_DAYS="2")
    eventually(lambda: asyncio.run(settings())["retention.ms"] == str(2 * 86_400_000), "the new retention")
    assert asyncio.run(settings())["max.message.bytes"] == "123456"


def dump(url):
    return {name: sorted(map(repr, sql(url, f"SELECT * FROM {name}"))) for name in metadata.tables}


@pytest.fixture
def decided(console):
    console.pile_on("real", text=INSULTS[1])
    console.pile_on("mistaken", victim="ben", text="what time does it start?")
    console.deliver()
    mod = console.user()
    mod.act(console.incident_in("mistaken"), "flag-corrections", post_id="p8", abusive=False)
    mod.decide(console.incident_in("real"))
    mod.decide(console.incident_in("mistaken"), "dismissed")
    return console


def test_evaluating_on_decisions_reports_agreement_and_changes_nothing(decided, tmp_path):
    before = dump(decided.database_url)
    deployment = Deployment(tmp_path, {"DATABASE_URL": decided.database_url, "COMPACT_ONLY": "true"})
    report = deployment.run("evaluate", "--decided").stdout
    assert "16 examples, of which 8 are abusive" in report
    assert "| installed | 1.000 " in report
    assert dump(decided.database_url) == before


def test_database_restored_from_the_runbooks_backup_is_whole(decided, postgres, tmp_path):
    [commands] = re.findall(r"```sh\n(pg_dump .*?)```", (ROOT / "docs" / "runbook.md").read_text(), re.DOTALL)
    sql(postgres.url, "CREATE DATABASE restored")
    restored = postgres.url.replace("/upstander?", "/restored?")
    variables = {"DATABASE": decided.database_url, "EMPTY_DATABASE": restored}
    env = {name: url.replace("+asyncpg", "") for name, url in variables.items()}
    env["PATH"] = f"{default_cache()}/postgresql-18/bin:/usr/bin:/bin"
    subprocess.run(["sh", "-ec", commands], env=env, cwd=tmp_path, check=True)
    assert dump(restored) == dump(decided.database_url)
    deployment = Deployment(tmp_path, {"DATABASE_URL": restored, "CONSOLE_URL": decided.url})
    assert len(deployment.incidents()) == 2
    assert "/welcome?token=" in deployment.run("invite", "after-the-restore").stdout  # sequences go on
    with pytest.raises(Exception, match="append-only"):
        sql(restored, "DELETE FROM audit_log")
