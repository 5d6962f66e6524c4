"""The stream's steps on real Postgres, without Kafka."""

import asyncio
import threading
from dataclasses import replace
from functools import partial

import pytest
from alembic import command
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from detectors.scan import find_episodes, scan
from storage import schema
from storage.pipeline import episodes
from streams.agents.commit import commit
from streams.agents.detect import Detect
from streams.agents.roles import Roles
from streams.tuning import Tuning
from tests.support.deployment import sql
from tests.support.feeds import START, Script
from tests.support.pipeline import deliver, run, stored
from tests.support.strategies import feeds
from upstander.core.errors import UpstanderError
from upstander.core.record import Record
from upstander.feeds.messages import Messages


def test_migrations_make_exactly_the_declared_tables_and_a_later_database_is_refused(database_url):
    async def compare(database):
        async with database.transaction() as connection:
            await connection.run_sync(lambda sync: command.check(schema.alembic_config(sync)))

    run(database_url, compare)
    sql(database_url, f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(UpstanderError, match="later version"):
        run(database_url, compare)


@settings(max_examples=30, phases=[Phase.generate])  # shrinking on Postgres takes many minutes
@given(feed=feeds(), size=st.integers(1, 12))
def test_stream_agrees_with_scan_however_the_feed_is_batched(database_url, builder, feed, size):
    async def scenario(database):
        for start in range(0, len(feed), size):
            await deliver(database, builder, feed[start : start + size])
        assert await deliver(database, builder, feed) == []
        return await stored(database)

    sql(database_url, "TRUNCATE posts, episodes, tallies, volumes, outbox, seen CASCADE")
    streamed, scanned = run(database_url, scenario), {i.id: i for i in scan(feed, builder)}
    if size >= len(feed):
        assert streamed == scanned
    for episode, context in find_episodes(feed):
        if episode.id in streamed:  # an incident stays one, whatever later posts show
            expected = builder.build(replace(episode, opened=True), context)
            assert streamed.pop(episode.id).model_dump() == expected.model_dump()
        else:  # and harmless posts do not have a candidate read again
            assert episode.id not in scanned or episode.notable_revision < episode.revision
    assert streamed == {}


def test_an_answer_in_a_targets_other_thread_reaches_the_incident(database_url, builder):
    script = Script()
    script.say("ana", thread="diary", distress=True)
    script.say("friend", thread="note", id="note", target_id="ana")
    script.say("ana", thread="note", parent_id="note")

    async def scenario(database):
        for post in script.posts[:2]:
            await deliver(database, builder, [post])
        await database.run_with_retry(partial(commit, scored=script.posts[2:], sent={}))
        return await database.run_with_retry(episodes.unassessed)

    assert [episode.threads for episode in run(database_url, scenario)] == [{"diary"}]


def test_two_workers_running_one_batch_at_once_count_it_once(database_url, builder):
    script = Script()
    script.say("ana", id="t")
    script.crowd(20, 0.9, parent_id="t")

    async def scenario(database):
        alerts = await asyncio.gather(*(deliver(database, builder, script.posts) for _ in range(3)))
        return [alert.type for batch in alerts for alert in batch]

    assert run(database_url, scenario) == ["incident.opened"]
    assert sql(database_url, "SELECT revision FROM episodes")[0][0] == 19


def test_incidents_that_prove_to_be_one_episode_are_merged_and_say_so(database_url, builder):
    script = Script()
    for author, thread in (("ana", "a"), ("ben", "b"), ("ana", "b")):
        script.say(author, distress=True, thread=thread)

    async def scenario(database):
        return (
            await deliver(database, builder, script.posts[:2]),
            await deliver(database, builder, script.posts[2:]),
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


def test_a_slow_assessment_does_not_hold_up_another_incidents(database_url, builder, monkeypatch):
    script, released, build = Script(), threading.Event(), builder.read
    for name in ("slow", "quick"):
        script.say(name, thread=name, distress=True)
    script.crowd(50, thread="slow")  # a short one is read at once, on the event loop

    def held(episode, *others, **options):
        assert "quick" in episode.threads or released.wait(60)
        return build(episode, *others, **options)

    async def scenario(database):
        await database.run_with_retry(partial(commit, scored=script.posts, sent={}))
        roles, owed = Roles(database, builder), await database.run_with_retry(episodes.unassessed)
        named = {min(e.threads): [Record("flagged", 0, 0, START, None, e.id.encode())] for e in owed}
        slow = asyncio.gather(roles.assess(named["slow"]), roles.assess(named["slow"]))
        await roles.assess(named["quick"])
        early = [incident.thread_ids for incident in (await stored(database)).values()]
        released.set()
        await slow
        return early, len(await stored(database))

    monkeypatch.setattr(builder, "read", held)
    assert run(database_url, scenario) == ([["quick"]], 2)


def test_post_that_breaks_scoring_is_a_dead_letter_but_a_broken_model_stops_the_batch(
    database_url, compact, monkeypatch
):
    records = [Record("posts", 0, i, START, None, b'{"id": %d, "text": "hello"}' % i) for i in range(5)]
    judge = compact.judge

    def fragile(batch, **options):
        if any(post.id in ("3", "9") for post in batch):
            raise ValueError("hello")
        return judge(batch)

    async def detect(database, batch):
        finish = await Detect(database, Tuning(compact), Messages({}))(batch)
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
