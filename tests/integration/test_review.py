"""Claiming, deciding and correcting, through the API."""

import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from detectors.research import corpora
from storage.pipeline.assessments import decay_growth
from tests.support.feeds import START


@pytest.fixture
def case(console):
    """The id of one pile-on."""
    console.pile_on("dance")
    console.deliver()
    return console.incident_in("dance")


def roles(incident):
    return {p["author_id"] or p["post_id"]: p["role"] for p in incident["participants"]["items"]}


def test_queue_goes_by_severity_then_growth_then_age_and_pages_without_gaps(console):
    for thread in ("old", "young"):
        console.pile_on(thread, victim=thread)
        console.deliver()
    console.script.now = datetime.now(UTC) - timedelta(minutes=30)
    console.pile_on("growing", victim="growing")
    console.threaten("threat", created_at=START)
    console.deliver()
    mod = console.user()
    expected = [console.incident_in(thread) for thread in ("threat", "growing", "old", "young")]
    assert [i["id"] for i in mod.walk("/v1/incidents", limit=1)] == mod.found() == expected
    assert [i["id"] for i in mod.walk("/v1/incidents", limit=3, sort="newest")][2:] == expected[:1:-1]
    assert mod.refused("GET", "/v1/incidents", cursor="WzFd") == "invalid"

    console.sql("UPDATE evidence SET created_at = created_at - interval '2 hours'")
    console.run(lambda database: database.run_with_retry(decay_growth))
    assert mod.found() == [expected[i] for i in (0, 2, 3, 1)]


def test_filters_and_search_in_both_languages(console):
    console.pile_on("zh", victim="小雨", text="你這個廢物，滚！", language="zh", platform="weibo")
    console.script.now += timedelta(days=30)
    console.pile_on("en", text="Such a LOSER, 100% fake_", author_name="Zoë")
    console.deliver()
    mod, zh, en = console.user(), console.incident_in("zh"), console.incident_in("en")
    mod.decide(en, "escalated")
    for filters, expected in [
        ({"q": "废物"}, [zh]),
        ({"q": "廢物"}, [zh]),
        ({"q": "滚"}, [zh]),
        ({"q": "物废"}, []),
        ({"q": "ＬＯＳＥＲ such"}, [en]),
        ({"q": '"loser such"'}, []),
        ({"q": '"a loser"'}, [en]),
        ({"q": "%"}, [en]),
        ({"q": "l_ser"}, []),
        ({"q": "'; DROP TABLE posts; --"}, []),
        ({"q": "", "severity": "", "since": ""}, [zh, en]),
        ({"platform": "weibo"}, [zh]),
        ({"language": "en"}, [en]),
        ({"status": "escalated"}, [en]),
        ({"severity": "critical"}, []),
        ({"participant": "小雨"}, [zh]),
        ({"participant": "zoë"}, [en]),
        ({"until": "2026-01-05"}, [zh]),
        ({"since": "2026-01-06"}, [en]),
    ]:
        assert set(mod.found(**filters)) == set(expected), filters
    for bad in ({"q": "a\0"}, {"q": "a b c d e f g h i"}, {"status": "x"}, {"until": "9999-12-31"}):
        assert mod.refused("GET", "/v1/incidents", **bad) == "invalid"

    console.script.say("ana", thread="en", id="en", text="a new caption", edited_at=console.script.now)
    console.deliver()
    assert (mod.found(q="caption"), mod.found(q="video")) == ([en], [zh])


def test_moderators_claiming_at_once_never_share_an_incident(console):
    for n in range(4):
        console.pile_on(f"t{n}", victim=f"v{n}")
    console.deliver()
    mods = [console.user(f"mod{n}") for n in range(6)]
    with ThreadPoolExecutor(6) as pool:
        claims = list(pool.map(lambda mod: mod.ok("POST", "/v1/claims")["incident"], mods))
    held = [claim["id"] for claim in claims if claim]
    assert len(held) == len(set(held)) == 4


def test_lease_keeps_others_out_until_it_expires(console, case):
    console.pile_on("other", victim="ben")
    console.deliver()
    first, second = console.user("first"), console.user("second")
    assert first.ok("POST", "/v1/claims")["incident"]["id"] == case
    decision = {"version": second.incident(case)["version"], "outcome": "dismissed", "reason": "x"}
    assert second.refused("POST", f"/v1/incidents/{case}/decisions", **decision) == "held"
    assert second.refused("PUT", f"/v1/incidents/{case}/claim") == "held"
    assert second.refused("DELETE", f"/v1/incidents/{case}/claim") == "held"

    console.sql("UPDATE incidents SET held_until = now() - interval '1 second'")
    assert second.ok("POST", "/v1/claims")["incident"]["id"] == case
    assert first.refused("POST", f"/v1/incidents/{case}/decisions", **decision) == "held"
    assert second.ok("POST", f"/v1/claims?after={case}")["incident"]["id"] == console.incident_in("other")
    assert first.incident(case)["holder"] is None


def test_decision_needs_a_reason_and_the_present_version(console, case):
    mod, path = console.user(), f"/v1/incidents/{case}/decisions"
    version = mod.incident(case)["version"]
    for reason in ({}, {"reason": " \n"}, {"reason": "\0"}, {"reason": "\ud800"}):
        assert mod.refused("POST", path, version=version, outcome="confirmed", **reason) == "invalid"
    console.script.say("dance-troll0", 0.99, threat=True, thread="dance", parent_id="dance")
    console.deliver()
    assert mod.refused("POST", path, version=version, outcome="dismissed", reason="x") == "stale"
    assert mod.incident(case)["status"] == "open"


def test_decisions_are_announced_undone_and_reopened_only_by_fresh_abuse(console, case):
    mod, other = console.user(), console.user("other")
    wrong = mod.decide(case, "dismissed")
    assert other.refused("POST", f"/v1/decisions/{wrong['id']}/undo") == "forbidden"
    mod.ok("POST", f"/v1/decisions/{wrong['id']}/undo")
    assert mod.refused("POST", f"/v1/decisions/{wrong['id']}/undo") == "conflict"
    right = mod.decide(case)
    console.script.say("passer-by", thread="dance", parent_id="dance", text="what song is this?", id="song")
    alerts = console.deliver()
    assert [(a.type, a.decision.outcome, a.incident.status) for a in alerts] == [
        ("incident.decided", "dismissed", "dismissed"),
        ("incident.undone", "dismissed", "open"),
        ("incident.decided", "confirmed", "confirmed"),
    ]

    console.script.say(
        "passer-by", 0.99, threat=True, thread="dance", id="song", text="die", edited_at=console.script.now
    )
    alerts += console.deliver()
    assert (alerts[-1].type, mod.incident(case)["status"]) == ("incident.reopened", "open")
    assert mod.refused("POST", f"/v1/decisions/{right['id']}/undo") == "conflict"
    revisions = [alert.revision for alert in alerts]
    assert revisions == sorted(set(revisions))


def test_undoing_an_escalation_does_not_close_over_abuse_that_came_since(console, case):
    mod = console.user()
    mod.decide(case, "dismissed")
    escalation = mod.decide(case, "escalated")
    console.script.say("dance-troll0", 0.99, threat=True, thread="dance", parent_id="dance")
    console.deliver()
    mod.ok("POST", f"/v1/decisions/{escalation['id']}/undo")
    assert mod.incident(case)["status"] == "open"


def test_of_several_at_once_each_is_decided_or_refused_on_its_own(console, case):
    console.pile_on("other", victim="ben")
    console.deliver()
    mod, other = console.user(), console.incident_in("other")
    seen = [{"id": i, "version": mod.incident(i)["version"]} for i in (case, other)] + [
        {"id": "?", "version": 1}
    ]
    console.user("rival").decide(case)
    results = mod.ok("POST", "/v1/decisions", incidents=seen, outcome="dismissed", reason="banter")
    assert [r["failure"] and r["failure"]["code"] for r in results] == ["stale", None, "not_found"]
    assert (mod.found(status="confirmed"), mod.found(status="dismissed")) == ([case], [other])


def test_corrections_outlast_new_reports_until_they_are_withdrawn(console, case):
    anonymous = console.script.say(None, 0.9, thread="dance", parent_id="dance")
    console.deliver()
    mod = console.user()
    mod.act(case, "role-corrections", author_id="dance-troll0", role="defender")
    mod.act(case, "role-corrections", post_id=anonymous, role="defender")
    mod.act(case, "role-corrections", author_id="absent", role="victim")
    mod.act(case, "flag-corrections", post_id=anonymous, abusive=False)
    console.script.say("dance-troll0", 0.99, threat=True, thread="dance", parent_id="dance")
    alert = console.deliver()[-1]
    corrected = {"dance-troll0": "defender", anonymous: "defender", "absent": "victim"}
    assert roles(mod.incident(case)).items() >= corrected.items()
    assert {p.author_id for p in alert.incident.participants if p.corrected} == {
        "dance-troll0",
        "absent",
        None,
    }
    assert anonymous not in [
        post["id"] for post in mod.walk(f"/v1/incidents/{case}/posts", flagged=True, limit=3)
    ]

    mod.act(case, "role-corrections", post_id=anonymous, role=None)
    assert roles(mod.incident(case))[anonymous] == "bystander"  # their one post is still cleared
    console.script.say(None, 0.95, thread="dance", id=anonymous, text="worse", edited_at=console.script.now)
    console.deliver()
    assert anonymous in [post["id"] for post in mod.walk(f"/v1/incidents/{case}/posts", flagged=True)]
    assert roles(mod.incident(case))[anonymous] == "assistant"


def test_merging_carries_corrections_and_notes_across(console):
    for thread in ("a", "b"):
        console.threaten(thread, victim=f"owner-{thread}", author=f"troll-{thread}")
    console.deliver()
    mod, kept, merged = console.user(), console.incident_in("a"), console.incident_in("b")
    mod.act(merged, "role-corrections", author_id="troll-b", role="defender")
    mod.ok("POST", f"/v1/incidents/{merged}/notes", text="they are quoting")
    for thread in ("a", "b"):
        console.script.say("ana", thread=thread, distress=True)
    console.deliver()
    assert mod.found() == [kept]
    assert roles(mod.incident(kept))["troll-b"] == "defender"
    assert mod.incident(kept)["history"][0]["text"] == "they are quoting"
    assert mod.get(f"/incidents/{merged}").headers["location"] == f"/incidents/{kept}"
    assert mod.refused("PUT", f"/v1/incidents/{merged}/claim") == "stale"


def test_overview_counts_posts_waits_and_decisions(console):
    for n in range(3):
        console.pile_on(f"t{n}", victim=f"v{n}")
    console.script.say("pierre", None, thread="french")
    console.deliver()
    console.sql("UPDATE incidents SET waiting_since = now() - interval '5 hours'")
    mod = console.user()
    mod.decide(console.incident_in("t0"))
    mod.decide(console.incident_in("t1"), "dismissed")
    mod.ok("POST", f"/v1/decisions/{mod.decide(console.incident_in('t2'))['id']}/undo")
    figures = mod.ok("GET", "/v1/overview", days=1)
    total = figures["total"]
    assert (total["posts"], total["backlog"], total["decisions"], total["share_dismissed"]) == (28, 1, 2, 0.5)
    assert total["flag_rate"] == pytest.approx(24 / 27)
    assert [total[name] // 3600 for name in ("oldest_wait_seconds", "median_decision_seconds")] == [5, 5]
    assert [period["backlog"] for period in figures["periods"]][-8::4] == [0, 3]


def test_exports_keep_ids_whole_and_formulas_inert(console, tmp_path):
    long_id = "4912345678901234567"
    console.pile_on(long_id, victim="=cmd|' /C calc'!A0", platform="@SUM(1)")
    console.deliver()
    mod, case = console.user(), console.incident_in(long_id)
    mod.act(case, "flag-corrections", post_id="p1", abusive=False)
    mod.act(case, "role-corrections", author_id=f"{long_id}-troll0", role="assistant")
    mod.act(case, "decisions", outcome="confirmed", reason="-1+1;=2")

    saved = mod.get("/v1/exports/incidents.csv", params={"q": "worthless"}).content
    assert saved.startswith(b"\xef\xbb\xbf")
    [row] = csv.DictReader(io.StringIO(saved.decode("utf-8-sig")))
    assert (json.loads(row["thread_ids"]), row["platform"], row["reason"]) == (
        [long_id],
        "'@SUM(1)",
        "'-1+1;'=2",
    )
    assert json.loads(row["victim_ids"]) == ["=cmd|' /C calc'!A0"]
    [whole] = mod.ok("GET", "/v1/exports/incidents.json")
    assert (whole["thread_ids"], len(whole["posts"]), whole["posts"][0]["text"]) == (
        [long_id],
        9,
        "my first video",
    )
    assert mod.ok("GET", "/v1/exports/incidents.json", status="open") == []

    (file := tmp_path / "corrections.jsonl").write_bytes(mod.get("/v1/exports/corrections.jsonl").content)
    assert [(row["id"], row["label"]) for row in corpora.labelled(corpora.read_rows(file))] == [("p1", 0)]
    roles_taught = [(row["text"], row["role"]) for row in corpora.read_rows(file) if row["role"]]
    assert roles_taught == [("you are worthless", "assistant")]
    assert "worthless" not in str(console.sql("SELECT * FROM audit_log"))
    assert console.sql("SELECT count(*) FROM audit_log WHERE action = 'export'") == [(4,)]
