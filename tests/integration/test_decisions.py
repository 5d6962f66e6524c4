"""What a decision covers, and what follows from a correction."""

import csv
import io

import pytest

from storage.paging import encode
from upstander.core.signals import AIMS


@pytest.fixture
def case(team):
    """The id of one pile-on."""
    team.pile_on("dance")
    team.deliver()
    return team.incident_in("dance")


def reply(team, author, score=0.9, **fields):
    return team.script.say(author, score, thread="dance", parent_id="dance", **fields)


def merge(team):
    for thread in "ab":
        team.script.say("ana", thread=thread, distress=True)
    team.deliver()


def types(alerts):
    return [alert.type.removeprefix("incident.") for alert in alerts]


def test_only_affirmed_roles_are_confirmed_and_they_go_with_their_decision(team, case):
    mod = team.mod

    def totals(author_id):
        return {basis: roles for basis, roles in mod.person(author_id)["totals"].items() if roles}

    guessed = totals("dance-troll1")
    made = mod.decide(case, roles=[{"author_id": "dance-troll0", "role": "harasser"}])
    assert totals("dance-troll0") == {"confirmed": {"harasser": 1}}
    assert totals("dance-troll1") == guessed and guessed.keys() == totals("ana").keys() == {"suggested"}
    mod.act(case, "role-corrections", author_id="dance-troll1", role="defender")
    assert totals("dance-troll1") == {"confirmed": {"defender": 1}}

    dismissal = mod.decide(case, "dismissed")
    assert totals("dance-troll0").keys() == totals("dance-troll1").keys() == {"dismissed"}
    mod.undo(dismissal)
    assert totals("dance-troll0") == {"confirmed": {"harasser": 1}}

    reply(team, "other", 0.99, threat=True)
    team.deliver()
    later = mod.decide(case, "dismissed")  # of the new post alone
    assert totals("dance-troll0") == {"confirmed": {"harasser": 1}} and later["reversed"] == []
    mod.undo(made)
    assert "confirmed" not in totals("dance-troll0") and mod.incident(case)["status"] == "dismissed"


def test_roles_can_be_undone_after_a_merge_but_a_bare_decision_cannot(team):
    for thread in "ab":
        team.threaten(thread, victim=f"owner-{thread}", author=f"troll-{thread}")
    team.deliver()
    mod, merged = team.mod, team.incident_in("b")
    affirmation = mod.decide(merged, roles=[{"author_id": "troll-b", "role": "harasser"}])
    escalation = mod.decide(merged, "escalated")
    merge(team)
    assert mod.refused("POST", f"/v1/decisions/{escalation['id']}/undo") == "conflict"
    mod.undo(affirmation)
    assert mod.person("troll-b")["totals"]["confirmed"] == {}
    assert mod.incident(team.incident_in("a"))["status"] == "escalated"


def test_two_confirmations_can_be_undone_in_the_order_that_they_were_made(team, case):
    mod, removal = team.mod, {"type": "remove", "policy": "bullying"}
    first, second = (mod.decide(case, actions=[removal | {"post_id": post}]) for post in ("p0", "p1"))
    mod.undo(first)
    after = mod.incident(case)
    assert (after["status"], [a["state"] for a in after["actions"]]) == (
        "confirmed",
        ["standing", "taken_back"],
    )
    assert mod.ok("GET", "/v1/overview")["total"]["decisions"] == 1
    mod.undo(second)
    assert mod.incident(case).items() >= {"status": "open", "decided_version": None}.items()


def test_severity_alerts_and_exports_follow_corrected_flags(team):
    team.pile_on("dance", attackers=4)
    threat = reply(team, "dance-troll0", 0.99, threat=True)
    missed, retort = reply(team, "dance-troll1", 0.02), reply(team, "ana", 0.9)
    [opened] = team.deliver()
    mod, case = team.mod, opened.incident_id
    assert opened.incident.severity == "critical"

    mod.act(case, "flag-corrections", post_id=threat, abusive=False)
    after = mod.act(case, "flag-corrections", post_id=missed, abusive=True)
    assert (after["severity"], after["harms"], "threat" in after["reasons"]) == ("medium", [], False)
    mod.decide(case)
    decided = team.deliver()[-1].incident
    sent = {post.id: post for post in decided.posts}
    assert (decided.severity, sent.keys() & {threat, missed, retort}) == ("medium", {missed})
    assert (sent[missed].abusive, sent[missed].hostility, sent[missed].aimed_at) == (True, 2, "ana")
    [whole] = mod.ok("GET", "/v1/exports/incidents.json")
    [cleared] = [post for post in whole["posts"] if post["id"] == threat]
    assert (whole["severity"], cleared["threat"], cleared["harms"]) == ("medium", False, [])

    assert mod.act(case, "flag-corrections", post_id=threat, abusive=None)["severity"] == "critical"


def test_attacks_are_aimed_at_a_corrected_victim_who_can_be_given_by_name(team):
    team.script.say("u-77", thread="profile", author_name="Zoë Li")
    team.pile_on("dance")
    team.script.say("friend", thread="dance", target_id="u-77")
    team.deliver()
    mod, case = team.mod, team.incident_in("dance")
    mod.act(case, "role-corrections", author_id="ana", role="bystander")
    mod.act(case, "role-corrections", author_id="ZOE li", by_name=True, role="victim")
    assert {link["aimed_at"] for link in mod.incident(case)["links"]} == {"u-77"}
    alert = team.deliver()[-1].incident
    assert [p.author_id for p in alert.participants if p.role == "victim"] == ["u-77"]
    assert {post.aimed_at for post in alert.posts} == {"u-77"}
    [row] = csv.DictReader(io.StringIO(mod.get("/v1/exports/incidents.csv").text))
    assert row["victim_ids"] == '["u-77"]'


def test_a_moderators_severity_stands_until_the_incident_is_graver(team, case):
    mod = team.mod
    lowered = mod.act(case, "severity-corrections", severity="low")
    assert (lowered["severity"], lowered["suggested_severity"]) == ("low", "high")
    assert team.deliver()[-1].incident.severity == "low"
    reply(team, "another")
    team.deliver()
    assert mod.found(severity="low") == [case]
    reply(team, "another", 0.99, threat=True)
    assert "escalated" in types(team.deliver()) and mod.found(severity="critical") == [case]


def test_no_correction_buries_a_threat_that_was_not_seen(team, case):
    mod, path = team.mod, f"/v1/incidents/{case}"
    seen = mod.incident(case)["version"]
    reply(team, "dance-troll0", 0.99, id="p0", threat=True, text="die", edited_at=team.script.now)
    team.deliver()
    assert mod.refused("POST", f"{path}/severity-corrections", version=seen, severity="low") == "stale"
    assert (
        mod.refused("POST", f"{path}/flag-corrections", version=seen, post_id="p0", abusive=False) == "stale"
    )
    after = mod.ok("POST", f"{path}/flag-corrections", version=seen, post_id="p1", abusive=False)
    assert after["severity"] == "critical"


@pytest.mark.parametrize("fields", [{"parent_id": "dance"}, {}, {"aim": "private"}])
def test_a_threat_that_would_open_nothing_alone_is_not_dismissed_unseen(team, case, fields):
    seen = team.mod.incident(case)["version"]
    team.script.say("other", 0.4, thread="dance", threat=True, **fields)
    unsure = team.script.posts[-1]
    faint = [*(chance // 4 for chance in unsure.signals[: AIMS[0]]), *unsure.signals[AIMS[0] :]]
    team.script.posts[-1] = unsure.replace(signals=tuple(faint))
    team.deliver()
    path = f"/v1/incidents/{case}/decisions"
    assert team.mod.refused("POST", path, outcome="dismissed", reason="x", version=seen) == "stale"


def test_a_decision_covers_what_was_seen_and_can_be_sent_again(team, case):
    mod, path = team.mod, f"/v1/incidents/{case}"
    seen = mod.incident(case)["version"]
    threat = reply(team, "dance-troll0", 0.99, threat=True)
    team.deliver()
    team.colleague.ok("POST", f"{path}/notes", text="looking too")
    now = mod.ok("GET", f"{path}/summary")["version"]
    assert now == seen + 2
    assert [post["id"] for post in mod.walk(f"{path}/posts", only="new", since=seen)] == [threat]
    assert [post["id"] for post in mod.walk(f"{path}/posts", only="opening")] == [f"p{n}" for n in range(8)]
    for versions in ({"version": seen}, {"version": now, "read_version": seen}, {"version": now + 1}):
        assert (
            mod.refused("POST", f"{path}/decisions", outcome="dismissed", reason="x", **versions) == "stale"
        )

    ruling = {"version": seen, "outcome": "confirmed", "reason": "x"}
    removal = [{"type": "remove", "post_id": "p0", "policy": "bullying"}]
    made = mod.ok("POST", f"{path}/decisions", **ruling, actions=removal)
    assert mod.ok("POST", f"{path}/decisions", **ruling, actions=removal) == made
    assert mod.refused("POST", f"{path}/decisions", **ruling) == "stale"
    assert team.colleague.refused("POST", f"{path}/decisions", **ruling, actions=removal) == "stale"
    assert types(team.deliver()) == ["decided", "reopened"]
    assert mod.incident(case).items() >= {"status": "open", "decided_version": seen}.items()

    assert mod.undo(made)["actions"] == made["actions"]
    assert mod.incident(case)["actions"][0]["state"] == "taken_back"


def test_dismissed_banter_reopens_only_for_what_would_open_an_incident(team):
    team.pile_on("dance")
    joke = reply(team, "dance-troll0", 0.99, threat=True, text="i will kill you lol")
    team.deliver()
    mod, case = team.mod, team.incident_in("dance")
    seen = mod.incident(case)["version"]
    reply(team, "passer-by", 0.02)
    team.deliver()
    mod.ok("POST", f"/v1/incidents/{case}/decisions", version=seen, outcome="dismissed", reason="banter")
    team.script.say("dance-troll1", 0.6, thread="dance", parent_id=joke, text="you muppet")
    assert "reopened" not in types(team.deliver()) and mod.found(status="dismissed") == [case]
    team.script.crowd(6, 0.9, thread="dance", parent_id="dance")
    assert types(team.deliver())[-1] == "reopened"


@pytest.mark.parametrize("escalated", ["a", "b"])
def test_a_merge_keeps_an_escalation(team, escalated):
    for thread in "ab":
        team.threaten(thread, victim=f"owner-{thread}", author=f"troll-{thread}")
    team.deliver()
    team.mod.decide(team.incident_in(escalated), "escalated")
    merge(team)
    assert [(i["status"], i["threads"]) for i in team.mod.walk("/v1/incidents")] == [("escalated", 2)]


def test_undo_gives_back_the_claim_and_a_changed_decision_counts_as_what_it_became(team, case):
    mod = team.mod
    mod.ok("PUT", f"/v1/incidents/{case}/claim")
    mod.undo(mod.decide(case, "dismissed"))
    assert mod.incident(case).items() >= {"status": "open", "holder": "mod"}.items()
    mod.decide(case)
    team.colleague.decide(case, "dismissed")
    total = mod.ok("GET", "/v1/overview")["total"]
    assert (total["decisions"], total["share_dismissed"]) == (1, 1)


@pytest.mark.parametrize(
    ("author", "post"),
    [
        ("troll", {"score": 0.99, "threat": True}),
        ("troll", {"score": 0.99, "hostility": 3}),
        ("ana", {"score": 0.02, "distress": True}),
    ],
)
def test_a_lowered_critical_lapses_with_an_alert_at_each_grave_post(team, author, post):
    team.threaten("dance")
    team.deliver()
    mod, case = team.mod, team.incident_in("dance")
    for _ in range(2):
        assert mod.act(case, "severity-corrections", severity="low")["severity"] == "low"
        reply(team, "troll")
        assert "escalated" not in types(team.deliver()) and mod.found(severity="low") == [case]
        reply(team, author, **post)
        alert = team.deliver()[-1]
        assert (alert.type, alert.incident.severity) == ("incident.escalated", "critical")
        reply(team, "passer-by", 0.02)
        assert "escalated" not in types(team.deliver()) and mod.found(severity="critical") == [case]


@pytest.mark.parametrize("thread", "ab")
def test_a_note_and_a_refusal_follow_a_merge_and_a_lowered_severity_does_not(team, thread):
    for each in "ab":
        team.threaten(each, victim=f"owner-{each}", author=f"troll-{each}")
    team.deliver()
    mod, case = team.mod, team.incident_in(thread)
    seen = mod.act(case, "severity-corrections", severity="low")["version"]
    team.script.say(f"troll-{thread}", 0.99, threat=True, thread=thread, parent_id=thread)
    team.deliver()
    dismissal = {"outcome": "dismissed", "reason": "x"}
    assert mod.refused("POST", f"/v1/incidents/{case}/decisions", version=seen, **dismissal) == "stale"
    merge(team)
    mod.ok("POST", f"/v1/incidents/{case}/notes", text="she is 14")
    kept = mod.incident(team.incident_in("a"))
    assert (kept["history"][0]["text"], kept["severity"]) == ("she is 14", "critical")
    path = f"/v1/incidents/{kept['id']}/decisions"
    assert mod.refused("POST", path, version=kept["version"], **dismissal) == "stale"


def test_after_a_refusal_a_newer_version_alone_buries_nothing(team, case):
    mod, path = team.mod, f"/v1/incidents/{case}"
    seen = mod.incident(case)["version"]
    reply(team, "dance-troll0", 0.99, threat=True)
    team.deliver()
    now = mod.incident(case)["version"]
    for version in (seen, now):
        chosen = [{"id": case, "version": version}]
        [result] = mod.ok("POST", "/v1/decisions", incidents=chosen, outcome="dismissed", reason="x")
        assert result["failure"]["code"] == "stale"
    assert mod.refused("POST", f"{path}/severity-corrections", version=now, severity="low") == "stale"
    mod.decide(case)
    assert types(team.deliver()) == ["decided", "reopened"]
    mod.decide(case, "dismissed", read_version=now)
    assert team.sql("SELECT 1 FROM unread") == []


@pytest.mark.parametrize("role", ["defender", "victim"])
def test_a_defence_is_neither_shown_nor_sent_as_an_attack_on_the_victim(team, case, role):
    text = "Leave Ana alone, you are being cruel idiots. Stop it."
    addressed = reply(team, "friend", text=text, target_id="dance-troll0", stance="defend")
    under_her_post = reply(team, "friend", text=text, threat=True)
    team.deliver()
    assert team.mod.act(case, "role-corrections", author_id="friend", role=role)["severity"] != "critical"
    aims = {post["id"]: post["aimed_at"] for post in team.mod.walk(f"/v1/incidents/{case}/posts")}
    assert (aims[addressed], aims[under_her_post], aims["p0"]) == ("dance-troll0", None, "ana")
    team.mod.decide(case)
    assert "friend" not in {post.author_id for post in team.deliver()[-1].incident.posts}


@pytest.mark.parametrize("number", [2**31, -(2**31) - 1, 2**63])
def test_a_cursor_with_too_large_a_number_is_invalid(team, case, number):
    for cursor in (encode([number, 0]), encode([0, number])):
        assert team.mod.refused("GET", f"/v1/incidents/{case}/participants", cursor=cursor) == "invalid"
