"""Actions, their statements of reasons, appeals against them, and the report that counts them."""

import csv
import io
from functools import partial

import jsonschema
import pytest

from storage.review.actions import LISTED
from streams.delivery.chat import message
from streams.jobs.housekeeping import enforce_retention
from streams.jobs.user_reports import file_reports
from upstander.core.incident import alert_schema

REMOVE = {"type": "remove", "post_id": "p0", "policy": "bullying"}
WARN = {"type": "warn", "author_id": "dance-troll1", "policy": "bullying"}
SUPPORT = {"type": "support", "author_id": "ana"}


@pytest.fixture
def case(team):
    team.pile_on("dance")
    team.deliver()
    return team.incident_in("dance")


def suggested(client, case):
    """The actions that the console would pre-select, as a decision takes them."""
    offers = client.ok("GET", f"/v1/incidents/{case}/suggestions")
    subjects = [(offer, {"post_id": offer["post"]["id"]}) for offer in offers["posts"]]
    subjects += [(offer, {"author_id": offer["person"]["author_id"]}) for offer in offers["people"]]
    return [
        {"type": kind, "policy": offer["policy"], **who} for offer, who in subjects for kind in offer["types"]
    ]


def appeal(team, action, **fields):
    return team.platform.ok("POST", "/v1/appeals", id=f"a{action['id']}", action_id=action["id"], **fields)


def test_suggestions_fit_each_person_spare_victims_and_defenders_and_reach_the_platform(team):
    say = partial(team.script.say, thread="dance", parent_id="dance")
    team.pile_on("dance")
    threat = say("dance-troll0", 0.99, threat=True)
    chinese, anonymous = say("小王", 0.9, language="zh", text="废物"), say(None, 0.9)
    retort, defence = say("ana", 0.9), say("friend", 0.9)
    team.deliver()
    mod, case = team.mod, team.incident_in("dance")
    mod.act(case, "role-corrections", author_id="friend", role="defender")
    mod.act(case, "flag-corrections", post_id="p1", abusive=False)
    mod.decide(case, actions=suggested(mod, case))
    alert = team.deliver()[-1]
    jsonschema.validate(alert.model_dump(mode="json"), alert_schema())

    on_posts = {a.post_id: a for a in alert.decision.actions if a.post_id}
    on_people = {a.author_id: a for a in alert.decision.actions if not a.post_id}
    assert on_posts.keys() >= {threat, chinese, anonymous} and not on_posts.keys() & {retort, defence, "p1"}
    assert not on_people.keys() & {"friend", "dance-troll1", None}
    assert [
        (on_people[who].type, on_people[who].policy) for who in ("dance-troll0", "dance-troll2", "ana")
    ] == [
        ("suspend", "Threats and violence"),
        ("warn", "Bullying and harassment"),
        ("support", None),
    ]
    assert on_posts[threat].statement == (
        "We have removed your post. The reason is our policy “Threats and violence”: Do not threaten "
        "anybody, wish them dead or urge them to harm themselves. Software helped to find this, and a "
        "moderator decided. You can appeal."
    )
    for action in (on_posts[chinese], on_people["小王"]):
        assert not any(letter.isascii() and letter.isalpha() for letter in action.statement)
    assert suggested(mod, case) == []
    assert [a["type"] for a in mod.person("dance-troll0")["actions"]] == ["suspend", "remove", "remove"]


def test_undo_and_a_dismissal_take_actions_back(team, case):
    mod = team.mod
    made = mod.decide(case, actions=[REMOVE, REMOVE | {"policy": "hate"}, SUPPORT])
    mod.undo(dismissal := team.mod.decide(case, "dismissed"))
    mod.undo(made)
    assert dismissal["reversed"] == made["actions"]
    told = [message(alert)[1].splitlines()[1] for alert in team.deliver()]
    assert told == [
        f"{verb}: 1 × remove, 1 × support" for verb in ("Actions", "Taken back", "Restored", "Taken back")
    ]
    assert {action["state"] for action in mod.incident(case)["actions"]} == {"taken_back"}


def test_actions_can_be_taken_back_after_a_later_round_and_after_a_merge(team):
    for thread in "ab":
        team.threaten(thread, victim=f"owner-{thread}", author=f"troll-{thread}")
    team.deliver()
    mod, kept, merged = team.mod, team.incident_in("a"), team.incident_in("b")
    first = mod.decide(kept, actions=[WARN | {"author_id": "troll-a"}])
    affirmed = [{"author_id": "troll-b", "role": "harasser"}]
    other = mod.decide(merged, actions=[WARN | {"author_id": "troll-b"}], roles=affirmed)
    for thread in "ab":
        team.script.say("ana", thread=thread, distress=True)
    team.deliver()
    mod.decide(kept)
    assert mod.person("troll-b")["totals"]["confirmed"] == {"harasser": 1}

    for decision in (first, other):
        mod.undo(decision)
        assert mod.refused("POST", f"/v1/decisions/{decision['id']}/undo") == "conflict"
    undone = [
        (a.incident_id, a.decision.actions[0].author_id)
        for a in team.deliver()
        if a.type == "incident.undone"
    ]
    assert undone == [(kept, "troll-a"), (merged, "troll-b")]
    after = mod.incident(kept)
    assert (after["status"], {action["state"] for action in after["actions"]}) == (
        "confirmed",
        {"taken_back"},
    )
    assert mod.person("troll-b")["totals"]["confirmed"] == {}


def test_without_roles_nothing_is_suggested_against_whoever_answers_an_attacker(team):
    say = team.script.say
    say("ana", id="t")
    attack = say("troll", 0.6, parent_id="t")
    say("ana", 0.6, parent_id=attack)
    team.deliver()
    case = team.mod.ok("POST", "/v1/incidents", platform="default", post_id=attack)
    assert (case["victims"], case["attacks"], suggested(team.mod, case["id"])) == ([], 2, [])


@pytest.mark.parametrize(
    ("attack", "report", "parent", "removed"),
    [
        ({"author": None, "score": 0.6}, None, "attack", []),
        ({"author": "troll", "hostility": 1}, None, "attack", []),
        ({"author": "troll"}, {"reporter_id": None}, "attack", []),
        ({"author": "troll"}, {"reporter_id": "ana"}, "t", []),
        ({"author": "passer-by"}, None, "attack", ["retort"]),
    ],
    ids=["anonymous", "unflagged", "reported", "reported by her", "unprovoked"],
)
def test_without_roles_an_answer_to_any_sign_of_abuse_is_spared(team, attack, report, parent, removed):
    team.script.say("ana", id="t")
    team.script.say(**attack, id="attack", parent_id="t")
    team.script.say("ana", 0.6, id="retort", parent_id=parent)
    team.deliver()
    if report:
        team.platform.ok("POST", "/v1/reports", id="r1", post_id="attack", **report)
        team.run(lambda database: database.run_with_retry(file_reports))
        team.deliver()
    else:
        team.mod.ok("POST", "/v1/incidents", platform="default", post_id="retort")
    case = team.incident_in("t")
    assert "bullying" not in team.mod.incident(case)["kinds"]
    assert [a["post_id"] for a in suggested(team.mod, case) if a["post_id"] != "attack"] == removed


def test_the_export_and_the_suggestions_count_actions_that_are_too_old_to_be_listed(team, case):
    mod = team.mod
    first = mod.decide(case, actions=[WARN, REMOVE])
    team.sql(
        "INSERT INTO actions (decision_id, platform, type, post_id, author_id, policy, statement)"
        " SELECT decision_id, platform, type, post_id, author_id, policy, statement"
        f" FROM actions, generate_series(1, {LISTED}) WHERE type = 'remove'"
    )
    assert len(mod.incident(case)["actions"]) == LISTED
    [whole] = mod.ok("GET", "/v1/exports/incidents.json")
    assert (len(whole["actions"]), whole["actions"][-1]["id"]) == (LISTED + 2, first["actions"][0]["id"])
    assert "dance-troll1" not in [action.get("author_id") for action in suggested(mod, case)]


def test_a_decision_with_a_bad_action_changes_nothing(team, case):
    version = team.mod.incident(case)["version"]
    decide = partial(team.mod.refused, "POST", f"/v1/incidents/{case}/decisions", version=version, reason="x")
    for bad, code in [
        (REMOVE | {"type": "flog"}, "invalid"),
        (REMOVE | {"policy": None}, "invalid"),
        (REMOVE | {"type": "warn"}, "invalid"),
        (WARN | {"post_id": "p0"}, "invalid"),
        (REMOVE | {"post_id": "elsewhere"}, "not_found"),
        (WARN | {"author_id": "stranger"}, "not_found"),
    ]:
        assert decide(outcome="confirmed", actions=[SUPPORT, bad]) == code, bad
    assert decide(outcome="dismissed", actions=[REMOVE]) == "invalid"
    assert team.mod.incident(case)["history"] == team.deliver() == []


def test_an_admins_own_action_and_policy_are_used_and_reach_the_platform_from_a_quiet_incident(team):
    action = {"id": "slow", "name": "Slow mode", "applies_to": "person", "notice": "You may post 50% less."}
    policy = {"id": "calm", "name": "Calm", "rule": "Keep %(cool)s.", "harms": ["rumour"]}
    team.admin.ok("PUT", "/v1/playbook/actions", **action)
    team.admin.ok("PUT", "/v1/playbook/policies", **policy)
    team.script.quarrel("phones")
    assert team.deliver() == []
    mod, case = team.mod, team.incident_in("phones")
    slow = [{"type": "slow", "author_id": "kim", "policy": "calm"}]
    assert suggested(mod, case) == []
    mod.decide(case, actions=slow)
    opened, decided = team.deliver()
    assert (opened.type, decided.type) == ("incident.opened", "incident.decided")
    statement = decided.decision.actions[0].statement
    assert statement.startswith("You may post 50% less. The reason is our policy “Calm”: Keep %(cool)s.")

    team.admin.ok("PUT", "/v1/playbook/actions", **action | {"enabled": False, "notice": "Reworded."})
    team.admin.ok("PUT", "/v1/playbook/policies", **policy, enabled=False)
    again = {"version": mod.incident(case)["version"], "outcome": "confirmed", "reason": "x", "actions": slow}
    assert mod.refused("POST", f"/v1/incidents/{case}/decisions", **again) == "invalid"
    assert mod.incident(case)["actions"][0]["statement"] == statement


def test_an_appeal_is_heard_once_by_somebody_else_and_its_outcome_is_an_alert(team, case):
    mod, colleague = team.mod, team.colleague
    made = mod.decide(case, actions=[REMOVE, WARN, SUPPORT])
    removal, warning, support = made["actions"]
    filed = appeal(team, removal, text="it was a joke")
    assert appeal(team, removal) == filed and filed.keys() == {"id", "action_id", "filed_at", "outcome"}
    for action_id, code in ((removal["id"], "conflict"), (support["id"], "invalid"), (10**9, "not_found")):
        assert team.platform.refused("POST", "/v1/appeals", id="other", action_id=action_id) == code
    appeal(team, warning)
    waiting = colleague.walk("/v1/appeals", limit=1)
    assert [(a["type"], a["text"], a["decided_by"]) for a in waiting] == [
        ("remove", "it was a joke", "mod"),
        ("warn", "", "mod"),
    ]
    team.deliver()

    hear = ("POST", f"/v1/appeals/{removal['id']}/outcome")
    assert mod.refused(*hear, outcome="rejected", reason="no") == "forbidden"
    heard = colleague.ok(*hear, outcome="upheld", reason="friends")
    assert colleague.ok(*hear, outcome="upheld", reason="friends") == heard
    assert team.admin.refused(*hear, outcome="rejected", reason="no") == "conflict"
    [alert] = team.deliver()
    assert (alert.type, alert.appeal.model_dump(mode="json")) == ("appeal.decided", heard)
    assert (heard["id"], heard["action"]) == (filed["id"], removal)
    assert "Appeal against remove: upheld (friends)" in message(alert)[1]

    assert mod.undo(made)["actions"] == [warning, support]
    assert colleague.walk("/v1/appeals") == [] and len(colleague.walk("/v1/appeals", heard=True)) == 1
    assert (
        colleague.refused("POST", f"/v1/appeals/{warning['id']}/outcome", outcome="upheld", reason="x")
        == "conflict"
    )


def test_retention_waits_for_an_appeal_even_across_a_merge_and_then_takes_everything(team):
    for thread in "ab":
        team.threaten(thread, victim=f"owner-{thread}", author=f"troll-{thread}")
    team.deliver()
    kept, merged = team.incident_in("a"), team.incident_in("b")
    [action] = team.mod.decide(merged, actions=[WARN | {"author_id": "troll-b"}])["actions"]
    appeal(team, action)
    for thread in "ab":
        team.script.say("ana", thread=thread, distress=True)
    team.deliver()
    team.mod.decide(kept)
    team.sql("UPDATE decisions SET at = at - interval '1 year'")
    team.sql("UPDATE incidents SET opened_at = opened_at - interval '1 year'")

    def left():
        team.run(partial(enforce_retention, settings=team.settings))
        return team.sql("SELECT count(*) FROM incidents UNION ALL SELECT count(*) FROM actions")

    assert left() == [(2,), (1,)]
    team.colleague.ok("POST", f"/v1/appeals/{action['id']}/outcome", outcome="rejected", reason="a threat")
    assert left() == [(2,), (1,)]  # or its alert would be deleted before it was delivered
    assert (team.deliver()[-1].type, team.mod.incident(kept)["actions"][0]["id"]) == (
        "appeal.decided",
        action["id"],
    )
    team.sql("UPDATE appeals SET decided_at = decided_at - interval '1 year'")
    assert left() == [(0,), (0,)] and team.sql("SELECT 1 FROM appeals UNION SELECT 1 FROM passages") == []


def test_the_report_counts_a_period_by_platform_and_policy(team, case):
    team.threaten("t", platform="weibo")
    team.script.say("pierre", None, platform="weibo", thread="french")
    team.deliver()
    team.sql("UPDATE incidents SET waiting_since = now() - interval '1 hour'")
    mod = team.mod
    mod.undo(mod.decide(case, actions=[WARN]))
    removal, _ = mod.decide(case, actions=[REMOVE, SUPPORT])["actions"]
    appeal(team, removal)
    team.colleague.ok("POST", f"/v1/appeals/{removal['id']}/outcome", outcome="upheld", reason="x")
    mod.decide(team.incident_in("t"))
    mod.decide(team.incident_in("t"), "dismissed")

    report = mod.ok("GET", "/v1/activity")
    figures = {tuple(figure.values())[:-1]: figure["value"] for figure in report["figures"]}
    waits = [figures.pop(key) for key in list(figures) if key[1] == "seconds_to_decide"]
    assert [seconds // 3600 for seconds in waits] == [1] * 4
    policy = "Bullying and harassment"
    assert {key: value for key, value in figures.items() if value} == {
        ("default", "posts", "received", None): 9,
        ("default", "posts", "flagged", None): 8,
        ("default", "incidents", "high", None): 1,
        ("default", "kinds", "bullying", None): 1,
        ("default", "decisions", "confirmed", None): 1,
        ("default", "actions", "remove", policy): 1,
        ("default", "actions", "support", None): 1,
        ("default", "appeals", "filed", policy): 1,
        ("default", "appeals", "upheld", policy): 1,
        ("weibo", "posts", "received", None): 4,
        ("weibo", "posts", "flagged", None): 2,
        ("weibo", "posts", "unread", None): 1,
        ("weibo", "incidents", "critical", None): 1,
        ("weibo", "kinds", "bullying", None): 1,
        ("weibo", "harms", "threat", None): 1,
        ("weibo", "decisions", "dismissed", None): 1,
    }
    rows = csv.DictReader(io.StringIO(mod.get("/v1/exports/activity.csv").content.decode("utf-8-sig")))
    period = {name: report[name] for name in ("since", "until")}
    assert list(rows) == [
        period | {name: "" if value is None else str(value) for name, value in figure.items()}
        for figure in report["figures"]
    ]
    assert len(mod.get("/v1/exports/activity.csv", params={"until": "1970-01-01"}).text.splitlines()) == 1
    assert mod.refused("GET", "/v1/activity", since="2026-02-02", until="2026-02-01") == "invalid"


@pytest.mark.parametrize("how", ["corrected", "affirmed"])
def test_penalties_are_taken_back_from_somebody_who_proves_to_be_a_defender(team, case, how):
    mod, defender = team.mod, {"author_id": "dance-troll1", "role": "defender"}
    made = mod.decide(case, actions=[REMOVE, REMOVE | {"post_id": "p1"}, WARN, SUPPORT])
    other, removal, warning, support = made["actions"]
    appeal(team, warning)
    team.deliver()
    if how == "corrected":
        team.colleague.act(case, "role-corrections", **defender)
    else:
        mod.decide(case, roles=[defender])
    [told] = [alert for alert in team.deliver() if alert.type == "incident.undone"]
    assert [action.id for action in told.decision.actions] == [removal["id"], warning["id"]]
    assert told.incident.status == "confirmed" and team.colleague.walk("/v1/appeals") == []
    assert {action["state"] for action in mod.person("dance-troll1")["actions"]} == {"taken_back"}

    knowingly = mod.decide(case, actions=[WARN])["actions"]
    mod.act(case, "role-corrections", author_id="dance-troll1", role="victim")
    assert mod.decide(case, "dismissed")["reversed"] == [other, support, *knowingly]


@pytest.mark.parametrize("how", ["corrected", "affirmed"])
def test_penalties_are_taken_back_from_a_victim_whom_the_model_had_already_suggested(team, case, how):
    mod, victim = team.mod, {"author_id": "ana", "role": "victim"}
    assert mod.incident(case)["victims"] == ["ana"]
    mod.decide(case, actions=[WARN | {"author_id": "ana"}, SUPPORT])
    if how == "corrected":
        mod.act(case, "role-corrections", **victim)
    else:
        mod.decide(case, roles=[victim])
    states = {action["type"]: action["state"] for action in mod.incident(case)["actions"]}
    assert states == {"warn": "taken_back", "support": "standing"}


@pytest.mark.parametrize(("post_id", "flags"), [("p1", [False]), ("missed", [True, None])])
def test_unflagging_a_post_takes_back_its_removal_and_nothing_else(team, case, post_id, flags):
    team.script.say("dance-troll1", thread="dance", parent_id="dance", id="missed")
    team.deliver()
    mod, (*earlier, last) = team.mod, flags
    for abusive in earlier:
        mod.act(case, "flag-corrections", post_id=post_id, abusive=abusive)
    removal, *others = mod.decide(case, actions=[REMOVE | {"post_id": post_id}, REMOVE, WARN])["actions"]
    for abusive, taken_back in ((last, [removal["id"]]), (True, []), (False, [])):
        mod.act(case, "flag-corrections", post_id=post_id, abusive=abusive)
        told = [alert.decision for alert in team.deliver() if alert.type == "incident.undone"]
        assert [action.id for made in told for action in made.actions] == taken_back
    assert mod.decide(case, "dismissed")["reversed"] == others


def test_undoing_a_dismissal_brings_back_no_penalty_against_a_victim(team, case):
    mod = team.mod
    removal, _ = mod.decide(case, actions=[REMOVE, WARN])["actions"]
    dismissal = mod.decide(case, "dismissed")
    mod.act(case, "role-corrections", author_id="dance-troll1", role="victim")
    assert mod.undo(dismissal)["reversed"] == [removal]


def test_only_support_is_accepted_for_somebody_at_risk_or_in_a_welfare_incident(team, case):
    team.script.say("sam", thread="goodbye", id="goodbye", distress=True)
    team.script.say("friend", thread="goodbye", parent_id="goodbye", stance="defend")
    team.script.say("ana", thread="dance", distress=True)
    team.deliver()
    mod, welfare = team.mod, team.incident_in("goodbye")
    for incident, who in ((welfare, "sam"), (welfare, "friend"), (case, "ana")):
        ruling = {"version": mod.incident(incident)["version"], "outcome": "confirmed", "reason": "x"}
        suspension = WARN | {"type": "suspend", "author_id": who}
        assert (
            mod.refused("POST", f"/v1/incidents/{incident}/decisions", **ruling, actions=[suspension])
            == "invalid"
        )
        mod.decide(incident, actions=[SUPPORT | {"author_id": who}])
    mod.decide(case, actions=[WARN])
