"""Episodes that the gate has passed and the cascade has not opened."""

from datetime import timedelta
from functools import partial

import pytest

from storage.metrics.counts import totals
from storage.pipeline import episodes
from storage.review import queue
from streams.agents.commit import commit
from streams.agents.roles import Roles
from streams.assessor import Assessor
from streams.jobs.housekeeping import enforce_retention
from tests.support.feeds import START
from tests.support.pipeline import stored
from upstander.core.record import Record


def grumble(console, thread="news"):
    """Two jabs at a public figure: worth reading, and of no kind."""
    console.script.say("desk", thread=thread, id=thread, text="the minister spoke")
    for name in ("al", "bo"):
        console.script.say(
            f"{thread}-{name}",
            0.1,
            hostility=1,
            aim="figure",
            thread=thread,
            parent_id=thread,
            text="what a genius",
        )


def transact(console, work, **arguments):
    return console.run(lambda database: database.run_with_retry(partial(work, **arguments)))


def detect(console, count=1):
    """Take the script's last posts through the detect agent alone. Returns the requests for roles."""
    transact(console, commit, scored=console.script.posts[-count:], sent={})
    return requests(console)


def requests(console):
    return [key for (key,) in console.sql("DELETE FROM outbox WHERE channel = 'flagged' RETURNING key")]


@pytest.fixture
def candidate(console):
    grumble(console)
    assert console.deliver() == []
    requests(console)
    [(found, size)] = console.sql("SELECT id, size FROM incidents WHERE severity IS NULL")
    assert size == 3
    return found


def test_a_candidate_is_seen_nowhere(console, candidate):
    admin = console.user("lead", "admin")
    assert admin.found() == admin.found(q="genius") == admin.ok("GET", "/v1/exports/incidents.json") == []
    assert admin.ok("POST", "/v1/claims")["incident"] is None
    assert admin.ok("GET", "/v1/overview")["total"]["backlog"] == 0
    assert not any(admin.person("news-al")["totals"].values())
    for method, path in (("GET", ""), ("GET", "/posts"), ("PUT", "/claim")):
        assert admin.refused(method, f"/v1/incidents/{candidate}{path}") == "not_found"
    assert "Open <small>0</small>" in admin.get("/incidents").text
    assert transact(console, queue.counts)["open"] == 0
    assert transact(console, totals).items() >= {"incidents": 0, "lag": 0}.items()
    assert console.sql("SELECT 1 FROM evidence UNION SELECT 1 FROM participants") == []


def test_a_long_incident_waits_for_posts_to_share_a_reading_until_enough_have_come(console):
    def waits(new):
        for _ in range(new):
            console.script.say("passer-by", parent_id="t")
        transact(console, commit, scored=console.script.posts[-new:], sent={})
        return console.sql("SELECT due_at FROM outbox WHERE channel = 'flagged'")[0][0]

    console.script.say("ana", id="t")
    console.script.crowd(4, 0.9, parent_id="t")
    console.deliver()
    console.sql("UPDATE incidents SET size = 600")
    requests(console)
    [(before,)] = console.sql("SELECT now()")
    assert waits(1) == waits(1) >= before + timedelta(seconds=1)
    console.sql("UPDATE outbox SET due_at = now() + interval '1 hour'")
    assert waits(150) <= console.sql("SELECT now()")[0][0]


def test_only_a_notable_post_has_a_candidate_read_again_and_its_clock_starts_when_it_opens(
    console, builder, candidate
):
    console.sql("UPDATE incidents SET opened_at = '2020-01-01', waiting_since = '2020-01-01'")
    console.script.say("passer-by", thread="news", parent_id="news")
    assert detect(console) == [] and transact(console, totals)["lag"] == 0

    console.script.say("another", thread="news", id="harmless")
    console.script.say("ana", thread="news", id="opener", distress=True)
    sent = {("default", "harmless"): START, ("default", "opener"): START + timedelta(seconds=1)}
    transact(console, commit, scored=console.script.posts[-2:], sent=sent)
    console.run(
        lambda database: Roles(database, builder).assess([Record("", 0, 0, START, None, candidate.encode())])
    )
    assert console.sql("SELECT caused_at FROM outbox WHERE channel = 'alerts'") == [
        (sent["default", "opener"],)
    ]
    assert console.sql(
        "SELECT least(opened_at, waiting_since) > now() - interval '1 hour' FROM incidents"
    ) == [(True,)]

    requests(console)
    console.script.say("friend", thread="news", parent_id="news")
    assert detect(console) == [candidate]


def test_a_harmless_post_that_comes_while_a_candidate_opens_is_not_left_out(console, builder, candidate):
    assessor = Assessor(builder)

    async def read(database):
        [plan] = await database.run_with_retry(partial(assessor.plans, ids=[candidate]))
        return await assessor.read(database.run_with_retry, plan)

    console.script.say("ana", thread="news", distress=True)
    detect(console)
    first = console.run(read)
    console.script.say("passer-by", thread="news", id="late")
    assert detect(console) == [candidate]
    second = console.run(read)  # by another worker, which does not know that it has opened

    for assessment in (first, second):
        transact(console, assessor.save, assessments=[assessment])
    assert requests(console) == [candidate] and transact(console, episodes.unassessed)[0].opened
    assert [alert.type for alert in console.deliver()] == ["incident.opened"]
    assert console.run(stored)[candidate].posts[-1].id == "late"


def test_a_candidate_merged_into_an_incident_is_not_announced(console):
    console.script.say("ana", thread="diary", distress=True)
    grumble(console)
    [opened] = console.deliver()
    console.script.say("ana", thread="news", distress=True)
    alerts = console.deliver()
    assert {(alert.type, alert.incident_id) for alert in alerts} == {("incident.updated", opened.incident_id)}
    assert alerts[0].incident.thread_ids == ["diary", "news"]


@pytest.mark.parametrize("known_to_be_open", [True, False])
def test_an_incident_merged_into_a_candidate_goes_on_under_its_id(
    console, builder, candidate, known_to_be_open
):
    console.script.say("ana", thread="diary", distress=True, text="goodbye everyone")
    [opened] = console.deliver()
    mod, old = console.user(), opened.incident_id
    mod.ok("POST", f"/v1/incidents/{old}/notes", text="rang her")
    decision = mod.decide(old, "escalated")
    mod.ok("PUT", f"/v1/incidents/{old}/claim")
    before = mod.incident(old)
    console.deliver()

    console.script.say("ana", thread="news", distress=True)
    if known_to_be_open:
        detect(console)
        assert mod.found(q="goodbye") == [candidate]  # before the roles agent has run
    else:  # it opened just as the detect agent merged it
        console.sql(f"UPDATE incidents SET severity = NULL WHERE id = '{old}'")
        detect(console)
        console.sql(f"UPDATE incidents SET severity = 'high' WHERE id = '{old}'")
    alerts = [(alert.type, alert.incident_id) for alert in console.deliver()]
    assert alerts[:2] == [("incident.opened", candidate), ("incident.merged", old)]
    after = mod.incident(candidate)
    kept = ("status", "holder", "opened_at", "waiting_since")
    assert [after[name] for name in kept] == [before[name] for name in kept]
    assert (mod.found(), after["threads"], after["history"][-1]["text"]) == ([candidate], 2, "rang her")
    mod.ok("POST", f"/v1/decisions/{decision['id']}/undo")


def test_retention_deletes_a_candidate_only_once_it_cannot_grow(console, candidate):
    console.script.say("ana", thread="diary", distress=True)
    console.deliver()

    def left():
        console.run(partial(enforce_retention, settings=console.settings))
        return {name for (name,) in console.sql("SELECT id FROM episodes")}

    console.sql("UPDATE episodes SET last_attack = now() - interval '15 days'")
    assert candidate in left()  # a backlog, whose next post may be on its way
    console.sql("UPDATE incidents SET assessed_at = now() - interval '15 days'")
    console.sql("UPDATE episodes SET last_attack = now()")
    assert candidate in left()
    console.sql("UPDATE episodes SET last_attack = now() - interval '15 days'")
    assert left() == {console.incident_in("diary")}


def test_erasure_covers_a_candidate_and_does_not_count_it(console, candidate):
    console.sql("UPDATE episodes SET targets = '{desk}'")
    done = console.user("lead", "admin").ok("POST", "/v1/erasures", platform="default", author_id="desk")
    assert (done["posts"], done["incidents"]) == (1, 0)
    assert "desk" not in str(console.sql("SELECT * FROM episodes"))
    assert requests(console) == [candidate] and console.deliver() == []
