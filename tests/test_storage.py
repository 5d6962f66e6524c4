"""The stream's steps on real Postgres, without Kafka."""

import asyncio
import threading
from dataclasses import asdict, replace
from datetime import timedelta
from functools import partial

import pytest
from alembic import command
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import MetaData, text

from detectors.scan import scan
from storage import schema
from storage.database import connect_once
from storage.metrics.counts import totals
from storage.pipeline import episodes
from storage.privacy import retention
from streams.agents.detect import Detect, commit
from streams.agents.roles import Roles
from tests.console import Console
from tests.deployment import sql
from tests.feeds import START, Script
from tests.pipeline import deliver, run, stored
from tests.strategies import feeds
from upstander.core.errors import UpstanderError
from upstander.core.record import Record
from upstander.feeds.messages import Messages


def test_database_of_the_first_release_opens_whole(database_url, reporter):
    script = Script()
    script.say("ana", id="t", text="我的视频")
    for author, score in [(None, 0.9), ("troll", 0.9), (None, 0.02), (None, 0.95), *[(None, 0.9)] * 4]:
        script.say(author, score, parent_id="t")
    [(episode, context)] = scan(script.posts)
    incident = reporter.report(episode, context)

    async def write_as_released():
        async with connect_once(database_url) as connection:
            await connection.run_sync(lambda sync: command.upgrade(schema.alembic_config(sync), "0001"))
            old = MetaData()
            await connection.run_sync(old.reflect)
            size, link = len(incident.posts), {"incident_id": episode.id, "platform": "default"}
            sets = {name: sorted(getattr(episode, name)) for name in ("threads", "targets", "reasons")}
            rows = {
                "posts": list(map(asdict, script.posts)),
                "episodes": [asdict(episode) | sets],
                "incidents": [
                    incident.model_dump() | {"revision": episode.revision, "size": size, "announced": "x"}
                ],
                "participants": [
                    p.model_dump() | link | {"position": i} for i, p in enumerate(incident.participants)
                ],
                "evidence": [link | {"post_id": post.id, "role": post.role} for post in incident.posts],
            }
            for name, values in rows.items():
                await connection.execute(old.tables[name].insert(), values)

    asyncio.run(write_as_released())
    unaimed = [post.model_copy(update={"aimed_at": None}) for post in incident.posts]
    assert run(database_url, stored) == {episode.id: incident.model_copy(update={"posts": unaimed})}
    with Console(database_url, reporter) as console:
        mod = console.user()
        assert mod.found(q="视频", language="en") == [episode.id]
        assert (
            mod.incident(episode.id)["attacks"] == 7 and mod.ok("GET", "/v1/overview")["total"]["posts"] == 9
        )
        mod.decide(episode.id)
        console.script = script
        script.say("passer-by", parent_id="t")
        alerts = console.deliver()
        assert alerts[0].revision > episode.revision and mod.incident(episode.id)["status"] == "confirmed"


def test_migrations_make_exactly_the_declared_tables_and_a_later_database_is_refused(database_url):
    async def compare(database):
        async with database.transaction() as connection:
            await connection.run_sync(lambda sync: command.check(schema.alembic_config(sync)))

    run(database_url, compare)
    sql(database_url, f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(UpstanderError, match="later version"):
        run(database_url, compare)


@settings(max_examples=30)
@given(feed=feeds(), size=st.integers(1, 12))
def test_stream_agrees_with_scan_however_the_feed_is_batched(database_url, reporter, feed, size):
    async def scenario(database):
        for start in range(0, len(feed), size):
            await deliver(database, reporter, feed[start : start + size])
        assert await deliver(database, reporter, feed) == []
        return await stored(database)

    sql(database_url, "DROP SCHEMA public CASCADE")
    sql(database_url, "CREATE SCHEMA public")
    assert run(database_url, scenario) == {
        episode.id: reporter.report(episode, context) for episode, context in scan(feed)
    }


def test_two_workers_running_one_batch_at_once_count_it_once(database_url, reporter):
    script = Script()
    script.crowd(20, 0.9)

    async def scenario(database):
        alerts = await asyncio.gather(*(deliver(database, reporter, script.posts) for _ in range(3)))
        return [alert.type for batch in alerts for alert in batch]

    assert run(database_url, scenario) == ["incident.opened"]
    assert sql(database_url, "SELECT max(posts) FROM tallies")[0][0] == 20


def test_incidents_that_prove_to_be_one_episode_are_merged_and_say_so(database_url, reporter):
    script = Script()
    for thread in ("a", "b"):
        script.say("troll", 0.9, threat=True, thread=thread, parent_id=f"root-{thread}")
    for thread in ("a", "b"):
        script.say("ana", thread=thread, id=f"root-{thread}")

    async def scenario(database):
        return (
            await deliver(database, reporter, script.posts[:2]),
            await deliver(database, reporter, script.posts[2:]),
            await stored(database),
        )

    opened, later, standing = run(database_url, scenario)
    assert [alert.type for alert in opened] == ["incident.opened"] * 2
    [kept] = standing.values()
    assert kept.thread_ids == ["a", "b"]
    assert {(alert.type, alert.merged_into) for alert in later} == {
        ("incident.updated", None),
        ("incident.merged", kept.id),
    }


def test_expiry_erases_context_but_keeps_evidence_and_the_count(database_url, reporter):
    script = Script()
    script.say("ana", thread="calm", text="context", author_name="Ana")
    script.say("ben", thread="hostile", text="evidence")
    script.say("troll", 0.9, thread="hostile", text="threat", threat=True)

    async def scenario(database):
        await deliver(database, reporter, script.posts)
        assert not await database.run_with_retry(partial(retention.expire_context, age=timedelta(hours=1)))
        assert await database.run_with_retry(
            lambda connection: connection.scalar(text("SELECT min(text) FROM posts"))
        )
        await database.run_with_retry(partial(retention.expire_context, age=timedelta(0)))
        await deliver(database, reporter, script.posts)
        return await database.run_with_retry(totals)

    assert run(database_url, scenario)["received"] == 3
    rows = sql(database_url, "SELECT text, author_name FROM posts ORDER BY arrival")
    assert list(map(tuple, rows)) == [("", None), ("evidence", None), ("threat", None)]


def test_a_slow_report_does_not_hold_up_another_incidents(database_url, reporter, monkeypatch):
    script, released, report = Script(), threading.Event(), reporter.report
    for name in ("slow", "quick"):
        script.say("troll", 0.99, thread=name, threat=True)

    def held(episode, context):
        assert "quick" in episode.threads or released.wait(60)
        return report(episode, context)

    async def scenario(database):
        await database.run_with_retry(partial(commit, scored=script.posts, rejects=[], sent={}))
        roles, owed = Roles(database, reporter), await database.run_with_retry(episodes.unassessed)
        named = {min(e.threads): [Record("flagged", 0, 0, START, None, e.id.encode())] for e in owed}
        slow = asyncio.gather(roles.report(named["slow"]), roles.report(named["slow"]))
        await roles.report(named["quick"])
        early = [incident.thread_ids for incident in (await stored(database)).values()]
        released.set()
        await slow
        return early, len(await stored(database))

    monkeypatch.setattr(reporter, "report", held)
    assert run(database_url, scenario) == ([["quick"]], 2)


def test_post_that_breaks_scoring_is_a_dead_letter_but_a_broken_model_stops_the_batch(
    database_url, compact, monkeypatch
):
    records = [Record("posts", 0, i, START, None, b'{"id": %d, "text": "hello"}' % i) for i in range(5)]
    judge = compact.judge

    def fragile(batch):
        if any(post.id in ("3", "9") for post in batch):
            raise ValueError("hello")
        return judge(batch)

    async def detect(database, batch):
        finish = await Detect(database, compact, Messages({}))(batch)
        await finish()

    monkeypatch.setattr(compact, "judge", fragile)
    run(database_url, lambda database: detect(database, records))
    monkeypatch.setattr(compact, "check", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run(
            database_url,
            lambda database: detect(database, [replace(records[0], value=b'{"id": 9, "text": ""}')]),
        )

    assert [row[0] for row in sql(database_url, "SELECT id FROM posts ORDER BY id")] == ["0", "1", "2", "4"]
    letters = sql(database_url, 'SELECT "offset", reason FROM dead_letters')
    assert list(map(tuple, letters)) == [(3, "could not be scored (ValueError)")]
