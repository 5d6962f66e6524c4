"""What is left as time passes, on a Postgres whose clock the test sets."""

from datetime import timedelta
from functools import partial

import pytest

from storage.metrics.counts import totals
from storage.tables import metadata
from streams.jobs.housekeeping import enforce_retention
from streams.jobs.user_reports import file_reports
from tests.integration.test_privacy import traces
from tests.support.console import Console
from tests.support.deployment import sql
from tests.support.feeds import START
from tests.support.pipeline import deliver

pytestmark = pytest.mark.unmigrated


@pytest.fixture
def console(database_url, builder):
    """Functions of our own come before Postgres's in the search path, so tables and queries use them."""
    name = sql(database_url, "SELECT current_database()")[0][0]
    sql(database_url, f"CREATE TABLE clock AS SELECT '{START}'::timestamptz AS moment")
    for function in ("now", "clock_timestamp"):
        sql(
            database_url,
            f"CREATE FUNCTION public.{function}() RETURNS timestamptz STABLE RETURN (TABLE clock)",
        )
    sql(database_url, f"ALTER DATABASE {name} SET search_path = public, pg_catalog")
    with Console(database_url, builder) as running:
        yield running


def wait(console, days):
    console.script.now += timedelta(days=days)
    console.sql(f"UPDATE clock SET moment = '{console.script.now}'")
    console.run(partial(enforce_retention, settings=console.settings))


def status(console):
    return console.run(lambda database: database.run_with_retry(totals))


def test_a_harmless_post_leaves_nothing_and_still_counts_once(console, builder):
    say = console.script.say
    say("quiet-person", id="calm", thread="calm-thread", target_id="their-friend", author_name="Quokka")
    say("ben", thread="diary", text="evidence")
    say("cai", thread="diary", text="distress", distress=True)
    console.deliver()
    wait(console, 2)
    assert traces(console, "quiet-person") == {"posts"}
    wait(console, 2)
    assert traces(console, "quiet-person", "their-friend", "quokka", "calm") == set()
    assert console.sql("SELECT text FROM posts ORDER BY arrival") == [("evidence",), ("distress",)]

    before = status(console)
    assert console.run(partial(deliver, builder=builder, batch=console.script.posts)) == []
    assert traces(console, "quiet-person") == set() and status(console) == before and before["received"] == 3


def test_a_post_that_has_gone_comes_back_when_it_is_reported_or_edited_into_a_threat(console):
    say = console.script.say
    say("ana", id="reported", thread="a")
    say("ben", id="edited", thread="b")
    console.deliver()
    wait(console, 4)
    report = console.user("lead", "admin").ok("POST", "/v1/reports", id="r", post_id="reported")
    assert report == {"post": "awaited"}
    say("ana", id="reported", thread="a")
    say("ben", 0.95, id="edited", thread="b", target_id="cai", threat=True, edited_at=console.script.now)
    console.deliver()
    console.run(lambda database: database.run_with_retry(file_reports))
    console.deliver()
    assert (status(console)["received"], status(console)["incidents"]) == (2, 2)


def test_an_erasure_holds_after_every_other_trace_of_the_post_has_gone(console, builder):
    console.script.say("u-8841002", text="a private matter")
    console.deliver()
    console.user("lead", "admin").ok("POST", "/v1/erasures", platform="default", author_id="u-8841002")
    for days in (4, 60):
        wait(console, days)
    assert console.sql("SELECT count(*) FROM posts") == console.sql("SELECT count(*) FROM seen") == [(0,)]
    again = console.script.posts[0].replace(arrived_at=console.script.now)
    console.run(partial(deliver, builder=builder, batch=[again]))
    assert traces(console, "u-8841002", "private matter") == set()


@pytest.mark.parametrize("merged", [False, True])
def test_a_low_incident_that_was_ever_decided_is_kept_as_long_as_any_decision(console, merged):
    for thread in ("kept", "decided", "undone"):
        console.threaten(thread, victim=f"owner-{thread}", author=f"troll-{thread}")
    console.deliver()
    mod, warning = console.user(), {"type": "warn", "author_id": "troll-decided", "policy": "bullying"}
    mod.decide(console.incident_in("decided"), actions=[warning])
    mod.undo(mod.decide(console.incident_in("undone")))
    for thread in ("kept", "decided")[not merged :]:
        console.script.say("ana", thread=thread, distress=True)
    console.deliver()
    for thread in ("decided", "undone"):
        mod.act(console.incident_in(thread), "severity-corrections", severity="low")
    assert len(mod.found(status="open", severity="low")) == 2

    def left():
        low = "SELECT count(*) FROM incidents WHERE severity = 'low'"
        return console.sql(f"{low} UNION ALL SELECT count(*) FROM actions")

    wait(console, 31)
    assert left() == [(1,), (1,)]
    wait(console, 150)
    assert left() == [(0,), (0,)]


def test_the_database_stops_growing_once_steady_traffic_has_outlasted_the_retention(console):
    sizes, script = [], console.script
    counts = " UNION ALL ".join(f"SELECT '{name}', count(*) FROM {name}" for name in metadata.tables)
    for step in range(14):
        script.crowd(10, thread=f"calm{step}", target_id=f"owner{step}")
        script.say(f"loner{step}", 0.9, thread=f"lone{step}")
        script.outrage(f"news{step}")
        console.pile_on(f"mob{step}", victim=f"victim{step}")
        console.deliver()
        moderator = console.user(f"mod{step}")
        moderator.decide(console.incident_in(f"mob{step}"))
        console.deliver()
        wait(console, 35)
        sizes.append(
            {name: size for name, size in console.sql(counts) if name not in ("audit_log", "accounts")}
        )
    assert sizes[-1] == sizes[-2] == sizes[-4] and sizes[-1]["incidents"] == 5
    assert status(console)["received"] == len(script.posts)
