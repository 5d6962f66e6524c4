"""Each kind of incident in the queue, the API, alerts and exports."""

import csv
import io
from functools import partial

import jsonschema
import pytest

from detectors.scan import scan
from storage.pipeline import posts
from streams.agents.detect import commit
from streams.delivery.chat import message
from streams.jobs.housekeeping import enforce_retention
from streams.jobs.user_reports import file_reports
from tests.support.console import Console
from tests.support.pipeline import stored
from upstander.cli.output import describe
from upstander.core.explanation import explanation
from upstander.core.incident import ALERT_ITEMS, alert_schema

GOODBYE = "i cannot go on, goodbye everyone"


def types(alerts):
    return [alert.type.removeprefix("incident.") for alert in alerts]


def test_posts_come_back_exactly_as_they_were_scored(console):
    console.script.say("troll", 0.9, threat=True, harms=("threat", "exposure"), quoting=True)
    console.script.say("ana", distress=True)
    console.script.say("pierre", None)
    console.deliver()
    read = partial(posts.by_id, platform="default", ids=[post.id for post in console.script.posts])
    assert console.run(lambda database: database.run_with_retry(read)) == console.script.posts


def test_quarrels_and_outrage_wait_in_their_own_tab_and_send_nothing(console):
    admin = console.user("lead", "admin")
    admin.ok("POST", "/v1/subscriptions", name="chat", url="json://hooks.test/", paused=True)
    console.script.quarrel("phones")
    console.script.outrage("minister")
    assert console.deliver() == []
    quarrel, outrage = console.incident_in("phones"), console.incident_in("minister")
    assert set(admin.found()) == set(admin.found(status="open", quiet=True)) == {quarrel, outrage}
    assert (admin.found(kind="quarrel"), admin.found(quiet=False)) == ([quarrel], [])
    waiting = admin.get("/incidents?status=open").text
    assert quarrel not in waiting and "Quarrels and outrage <small>2</small>" in waiting
    assert "incidents.csv?status=open&amp;quiet=false" in waiting
    assert quarrel in admin.get("/incidents?status=open&quiet=true").text
    assert admin.ok("GET", "/v1/overview")["total"]["backlog"] == 0
    assert admin.ok("POST", "/v1/claims")["incident"] is None
    assert admin.ok("POST", "/v1/claims?quiet=true&kind=outrage")["incident"]["id"] == outrage

    admin.act(quarrel, "role-corrections", author_id="kim", role="defender")
    admin.decide(quarrel, "dismissed")
    admin.decide(outrage, "escalated")
    console.script.say("kim", 0.9, thread="phones", parent_id=console.script.posts[7].id)
    assert console.deliver() == [] and admin.incident(quarrel)["status"] == "dismissed"
    console.script.quarrel("phones")
    assert console.deliver() == [] and console.sql("SELECT 1 FROM deliveries") == []
    assert admin.incident(quarrel)["status"] == "open"
    assert outrage in admin.get("/incidents?status=escalated").text


def test_a_quiet_incident_that_becomes_more_is_announced_as_opened(console):
    console.script.quarrel("phones")
    console.script.outrage("minister")
    console.deliver()
    admin = console.user("lead", "admin")
    admin.decide(console.incident_in("phones"), "dismissed")
    console.script.say("host", thread="phones", distress=True, text=GOODBYE)
    [alert] = console.deliver()
    assert (alert.type, alert.incident.status, alert.incident.quiet) == ("incident.opened", "open", False)

    admin.ok("POST", "/v1/reports", id="r1", post_id="minister")
    console.run(lambda database: database.run_with_retry(file_reports))
    assert types(console.deliver()) == ["opened"] and admin.found(quiet=True) == []


def test_a_setting_announces_quiet_incidents_and_one_that_was_announced_stays_so(database_url, builder):
    with Console(database_url, builder, quiet_alerts=True) as console:
        console.script.quarrel("phones")
        [alert] = console.deliver()
        assert (alert.type, alert.incident.kinds, alert.incident.severity) == (
            "incident.opened",
            ["quarrel"],
            "low",
        )
    with Console(database_url, builder) as console:
        console.user().decide(alert.incident_id)
        assert types(console.deliver()) == ["decided"]


def test_welfare_blames_nobody_and_new_distress_reopens_it(console):
    say, mod = console.script.say, console.user()
    post = say("ana", 0.6, distress=True, harms=("death",), text=GOODBYE, author_name="Ana")
    [alert] = console.deliver()
    jsonschema.validate(alert.model_dump(mode="json"), alert_schema())
    case = mod.incident(alert.incident_id)
    assert (case["kinds"], case["at_risk"], case["attackers"], case["attacks"]) == (
        ["welfare"],
        ["Ana"],
        0,
        0,
    )
    assert [(p.id, p.distress) for p in alert.incident.posts] == [(post, True)]
    assert [(p.role, p.at_risk) for p in alert.incident.participants] == [("bystander", True)]
    assert "At risk: Ana" in message(alert)[1] and "1 × distress" in describe(alert.incident)
    page = mod.get(f"/incidents/{case['id']}").text
    assert GOODBYE in page and not any(
        word in page for word in ("veiled", "Death wish", "Targeted harassment")
    )

    for author, text in (("ana", "tonight is the night"), ("ben", "me too, i want to die")):
        mod.decide(case["id"])
        say("friend", text="please call me")
        assert types(console.deliver()) == ["decided"]
        say(author, distress=True, text=text)
        alerts = console.deliver()
        assert types(alerts)[-1] == "reopened"
    assert types(alerts) == ["updated", "reopened"]
    assert len(mod.walk(f"/v1/incidents/{case['id']}/posts", flagged=True)) == 3


def test_distress_is_kept_as_a_flagged_post_is(console):
    say = console.script.say
    say("ana", id="1", distress=True, text=GOODBYE)
    say("ana", id="1", text="never mind", edited_at=console.script.now)
    say("ben", text="context")
    console.run(
        lambda database: database.run_with_retry(partial(commit, scored=console.script.posts, sent={}))
    )
    console.run(
        partial(enforce_retention, settings=console.settings.model_copy(update={"context_hours": 1e-9}))
    )
    assert console.sql("SELECT text FROM posts ORDER BY arrival") == [(GOODBYE,)]
    assert console.sql("SELECT text FROM versions") == [("never mind",)]


def test_a_new_harm_makes_an_update_due(console):
    console.pile_on("dance")
    console.script.say("dance-troll0", 0.9, thread="dance", parent_id="dance")
    console.deliver()
    console.script.say("dance-troll1", 0.9, thread="dance", parent_id="dance", harms=("rumour",))
    [alert] = console.deliver()
    assert (alert.type, alert.incident.harms) == ("incident.updated", ["rumour"])
    assert alert.incident.explanation.endswith("(rumours).")


def test_a_victim_outside_the_thread_is_shown_as_that(console):
    console.pile_on("video", attackers=0)
    console.script.crowd(
        8, 0.9, thread="video", parent_id="video", aim="private", harms=("sexual",), text="she is a slut"
    )
    [alert] = console.deliver()
    mod, sentence = (
        console.user(),
        "Opened because people joined in attacking somebody outside the thread (sexual abuse).",
    )
    [listed] = mod.walk("/v1/incidents")
    [whole] = mod.ok("GET", "/v1/exports/incidents.json")
    [row] = csv.DictReader(io.StringIO(mod.get("/v1/exports/incidents.csv").content.decode("utf-8-sig")))
    for shown in (listed, whole, row, mod.incident(listed["id"]), alert.incident.model_dump()):
        assert shown["explanation"] == sentence and shown["outside_victim"] in (True, "True")
    assert (row["kinds"], row["harms"], row["victim_ids"]) == ('["bullying"]', '["sexual"]', "[]")
    assert {name: whole["posts"][1][name] for name in ("aim", "hostility", "harms")} == {
        "aim": "private",
        "hostility": 2,
        "harms": ["sexual"],
    }
    assert "Victim: somebody outside the thread" in message(alert)[1]
    assert 'class="node victim outside"' in mod.get(f"/incidents/{listed['id']}").text
    mod.ok("PATCH", "/v1/me", language="zh")
    assert mod.incident(listed["id"])["explanation"] == "建立原因：帖子串之外的人遭到围攻（性羞辱）。"


def test_a_correction_settles_unclear_and_provoked(console):
    console.pile_on("dance")
    console.script.say("maybe", thread="dance")
    console.deliver()
    console.sql("UPDATE participants SET unclear = author_id = 'maybe', provoked = author_id = 'ana'")
    mod, case = console.user(), console.incident_in("dance")

    def marked():
        people = mod.walk(f"/v1/incidents/{case}/participants")
        return {(p["author_id"], mark) for p in people for mark in ("unclear", "provoked") if p[mark]}

    assert marked() == {("maybe", "unclear"), ("ana", "provoked")}
    assert all(word in mod.get(f"/incidents/{case}").text for word in (">Unclear<", ">Provoked<"))
    assert "unclear   maybe" in describe(console.run(stored)[case])
    for author in ("maybe", "ana"):
        mod.act(case, "role-corrections", author_id=author, role="defender")
    assert marked() == set()


@pytest.mark.parametrize("erased", ["troll", "witness"])
def test_a_post_that_only_repeats_abuse_is_harmless_everywhere_even_after_an_erasure(
    console, builder, erased
):
    abuse, say = "i will find you and break your legs", console.script.say
    console.pile_on("dance")
    source = say("troll", 0.95, thread="dance", parent_id="dance", threat=True, text=abuse)
    quote = say(
        "witness", 0.95, thread="dance", parent_id=source, threat=True, quoting=True, text=f'"{abuse}"'
    )
    [alert] = console.deliver()
    admin, case = console.user("lead", "admin"), alert.incident_id
    assert list(console.run(stored).values()) == list(scan(console.script.posts, builder))
    assert quote not in [post.id for post in alert.incident.posts]

    def shown():
        post = admin.walk(f"/v1/incidents/{case}/posts")[-1]
        return [post[name] for name in ("flagged", "threat", "hostility", "harms")], admin.incident(case)[
            "attacks"
        ]

    assert admin.walk(f"/v1/incidents/{case}/posts")[-1]["quotes"] == source
    assert shown() == ([False, False, 0, []], 9)
    admin.decide(case)
    admin.ok("POST", "/v1/erasures", platform="default", author_id=erased)
    console.deliver()
    assert shown() == ([False, False, 0, []], 9) and admin.incident(case)["status"] == "confirmed"


def test_an_alert_that_is_cut_keeps_the_explanation_and_whoever_is_at_risk(console, builder):
    console.pile_on("dance", attackers=ALERT_ITEMS + 20)
    console.script.say("ben", thread="dance", distress=True)
    [whole], [alert] = scan(console.script.posts, builder), console.deliver()
    cut = alert.incident
    assert len(cut.posts) == len(cut.participants) == ALERT_ITEMS
    assert cut.explanation == whole.explanation and cut.posts[0].distress
    assert [person.author_id for person in cut.participants[:2]] == ["ana", "ben"]


@pytest.mark.parametrize(
    ("facts", "causes"),
    [
        (
            (["bullying"], ["repeated", "sustained"], [], 4, False),
            "an attacker kept going after several people",
        ),
        ((["bullying"], ["threat"], ["death"], 1, False), "abuse was aimed at somebody (death wishes)"),
        ((["quarrel"], ["reported"], [], 0, False), "people traded abuse, and a user reported a post"),
        ((["welfare"], [], [], 0, False), "somebody may be at risk of harming themselves"),
    ],
)
def test_the_sentence_says_why(facts, causes):
    assert explanation(*facts) == f"Opened because {causes}."
