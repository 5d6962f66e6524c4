"""Databases that earlier releases wrote."""

import asyncio
import json
from functools import partial

import pytest
from alembic import command
from msgspec.structs import asdict
from sqlalchemy import MetaData

from storage import schema
from storage.alerts import deliveries
from storage.database import connect_once
from storage.pipeline import outbox
from storage.review import search
from streams.delivery import chat
from streams.jobs.housekeeping import enforce_retention
from tests.support.console import Console
from tests.support.deployment import sql
from tests.support.feeds import START, Script
from tests.support.pipeline import deliver, run, stored
from upstander.core.incident import Alert
from upstander.core.settings import Settings

pytestmark = pytest.mark.unmigrated

PEOPLE = {"ana": "victim", **{f"troll{n}": "assistant" if n else "harasser" for n in range(6)}}


def old_posts():
    script = Script()
    script.say("ana", id="t", text="我的视频")
    for author in list(PEOPLE)[1:]:
        script.say(author, 0.9, parent_id="t", text="you are worthless")
    script.say("troll0", 0.9, thread="lone", id="lone", threat=True)
    return script


def old_rows(script):
    """Each release's tables take those of these fields that they have."""
    posts = [asdict(post) | {"arrival": n} for n, post in enumerate(script.posts, 1)]
    episode = {
        "platform": "default",
        "first_attack": START,
        "last_attack": script.now,
        "targets": [],
        "revision": 7,
    }
    incident = {"revision": 7, "announced": "x", "alert_revision": 7, "languages": ["en"], "version": 1}
    return {
        "posts": [{name: value for name, value in post.items() if name != "arrival"} for post in posts],
        "episodes": [
            episode | {"id": "pile", "threads": ["t"], "reasons": ["pile_on"]},
            episode | {"id": "lone", "threads": ["lone"], "reasons": ["threat"]},
        ],
        "incidents": [
            incident
            | {"id": name, "thread_ids": [thread], "severity": level, "announced_severity": level}
            | {"size": size, "attacks": attacks}
            for name, thread, level, size, attacks in [
                ("pile", "t", "medium", 7, 6),
                ("lone", "lone", "critical", 1, 1),
            ]
        ],
        "participants": [
            {"incident_id": name, "position": i, "author_id": author, "role": role, "confidence": 0.8}
            for name, people in (("pile", PEOPLE), ("lone", {"troll0": "bystander"}))
            for i, (author, role) in enumerate(people.items())
        ],
        "evidence": [
            post
            | {"incident_id": "lone" if post["id"] == "lone" else "pile", "post_id": post["id"]}
            | {"role": PEOPLE[post["author_id"]]}
            for post in posts
        ],
    }


def write(url, revision, rows):
    async def main():
        async with connect_once(url) as connection:
            await connection.run_sync(lambda sync: command.upgrade(schema.alembic_config(sync), revision))
            await connection.run_sync((old := MetaData()).reflect)
            for name, values in rows.items():
                await connection.execute(old.tables[name].insert(), values)
            if "passages" in old.tables and "incidents" in rows:
                texts = [post["text"] for post in rows["evidence"] if post["incident_id"] == "pile"]
                passage = search.passage(0, "", texts) | {"incident_id": "pile"}
                await connection.execute(old.tables["passages"].insert(), passage)

    asyncio.run(main())


def check_whole(url, builder, script):
    found = run(url, stored)
    pile, lone = found["pile"], found["lone"]
    assert (pile.kinds, pile.reasons, pile.severity) == (["bullying"], ["pile_on"], "medium")
    assert {p.author_id: p.role for p in pile.participants} == PEOPLE
    assert [(p.flagged, p.hostility, p.harms) for p in pile.posts] == [
        (False, None, ()),
        *[(True, None, ())] * 6,
    ]
    assert (lone.kinds, lone.quiet) == ([], False)
    assert lone.explanation == "Opened because abusive posts were flagged (threats)."
    with Console(url, builder) as console:
        mod = console.user()
        assert mod.found(q="视频", language="en") == mod.found(kind="bullying") == ["pile"]
        assert mod.found(participant="ROLL5") == ["pile"]
        assert mod.walk("/v1/incidents", q="worthless")[0]["hit"]["post_id"] == "p0"
        assert mod.incident("pile")["attacks"] == 6
        assert all(mod.get(path).is_success for path in ("/incidents", "/incidents/pile", "/incidents/lone"))
        assert console.deliver() == []
        mod.decide("pile")
        console.script = script
        script.say("passer-by", parent_id="t")
        decided, *others = console.deliver()
        assert (decided.type, decided.revision > 7) == ("incident.decided", True)
        assert {alert.type for alert in others} <= {"incident.updated", "incident.escalated"}
        after = mod.incident("pile")
        assert (after["status"], after["size"], after["victims"]) == ("confirmed", 8, ["ana"])


def test_database_of_the_first_release_opens_whole(database_url, builder):
    write(database_url, "0001", old_rows(script := old_posts()))
    check_whole(database_url, builder, script)


def test_database_of_0_3_1_opens_whole_with_its_queued_alerts_and_unread_episodes(database_url, builder):
    rows = old_rows(script := old_posts())
    post = {
        "id": "p0",
        "thread_id": "t",
        "author_id": "troll0",
        "score": 0.9,
        "flagged": True,
        "threat": False,
    }
    incident = {
        "id": "pile",
        "platform": "default",
        "thread_ids": ["t"],
        "severity": "medium",
        "status": "open",
    }
    incident |= {"reasons": ["pile_on"], "first_attack": START.isoformat(), "last_attack": START.isoformat()}
    incident["participants"] = [
        {"author_id": "ana", "author_name": None, "role": "victim", "confidence": 0.8}
    ]
    incident["posts"] = [post | {"role": "harasser", "words": [], "model": "old", "aimed_at": "ana"}]
    alert = {"event_id": "pile:7", "type": "incident.opened", "incident_id": "pile"}
    value = json.dumps(alert | {"schema_version": 1, "revision": 7, "incident": incident}).encode()
    rows["outbox"] = [{"channel": "alerts", "key": "pile", "value": value}]
    hook = {"name": "chat", "url": "json://hooks.test/", "types": [], "severities": [], "platforms": []}
    rows["subscriptions"] = [hook | {"include_text": False, "paused": True}]
    rows["deliveries"] = [alert | {"subscription_id": 1, "value": value}]
    write(database_url, "0004", rows)

    async def queued(database):
        delivery = await database.run_with_retry(partial(deliveries.take, subscription_id=1))
        [message] = await database.run_with_retry(partial(outbox.take, channel=outbox.ALERTS))
        return delivery.alert, Alert.model_validate_json(message.value)

    for kept in run(database_url, queued):
        assert (kept.event_id, kept.incident.posts[0].aimed_at) == ("pile:7", "ana")
        assert "Victim: ana" in chat.message(kept)[1]
    check_whole(database_url, builder, script)


def test_database_of_0_4_0_opens_whole_and_its_tokens_learn_their_makers(database_url, builder):
    rows = old_rows(script := old_posts())
    rows["accounts"] = [{"name": "old", "name_key": "old", "role": "admin"}]
    token = {"kind": "token", "account_id": 1, "scopes": ["account"], "name": "token"}
    rows["credentials"] = [
        token | {"digest": "a", "expires_at": START},
        token | {"digest": "b", "expires_at": None},
    ]
    rows["audit_log"] = [{"action": "token.created", "token_id": 1, "detail": {"token": 2}}]
    write(database_url, "0004", rows)
    write(database_url, "0005", {})
    run(database_url, stored)
    assert tuple(sql(database_url, "SELECT parent_id, expires_at FROM credentials WHERE id = 2")[0]) == (
        1,
        START,
    )
    check_whole(database_url, builder, script)


def test_decisions_and_corrections_from_before_actions_still_stand(database_url, builder):
    rows = old_rows(script := old_posts())
    rows["accounts"] = [{"name": "old", "name_key": "old", "role": "moderator"}]
    for incident, status in zip(rows["incidents"], ("confirmed", "dismissed"), strict=True):
        incident |= {"status": status, "version": 4}
    made = {"account_id": 1, "reason": "checked", "waiting_since": START, "version": 4}
    rows["decisions"] = [
        made | {"incident_id": "pile", "previous": "open", "outcome": "confirmed"},
        made | {"incident_id": "lone", "previous": "open", "outcome": "confirmed"},
        made | {"incident_id": "lone", "previous": "confirmed", "outcome": "dismissed"},
    ]
    rows["findings"] = [{"decision_id": 1, "author_id": who, "role": role} for who, role in PEOPLE.items()]
    corrected = {"incident_id": "pile", "account_id": 1, "kind": "role", "author_id": "troll5"}
    rows["corrections"] = [corrected | {"role": "defender"}]
    for person in rows["participants"]:
        person["correction"] = "defender" if person["author_id"] == "troll5" else None
    hook = {"name": "chat", "url": "json://hooks.test/", "severities": [], "platforms": []}
    rows["subscriptions"] = [hook | {"types": ["incident.decided"], "include_text": False, "paused": True}]
    write(database_url, "0004", rows)

    with Console(database_url, builder) as console:
        admin, console.script = console.user("lead", "admin"), script
        script.say("passer-by", parent_id="t")
        assert "incident.reopened" not in [alert.type for alert in console.deliver()]
        assert (admin.found(status="confirmed"), admin.found(status="dismissed")) == (["pile"], ["lone"])
        assert admin.person("troll5")["totals"]["confirmed"] == {"defender": 1}
        assert admin.person("troll1")["totals"]["confirmed"] == {}
        assert admin.ok("GET", "/v1/overview")["total"]["share_dismissed"] == 0.5
        assert admin.ok("GET", "/v1/subscriptions")[0]["types"] == ["incident.decided", "appeal.decided"]
        assert console.sql("SELECT id, overturned_by FROM decisions ORDER BY id") == [
            (1, None),
            (2, 3),
            (3, None),
        ]

        admin.undo({"id": 3})
        assert admin.incident("lone")["status"] == "confirmed"
        admin.decide("pile", actions=[{"type": "remove", "post_id": "p0", "policy": "bullying"}])
        script.say("troll0", 0.99, parent_id="t", threat=True)
        assert console.deliver()[-1].type == "incident.reopened"


def test_an_episode_that_0_3_1_had_not_yet_read_still_opens(database_url, builder):
    rows = old_rows(old_posts())
    write(database_url, "0004", {name: rows[name] for name in ("posts", "episodes")})
    alerts = run(database_url, partial(deliver, builder=builder, batch=[]))
    assert {(a.type, a.incident_id) for a in alerts} == {
        ("incident.opened", "pile"),
        ("incident.opened", "lone"),
    }


def test_flagged_posts_that_0_3_1_had_blanked_are_deleted_at_once(database_url):
    rows = old_rows(old_posts())
    write(database_url, "0004", rows)
    sql(database_url, "DELETE FROM evidence WHERE post_id = 'lone'")
    sql(database_url, "UPDATE posts SET text = '', context_since = NULL WHERE id IN ('lone', 'p0')")
    run(database_url, partial(enforce_retention, settings=Settings()))
    assert [row["id"] for row in sql(database_url, "SELECT id FROM posts WHERE text = ''")] == ["p0"]


@pytest.mark.parametrize("role", ["victim", "defender"])
def test_an_old_threat_stops_counting_when_its_author_is_cleared(database_url, builder, role):
    write(database_url, "0004", old_rows(old_posts()))
    with Console(database_url, builder) as console:
        correct = partial(console.user().act, "lone", "role-corrections", author_id="troll0")
        cleared = correct(role=role)
        assert "threat" not in cleared["reasons"] and cleared["severity"] != "critical"
        assert correct(role=None)["severity"] == "critical"
