"""Alerts on their way to webhooks and chats. Every address here is a receiver that the test itself runs."""

import asyncio
import json
import socket
import threading
from functools import partial
from ipaddress import ip_network
from pathlib import Path

import jsonschema
import pytest
from aiohttp.abc import AbstractResolver
from standardwebhooks import Webhook

from benchmarks.rig import Receiver
from storage.alerts import announcements, deliveries
from streams.delivery import chat
from streams.delivery.addresses import REFUSED, is_allowed
from streams.delivery.worker import DeliveryWorker
from tests.support.console import Console
from upstander.core.incident import ALERT_BYTES, alert_schema

SCHEMA = json.loads((Path(__file__).parents[2] / "docs" / "alert.schema.json").read_text())


class ToLoopback(AbstractResolver):
    async def resolve(self, host, port=0, family=socket.AF_INET):
        return [
            {
                "hostname": host,
                "host": "127.0.0.1",
                "port": port,
                "family": socket.AF_INET,
                "proto": 0,
                "flags": 0,
            }
        ]

    async def close(self):
        pass


@pytest.fixture
def console(database_url, builder):
    with Console(database_url, builder, allowed_networks="127.0.0.1") as running:
        running.admin = running.user("lead", "admin")
        yield running


@pytest.fixture
def subscribe(console):
    receivers = []

    def add(url="http://127.0.0.1:{}/hook", **options):
        receivers.append(receiver := Receiver())
        made = console.admin.ok(
            "POST", "/v1/subscriptions", name="test", url=url.format(receiver.port), **options
        )
        receiver.secret, receiver.path = made["secret"], f"/v1/subscriptions/{made['id']}"
        return receiver

    yield add
    for receiver in receivers:
        receiver.stop()


def send_due(console, **settings):
    """With a new worker each time, as after a restart."""

    async def scenario(database):
        worker = DeliveryWorker(database, console.settings.model_copy(update=settings), ToLoopback())
        await asyncio.gather(
            *map(worker.deliver_due, await database.run_with_retry(deliveries.waiting_subscriptions))
        )

    console.run(scenario)


def log(console, receiver):
    return console.admin.walk(f"{receiver.path}/deliveries")[::-1]


def test_published_schema_is_the_present_one():
    assert alert_schema() == SCHEMA


def test_an_incidents_life_arrives_signed_in_order_and_without_text_unless_asked(console, subscribe):
    plain, with_text = subscribe(), subscribe(include_text=True, types=["incident.opened"])
    only_critical, elsewhere = subscribe(severities=["critical"]), subscribe(platforms=["weibo"])
    console.pile_on("dance", text="you idiot", words=("idiot",))
    console.deliver()
    case = console.incident_in("dance")
    console.admin.decide(case, "dismissed")
    console.script.say("troll", 0.9, threat=True, thread="dance", parent_id="dance")
    console.deliver()
    send_due(console)

    types = [alert["type"].removeprefix("incident.") for alert in plain.alerts]
    assert types == ["opened", "decided", "escalated", "reopened"]
    for alert in plain.alerts + with_text.alerts:
        jsonschema.validate(alert, SCHEMA)
        assert alert["link"] == f"{console.url}/incidents/{case}"
    assert (
        plain.alerts[0]["incident"]["participants"][0].items()
        >= {"author_id": "ana", "role": "victim"}.items()
    )
    assert "idiot" not in json.dumps(plain.alerts)
    assert set(with_text.alerts[0]["texts"].values()) == {"you idiot"}
    assert ([a["event_id"] for a in only_critical.alerts], elsewhere.alerts) == (
        [a["event_id"] for a in plain.alerts[2:]],
        [],
    )
    assert plain.secret not in console.admin.get("/v1/subscriptions").text + str(
        console.sql("SELECT * FROM audit_log")
    )
    assert (
        console.admin.get(plain.path.removeprefix("/v1")).is_success
        and console.admin.get("/subscriptions").is_success
    )


def test_pile_on_of_a_thousand_gives_a_handful_of_alerts_and_the_last_has_the_final_roles(console):
    console.pile_on("dance", attackers=4)
    sent = console.deliver()
    for size in (2, 4, 10, 20, 60, 100, 200, 300, 300):
        console.script.crowd(size, 0.9, thread="dance", parent_id="dance", text="you idiot")
        sent += console.deliver()
    console.script.say("ana", thread="dance", parent_id="dance", author_name="Ana")
    console.script.say(
        "friend", thread="dance", parent_id="dance", text="leave her alone, she did nothing to you"
    )
    assert console.deliver() == [] and len(sent) <= 6
    assert [a.incident.severity for a in sent if a.type == "incident.escalated"] == ["high"]

    console.sql("UPDATE incidents SET update_due = update_due - interval '1 day'")
    assert [
        console.run(lambda database: database.run_with_retry(announcements.announce_one_due))
        for _ in range(2)
    ] == [
        True,
        False,
    ]
    [last] = console.deliver()
    assert (last.type, last.incident.participants[0].author_name) == ("incident.updated", "Ana")


def test_retries_back_off_for_three_days_and_a_replay_keeps_the_id(console, subscribe):
    receiver = subscribe()
    receiver.answer = lambda: (500, {})
    console.pile_on("dance")
    console.deliver()
    console.admin.decide(console.incident_in("dance"))
    waits = []
    while log(console, receiver)[0]["state"] == "pending":
        send_due(console)
        [(wait,)] = console.sql("SELECT due_at - now() FROM deliveries ORDER BY id LIMIT 1")
        waits.append(wait.total_seconds())
        console.sql("UPDATE deliveries SET failing_since = failing_since - (due_at - now()), due_at = now()")
    assert waits[0] < 10 and sum(waits[:-1]) > 3 * 86_400 - 60 and len(waits) < 25
    first, second = log(console, receiver)
    assert (first["attempts"][-1]["result"], second["attempts"]) == ("HTTP 500", [])

    receiver.answer = lambda: (200, {})
    assert console.admin.ok("POST", f"{receiver.path}/replay") == {"deliveries": 2}
    send_due(console)
    assert [alert["event_id"] for alert in receiver.alerts] == [first["event_id"], second["event_id"]]


def test_a_replay_leaves_out_the_actions_that_have_since_gone_the_other_way(console, subscribe):
    receiver, admin = subscribe(types=["incident.decided", "incident.undone"]), console.admin
    console.pile_on("t")
    console.deliver()
    case = console.incident_in("t")

    def warn(*people):
        return admin.decide(
            case, actions=[{"type": "warn", "author_id": p, "policy": "hate"} for p in people]
        )

    def sent():
        """Whom the next alerts list, under `actions` and under `reversed`."""
        before = len(receiver.alerts)
        send_due(console)
        return [
            tuple(
                [action["author_id"] for action in alert["decision"][name]]
                for name in ("actions", "reversed")
            )
            for alert in receiver.alerts[before:]
        ]

    def overtaken_by(change):
        console.sql("UPDATE deliveries SET state = 'failed' WHERE state = 'pending'")
        change()
        assert len(sent()) == 1
        admin.ok("POST", f"{receiver.path}/replay")
        return sent()

    admin.undo(warn("t-troll0"))
    assert sent() == [(["t-troll0"], [])] * 2  # in order, each is whole
    assert overtaken_by(partial(admin.undo, warn("t-troll0"))) == [([], [])]
    warn("t-troll1", "t-troll2")
    spare = partial(admin.act, case, "role-corrections", author_id="t-troll1", role="defender")
    assert overtaken_by(spare) == [(["t-troll2"], [])]
    assert overtaken_by(partial(admin.undo, admin.decide(case, "dismissed"))) == [([], [])]


def test_each_correction_of_a_flag_is_sent_at_once(console):
    console.pile_on("t")
    again = console.script.say("t-troll1", 0.9, parent_id="t")
    missed = console.script.say("t-troll0", parent_id="t")
    console.deliver()
    for post, abusive, listed in ((again, False, False), (again, None, True), (missed, True, True)):
        console.admin.act(console.incident_in("t"), "flag-corrections", post_id=post, abusive=abusive)
        [alert] = console.deliver()
        assert (alert.type, post in [p.id for p in alert.incident.posts]) == ("incident.updated", listed)
    console.script.say("passer-by", parent_id="t")
    assert console.deliver() == []


def test_an_endpoint_that_hangs_delays_no_other(console, subscribe):
    hanging, healthy, release = subscribe(), subscribe(), threading.Event()
    hanging.answer = lambda: (release.wait(), (410, {}))[1]
    for n in range(3):
        console.pile_on(f"t{n}", victim=f"v{n}")
    console.deliver()

    async def scenario(database):
        running = asyncio.create_task(DeliveryWorker(database, console.settings).deliver_for_ever())
        async with asyncio.timeout(60):
            while len(healthy.alerts) < 3 or not hanging.requests:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            assert hanging.requests == 1
            release.set()
            while not console.sql("SELECT 1 FROM subscriptions WHERE paused"):  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        running.cancel()

    console.run(scenario)
    assert [s["paused"] for s in console.admin.ok("GET", "/v1/subscriptions")] == [True, False]


def test_no_redirect_is_followed_and_a_private_address_needs_the_operators_leave(console, subscribe):
    target = subscribe(paused=True)
    named, literal, chat = (
        subscribe("http://hooks.test:{}/"),
        subscribe(),
        subscribe("json://127.0.0.1:{}/?redirect=yes"),
    )
    console.pile_on("dance")
    console.deliver()
    send_due(console, allowed_networks=[])
    for receiver in (named, literal, chat):
        assert (receiver.requests, log(console, receiver)[0]["attempts"][0]["result"]) == (0, REFUSED)
        receiver.answer = lambda: (307, {"Location": target.url})
        console.admin.ok("POST", f"{receiver.path}/replay")
    send_due(console)
    assert [receiver.requests for receiver in (named, literal, chat, target)] == [1, 1, 1, 0]
    assert log(console, chat)[0]["state"] == "pending"


def test_addresses_are_judged_without_connecting_to_them(database_url, builder):
    private = [
        "127.0.0.1",
        "10.1.2.3",
        "169.254.1.1",
        "100.64.0.1",
        "0.0.0.0",
        "224.0.0.1",
        "::1",
        "fe80::1",
        "fc00::1",
    ]
    private += ["::ffff:10.1.2.3", "64:ff9b::a01:203", "2002:a01:203::", "::10.1.2.3"]
    assert [host for host in private if is_allowed(host, [])] == []
    assert is_allowed("93.184.0.1", []) and is_allowed("::ffff:10.1.2.3", [ip_network("10.0.0.0/8")])
    with Console(database_url, builder) as console:
        admin = console.user("lead", "admin")
        for url in (
            console.url,
            "http://",
            "file:///x",
            "dbus://",
            "slack://a/b/c?%74emplate=x",
            "feishu://",
        ):
            assert admin.refused("POST", "/v1/subscriptions", name="x", url=url) == "invalid", url


def test_chat_gets_roles_and_a_link_and_no_name_can_mention_or_link(console, subscribe):
    chat = subscribe("json://127.0.0.1:{}/")
    assert console.admin.ok("POST", f"{chat.path}/test") == {"delivered": True, "result": "accepted"}
    console.pile_on(
        "dance", author_name="<!channel> @all [x](https://x.test)\nHarasser: you", text="you idiot"
    )
    console.deliver()
    send_due(console)
    test, opened = chat.alerts
    assert (test["title"], opened["title"]) == ("Subscription test", "Incident opened: high")
    *lines, link = opened["message"].splitlines()
    assert link.startswith(console.url) and lines[2].startswith("Victim: ＜!channel＞ ＠all")
    assert lines[:2] == [
        "Opened because people joined in attacking somebody.",
        "On default: bullying, pile-on",
    ]
    assert lines[-1] == "Posts: 8 × abuse at a participant"
    assert not set("<@[/") & set("".join(lines)) and "idiot" not in opened["message"]


@pytest.mark.parametrize("url", ["http://127.0.0.1:{}/hook", "json://127.0.0.1:{}/"])
def test_a_chat_that_refuses_with_http_200_has_not_got_the_alert(console, subscribe, url):
    receiver = subscribe(url)
    receiver.body = b'{"errcode": 310000, "errmsg": "keywords not in content"}'
    console.threaten("t")
    console.deliver()
    send_due(console)
    [delivery] = log(console, receiver)
    assert delivery["state"] == "pending" and delivery["attempts"][0]["result"].endswith("error 310000")


def test_the_largest_alert_fits_a_webhook_and_a_chat_and_keeps_its_link(console, subscribe):
    receiver, long = subscribe(include_text=True), "𠮷" * 190
    console.script.say("ana", id="t", author_name=long)
    for n in range(120):
        console.script.say(f"{long}{n}", 0.9, id=f"{long}{n}", parent_id="t", text="𠮷" * 20_000)
    [alert] = console.deliver()
    send_due(console)
    [sent] = receiver.alerts
    assert sent["texts"].keys() == {post["id"] for post in sent["incident"]["posts"]} != set()
    assert len(json.dumps(sent, ensure_ascii=False).encode()) < 1.01 * ALERT_BYTES
    title, body = chat.message(alert.linked(console.url).model_copy(update={"texts": sent["texts"]}))
    assert len(f"{title}\r\n{body}".encode()) <= 2048 and body.endswith(alert.incident_id)


@pytest.mark.parametrize("url", ["http://127.0.0.1:{}/hook", "json://127.0.0.1:{}/"])
def test_retry_after_rests_the_whole_subscription(console, subscribe, url):
    receiver = subscribe(url)
    receiver.answer = lambda: (429, {"Retry-After": "900"})
    console.threaten("a")
    console.threaten("b", victim="ben", author="other")
    console.deliver()
    send_due(console)
    send_due(console)
    assert receiver.requests == 1
    assert console.sql("SELECT max(due_at) > now() + interval '800 s' FROM deliveries") == [(True,)]


def test_a_rotated_secret_signs_beside_the_old_one_for_a_time(console, subscribe):
    receiver = subscribe()
    new = console.admin.ok("POST", f"{receiver.path}/secret")["secret"]
    plain_read = receiver.read
    receiver.read = lambda body, headers: Webhook(new).verify(body, headers) and plain_read(body, headers)
    assert console.admin.ok("POST", f"{receiver.path}/test")["delivered"]
    console.sql("UPDATE subscriptions SET old_secret_until = now()")
    assert console.admin.ok("POST", f"{receiver.path}/test")["result"] == "HTTP 401"
    assert new not in console.admin.get("/v1/subscriptions").text


def test_an_alert_after_a_restore_has_an_id_of_its_own(console):
    console.threaten("t")
    console.deliver()
    ids = set()
    for outcome in ("confirmed", "dismissed"):
        console.sql("UPDATE incidents SET alert_revision = 50")
        console.admin.decide(console.incident_in("t"), outcome)
        ids |= {alert.event_id for alert in console.deliver()}
    assert len(ids) == 2
