"""Erasure, retention, and what is kept of edits."""

import asyncio
import json
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import pytest

from storage.pipeline import dead_letters, episodes
from storage.privacy import erasure
from storage.privacy.sweep import survey
from storage.tables import metadata
from streams.agents.commit import commit
from streams.agents.detect import Detect
from streams.assessor import Assessor
from streams.jobs.housekeeping import enforce_retention
from streams.tuning import Tuning
from tests.support.feeds import START
from tests.support.pipeline import deliver
from upstander.core.record import Record
from upstander.core.redaction import ERASED
from upstander.feeds.messages import Messages

SAMPLES = Path(__file__).parents[1] / "samples"
ID, NAME, TEXT = "u-8841", "王小雷Zed", "你这个没人要的 quokka"


def traces(console, *needles):
    """The tables that hold any of these, as text, as bytes or escaped."""
    spellings = {s.lower() for needle in needles for s in (needle, json.dumps(needle)[1:-1])}

    def holds(value):
        text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        return any(spelling in text.lower() for spelling in spellings)

    return {t for t in metadata.tables for row in console.sql(f"SELECT * FROM {t}") if any(map(holds, row))}


def reject(console, *values, start=0):
    letters = [
        (Record("posts", 0, start + i, START, None, value), "unreadable") for i, value in enumerate(values)
    ]
    console.run(lambda database: database.run_with_retry(partial(dead_letters.add, rejects=letters)))


def test_erasure_reaches_every_table_and_a_replay_brings_nothing_back(console, builder):
    admin, say = console.user("lead", "admin"), console.script.say
    admin.ok("POST", "/v1/subscriptions", name="chat", url="json://hooks.test/", paused=True)
    console.pile_on("dance")
    own = say(ID, 0.9, thread="dance", parent_id="dance", text=TEXT, author_name=NAME, words=("quokka",))
    say(ID, thread="dance", id=own, text="quokka is a nice word", edited_at=console.script.now)
    say(
        "fan",
        0.9,
        thread="dance",
        parent_id=own,
        text=f"{NAME.upper()}说得对 you idiot",
        words=("zed", "idiot"),
    )
    say("sharer", thread="elsewhere", text=f"look //@{NAME}:{TEXT}//@other:hello")
    say(None, 0.9, thread="inbox", threat=True, target_id=ID)
    say(ID, thread="same-id", platform="other", text="somebody else")
    console.deliver()
    case = console.incident_in("dance")
    admin.act(case, "role-corrections", author_id=ID, role="harasser")
    admin.act(case, "flag-corrections", post_id=own, abusive=True)
    admin.ok("POST", f"/v1/incidents/{case}/notes", text=f"{NAME} wrote {TEXT}")
    admin.act(case, "decisions", outcome="confirmed", reason=f"{NAME} led it")
    broken = json.dumps({"author_id": ID, "text": TEXT}).encode()[:-2]
    others = json.dumps({"author_id": "fan", "text": f"hi @{NAME}"}).encode()
    reject(console, broken, others, f"plain {NAME}".encode(), b"unrelated")
    assert traces(console, NAME, "quokka") >= {
        "posts",
        "versions",
        "participants",
        "passages",
        "notes",
        "decisions",
        "outbox",
        "deliveries",
        "dead_letters",
    }

    done = admin.ok("POST", "/v1/erasures", platform="default", author_id=ID)
    assert (
        done.items()
        >= {"posts": 1, "mentions": 2, "incidents": len(admin.found()), "dead_letters": 3}.items()
    )
    assert traces(console, NAME, "quokka", "zed") == set()
    assert console.sql(f"SELECT text FROM posts WHERE author_id = '{ID}'") == [("somebody else",)]
    console.sql("DELETE FROM posts WHERE platform = 'other'")
    assert traces(console, ID) == set()

    say(ID, 0.9, thread="backlog", text=TEXT, author_name=NAME)  # still in Kafka at the erasure
    replayed = [post for post in console.script.posts if post.platform == "default"]
    console.run(partial(deliver, builder=builder, batch=replayed))
    reject(console, broken, others)
    reject(console, broken, start=10)
    assert traces(console, ID, NAME, "quokka") == set()
    assert admin.incident(case)["status"] == "confirmed" and admin.found(q="quokka") == []
    assert console.sql("SELECT text FROM posts WHERE author_id = 'sharer'") == [
        (f"look {ERASED}//@other:hello",)
    ]
    assert (b"unrelated",) in console.sql("SELECT value FROM dead_letters")
    assert "Erased on request" in admin.get(f"/incidents/{case}").text

    say(ID, thread="later", distress=True, created_at=datetime.now(UTC) + timedelta(seconds=5))
    console.run(partial(deliver, builder=builder, batch=console.script.posts[-1:]))
    assert admin.found(participant=ID) == [console.incident_in("later")]


def test_erasure_reaches_actions_appeals_the_watchlist_and_links(team):
    admin, say = team.admin, team.script.say
    admin.ok("POST", "/v1/subscriptions", name="chat", url="json://hooks.test/", paused=True)
    admin.ok("PUT", "/v1/watchlist", platform="default", author_id=ID)
    team.pile_on("dance")
    picture, unrelated = f"https://cdn.test/{ID}/1.png", "https://cdn.test/cat.png"
    own = {"url": "https://forum.test/quokka", "media": ["https://cdn.test/quokka.png"], "author_name": NAME}
    say(ID, 0.9, id=f"{ID}:1", thread="dance", parent_id="dance", text=TEXT, **own)
    say("fan", thread="dance", id="near", url=f"https://forum.test/{ID}/1#2", media=[picture, unrelated])
    say("sharer", thread="far", id="far", url=f"https://forum.test/{ID}", media=[picture, unrelated])
    team.threaten("other", victim="ben")
    team.deliver()
    team.sql(f"UPDATE posts SET terms = '{{quokka}}' WHERE author_id = '{ID}'")
    case, policy = team.incident_in("dance"), {"policy": "bullying"}
    theirs = [{"type": "remove", "post_id": f"{ID}:1", **policy}, {"type": "warn", "author_id": ID, **policy}]
    taken = team.mod.decide(case, actions=theirs, roles=[{"author_id": ID, "role": "harasser"}])["actions"]
    others = [{"type": "warn", "author_id": "troll", **policy}]
    taken += team.mod.decide(team.incident_in("other"), actions=others)["actions"]
    for action, text in zip(taken, ("my quokka is ill", "sorry", f"{NAME} began it"), strict=True):
        named = f"{action['author_id']}/{action['type']}"
        admin.ok("POST", "/v1/appeals", id=named, action_id=action["id"], text=text)
        admin.ok("POST", f"/v1/appeals/{action['id']}/outcome", outcome="rejected", reason=f"ask {NAME}")
    assert traces(team, ID) >= {"actions", "appeals", "watchlist", "corrections", "deliveries"}
    assert admin.found(participant="小雷") == [case]

    admin.ok("POST", "/v1/erasures", platform="default", author_id=ID)
    assert traces(team, ID, NAME, "quokka", "sorry") == set() and admin.found(participant="小雷") == []
    assert team.sql("SELECT url, media FROM posts WHERE id IN ('near', 'far')") == [(None, [unrelated])] * 2
    assert [appeal["text"] for appeal in admin.walk("/v1/appeals", heard=True)] == [
        f"{ERASED} began it",
        "",
        "",
    ]
    assert [action["state"] for action in admin.incident(case)["actions"]] == ["standing"] * 2

    say("late", thread="dance", media=[picture])
    team.deliver()
    assert traces(team, ID) == set()


def test_erasure_reaches_a_name_that_a_moderator_typed(team):
    admin = team.admin
    admin.ok("POST", "/v1/subscriptions", name="chat", url="json://hooks.test/", paused=True)
    team.script.say(ID, thread="diary", author_name=NAME)
    team.pile_on("dance")
    team.deliver()
    case = team.incident_in("dance")
    admin.act(case, "role-corrections", author_id=f"@{NAME}", by_name=True, role="victim")
    admin.decide(case, actions=[{"type": "support", "author_id": NAME}])
    admin.ok("PUT", "/v1/watchlist", platform="default", author_id=NAME)
    assert traces(team, NAME) >= {"participants", "corrections", "actions", "passages", "deliveries"}

    admin.ok("POST", "/v1/erasures", platform="default", author_id=ID)
    assert traces(team, ID, NAME) == set()
    team.deliver()
    [(alias,)] = team.sql("SELECT alias FROM tombstones")
    assert traces(team, ID, NAME) == set() and admin.person(alias)["totals"]["confirmed"] == {"victim": 1}


def test_a_common_typed_name_is_doubtful_outside_their_incidents_and_a_real_id_is_left(team):
    for thread in ("near", "far", "real"):
        team.pile_on(thread, victim="will" if thread == "real" else f"owner-{thread}")
    team.script.say(ID, thread="near", author_name="Will Young")
    team.deliver()
    for thread, typed in (("near", "Will"), ("far", "Will"), ("real", "will")):
        team.mod.act(team.incident_in(thread), "role-corrections", author_id=typed, role="victim")
    erase = partial(team.admin.ok, "POST", "/v1/erasures", platform="default", author_id=ID, names=["Will"])

    def named():
        return [who[:6] for (who,) in team.sql("SELECT author_id FROM corrections ORDER BY id")]

    [left] = erase()["left"]
    assert named() == ["erased", "Will", "will"]
    erase(also=[left["place"]])
    assert named() == ["erased", "erased", "will"]


@pytest.mark.parametrize("written", [1, 3])
def test_somebody_who_posts_during_the_search_is_searched_for_again_with_no_lock(team, monkeypatch, written):
    say, surveys = team.script.say, []
    say(ID, text="hello")
    say("fan", thread="far", text=f"Zorblatt{'abc'[written - 1]} is here")
    team.deliver()
    team.sql("UPDATE posts SET context_since = now() - interval '1 hour'")

    async def while_they_post(*arguments):
        surveys.append(await survey(*arguments))
        if len(surveys) <= written:
            say(ID, author_name=f"Zorblatt{'abc'[len(surveys) - 1]}")
            await asyncio.wait_for(asyncio.to_thread(team.deliver), 30)
        return surveys[-1]

    monkeypatch.setattr(erasure, "survey", while_they_post)
    team.admin.ok("POST", "/v1/erasures", platform="default", author_id=ID)
    assert (len(surveys), traces(team, ID, "zorblatt")) == (min(written + 1, 3), set())


def test_an_assessment_begun_before_an_erasure_cannot_restore_the_name(console, builder):
    console.script.say(ID, distress=True, author_name=NAME)

    async def begin(database):
        await database.run_with_retry(partial(commit, scored=console.script.posts, sent={}))
        [episode] = await database.run_with_retry(episodes.unassessed)
        [plan] = await database.run_with_retry(partial(assessor.plans, ids=[episode.id]))
        return await assessor.read(database.run_with_retry, plan)

    assessor = Assessor(builder)
    assessment = console.run(begin)
    console.user("lead", "admin").ok("POST", "/v1/erasures", platform="default", author_id=ID)
    console.run(lambda database: database.run_with_retry(partial(assessor.save, assessments=[assessment])))
    assert [alert.type for alert in console.deliver()] == ["incident.opened"]
    assert traces(console, ID, NAME) == set()


def test_a_flagged_post_keeps_every_version_and_is_marked(console):
    say = console.script.say
    console.threaten("t")
    say("troll", 0.9, id="1", parent_id="t", threat=True, text="first threat")
    console.deliver()
    say("troll", 0.8, id="1", threat=True, text="second threat", edited_at=console.script.now)
    say("troll", id="1", text="have a nice day", edited_at=console.script.now)
    say("troll", id="1", text="", deleted=True)
    console.deliver()
    mod, case = console.user(), console.incident_in("t")
    *_, post = mod.walk(f"/v1/incidents/{case}/posts")
    assert (post["text"], post["flagged"], post["edited"], post["deleted"]) == (
        "second threat",
        True,
        True,
        True,
    )
    assert [(v["text"], v["flagged"]) for v in post["versions"]] == [
        ("first threat", True),
        ("have a nice day", False),
    ]
    assert all(
        text in mod.get(f"/incidents/{case}").text for text in ("Edited", "Deleted", "have a nice day")
    )


def test_retention_removes_what_has_had_its_time_and_never_an_incident_that_waits(console):
    for thread in ("closed", "waiting"):
        console.pile_on(thread, victim=thread, text=f"{thread}-insult", words=(f"{thread}-word",))
    console.script.say(
        "closed-troll0", thread="closed", id="p0", text="closed-edit", edited_at=console.script.now
    )
    console.script.say("loner", 0.9, thread="lone", text="lone-insult")
    console.deliver()
    mod = console.user()
    mod.ok("POST", f"/v1/incidents/{console.incident_in('closed')}/notes", text="closed-note")
    mod.decide(console.incident_in("closed"))
    console.deliver()
    reject(console, b"dead-letter")
    old = ("closed-insult", "closed-word", "closed-edit", "closed-note", "lone-insult", "dead-letter")

    def enforce(**periods):
        console.run(partial(enforce_retention, settings=console.settings.model_copy(update=periods)))

    enforce(context_hours=1e-9)
    assert all(traces(console, text) for text in old)
    enforce(incident_days=1e-7, dead_letter_days=1e-7)
    assert traces(console, *old) == set()
    assert mod.found(q="waiting-insult") == mod.found() == [console.incident_in("waiting")]
    assert console.sql("SELECT count(*) FROM posts WHERE text = 'waiting-insult'") == [(8,)]


def stream_cases(name):
    return [json.loads(line) for line in (SAMPLES / "stream" / f"{name}.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("stored_first", [18, 4, 1])
def test_no_trace_is_left_or_comes_back_however_much_was_still_in_kafka(console, compact, stored_first):
    rows, admin = stream_cases("erase"), console.user("lead", "admin")
    gone = [
        "uid77123456",
        "zorblatt",
        "張曉華",
        "张晓华",
        "marmalade",
        "quokka",
        "narwhal",
        "walrus",
        "nickname",
    ]

    def send(some, sent_at, start):
        records = [
            Record("posts", 0, start + i, sent_at, None, json.dumps(r).encode()) for i, r in enumerate(some)
        ]

        async def detect(database):
            for record in records:
                await (await Detect(database, Tuning(compact), Messages({}))([record]))()

        console.run(detect)
        console.deliver()

    early = datetime.now(UTC)
    send(rows[:stored_first], early, 0)
    admin.ok("POST", "/v1/erasures", platform="er", author_id="uid77123456")
    send(rows[stored_first:], early, stored_first)
    assert {needle: found for needle in gone if (found := traces(console, needle))} == {}

    late = [
        rows[4] | {"text": "＠zorblatt i will find you and kill you!", "edited_at": "2027-01-02T00:00:00Z"},
        rows[6] | {"id": "late", "thread_id": "t77"},
        rows[6] | {"id": "later", "thread_id": "t78", "text": "Zorblatt是傻逼"},
    ]
    send([*rows, *late], datetime.now(UTC), 100)
    assert {needle: found for needle in gone if (found := traces(console, needle))} == {}
    texts = dict(console.sql("SELECT id, text FROM posts"))
    assert (texts["o5"], texts["o7"]) == (f"{ERASED}是个傻逼", f"> {ERASED}\nlol what a loser")
    assert (len(texts), console.sql("SELECT count(DISTINCT reason) FROM dead_letters")) == (15, [(2,)])

    backdated = rows[1] | {"id": "new", "text": "i will kill you", "created_at": "2001-01-01T00:00:00Z"}
    send([backdated], datetime.now(UTC), 200)
    assert console.sql("SELECT author_id, text FROM posts WHERE id = 'new'") == [
        ("uid77123456", "i will kill you")
    ]


def test_what_is_doubtful_is_left_and_listed_until_an_admin_chooses_it(console):
    say, admin = console.script.say, console.user("lead", "admin")
    say("w-100200", id="t", author_name="Will", text="my first video")
    say("a", 0.9, id="threat", parent_id="t", threat=True, text="we will find you")
    say("b", id="lower", parent_id="t", text="will is a loser")
    say("c", id="sure", parent_id="t", text="poor Will, and hi @will")
    say("d", id="w-100200:1", thread="dm:w-100200:d", text="Kumquat Faceton is his other name")
    say("e", id="far", thread="far", text="I met ＫＵＭＱＵＡＴ  faceton")
    console.deliver()
    admin.ok("POST", "/v1/reports", id="by-w-100200", post_id="threat")
    admin.ok("POST", f"/v1/incidents/{console.incident_in('t')}/notes", text="Kumquat Faceton asked for help")
    erase = partial(admin.ok, "POST", "/v1/erasures", platform="default", author_id="w-100200")

    def texts():
        return dict(console.sql("SELECT id, text FROM posts"))

    before, shown = texts(), erase(preview=True)
    assert texts() == before and console.sql("SELECT * FROM tombstones") == []
    assert shown["changed"] == [{"place": "post:sure", "text": f"poor {ERASED}, and hi {ERASED}"}]
    assert {passage["place"] for passage in shown["left"]} == {"post:threat", "post:lower"}
    assert erase() == shown and shown["threads"] == 1 and traces(console, "w-100200") == set()

    again = erase(names=["Kumquat Faceton"], also=["post:lower"])
    assert (again["mentions"], again["notes"], again["doubtful"]) == (3, 1, 1)
    assert (texts()["threat"], texts()["lower"]) == ("we will find you", f"{ERASED} is a loser")
    assert traces(console, "kumquat", "faceton") == set()
    assert admin.refused("POST", "/v1/erasures", platform="defualt", author_id="a") == "invalid"
    assert (
        "Nothing of theirs" in admin.ok("POST", "/v1/erasures", platform="default", author_id="x")["warning"]
    )
    assert console.sql("SELECT count(*) FROM tombstones") == [(2,)]
