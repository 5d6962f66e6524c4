"""Finding incidents, people and flagged posts."""

import csv
import io
import json
from datetime import timedelta

import pytest

from dashboards.spreadsheet import MOST_ITEMS
from storage.review import flagged, queue, search
from streams.agents.detect import Detect
from streams.tuning import Tuning
from tests.support.feeds import START
from upstander.core.access import Account, Actor
from upstander.core.record import Record
from upstander.feeds.messages import Messages


def tabs(team, **filters):
    actor = Actor(Account(**team.mod.ok("GET", "/v1/me")), frozenset())

    async def count(connection):
        chosen = queue.Filters(**filters)
        return await queue.tab_counts(connection, actor, chosen, await queue.searched(connection, chosen))

    return team.run(lambda database: database.run_with_retry(count))


def test_welfare_comes_first_pages_like_the_rest_and_has_a_tab_that_follows_filters(team):
    team.threaten("threat", platform="weibo")
    for name in ("ben", "cy"):
        team.script.say(name, thread=name, distress=True)
        team.deliver()
    mod, expected = team.mod, [team.incident_in(thread) for thread in ("ben", "cy", "threat")]
    assert [incident["id"] for incident in mod.walk("/v1/incidents", limit=1)] == expected
    assert (mod.found(welfare=True), mod.found(welfare=False)) == (expected[:2], expected[2:])
    assert (tabs(team), tabs(team, platform="weibo")) == ({"welfare": 2, "open": 1}, {"open": 1})
    offers = mod.ok("GET", f"/v1/incidents/{expected[0]}/suggestions")
    assert (offers["posts"], [offer["types"] for offer in offers["people"]]) == ([], [["support"]])


def test_the_date_filter_matches_attacks_and_not_the_days_between(team):
    team.pile_on("dance")
    for score in (0.02, 0.9, 0.9):
        team.script.now += timedelta(days=2)
        team.script.say("dance-troll0", score, thread="dance", parent_id="dance")
    team.deliver()
    days = {day: f"2026-01-{day:02}" for day in range(4, 13)}
    assert [day for day, date in days.items() if team.mod.found(since=date, until=date)] == [5, 9, 11]


@pytest.mark.parametrize("common", [1, 3, search.COMMON])
def test_common_and_rare_words_find_the_same_and_a_count_that_was_cut_says_so(team, monkeypatch, common):
    monkeypatch.setattr(search, "COMMON", common)
    monkeypatch.setattr(queue, "MOST_COUNTED", 3)
    for thread, text in {"a": "quokka numbat", "b": "quokka wombat", "c": "numbat quokka"}.items():
        team.pile_on(thread, victim=thread)
        team.script.say("passer", thread=thread, text=text)
    team.deliver()
    for query, threads in {
        "quokka": "abc",
        "numbat quokka": "ac",
        "wombat numbat": "",
        "bat wom": "b",
    }.items():
        assert set(team.mod.found(q=query)) == {team.incident_in(thread) for thread in threads}
        assert tabs(team, q=query).total() == len(threads)
        assert ("+</small>" in team.mod.call("GET", f"/incidents?q={query}").text) == (len(threads) == 3)


def test_search_finds_part_of_a_name_and_says_where_each_hit_is(team):
    say = team.script.say
    team.pile_on("dance", victim="12", attackers=45)
    say("u9", 0.9, thread="dance", parent_id="dance", author_name="張曉華 Zoë")
    late = say("u9", thread="dance", text=f"{'la ' * 30}a ＱＵＯＫＫＡ\nappears", author_name="張曉華 Zoë")
    team.threaten("other", victim="1234")
    team.deliver()
    mod, case, other = team.mod, team.incident_in("dance"), team.incident_in("other")
    for part in ("晓华", "ZOE", "华 zo"):
        assert mod.found(participant=part) == mod.found(q=part) == [case], part
    assert (mod.found(participant="12"), mod.found(participant="234")) == ([case], [other])

    by_name, by_text = (mod.walk("/v1/incidents", q=words)[0]["hit"] for words in ("晓华", "quokka"))
    assert by_name == {"post_id": None, "author_id": "u9", "snippet": "張曉華 Zoë", "in_name": True}
    assert (by_text["post_id"], by_text["snippet"][0]) == (late, "…")
    assert by_text["snippet"].endswith("la a ＱＵＯＫＫＡ\nappears")
    assert mod.ok("GET", f"/v1/incidents/{case}/posts", start=late)["items"][0]["id"] == late


def test_somebody_who_changes_their_name_is_found_by_each(team):
    team.pile_on("dance")
    for name in ("Marigold", "Tulip", "Aster"):
        team.script.say("u9", 0.9, thread="dance", parent_id="dance", author_name=name)
    team.deliver()
    mod, case = team.mod, team.incident_in("dance")
    for name in ("marigold", "tulip", "aster"):
        assert mod.found(participant=name) == [case]
        assert mod.walk("/v1/incidents", q=name)[0]["hit"]["author_id"] == "u9"
        mod.act(case, "role-corrections", author_id=name, by_name=True, role="harasser")
    corrected = team.sql("SELECT DISTINCT author_id FROM corrections")
    assert corrected == [("u9",)]


def test_one_attack_on_somebody_who_is_watched_opens_an_incident(team):
    def insult(victim):
        team.script.say(victim, thread=victim, id=victim)
        team.script.say(f"{victim}-troll", 0.6, thread=victim, parent_id=victim)
        return team.deliver()

    who = {"platform": "default", "author_id": "ana"}
    team.admin.ok("PUT", "/v1/watchlist", **who)
    assert team.mod.person("ana")["watched"] and len(team.mod.walk("/v1/watchlist")) == 1
    assert insult("ben") == []
    [alert] = insult("ana")
    assert (alert.incident.reasons, alert.incident.posts[0].aimed_at) == (["watchlist"], "ana")
    assert alert.incident.kinds == ["bullying"]
    assert {p.author_id: p.role for p in alert.incident.participants} == {
        "ana": "victim",
        "ana-troll": "harasser",
    }
    team.admin.ok("PUT", "/v1/watchlist", **who, watched=False)
    assert team.mod.walk("/v1/watchlist") == []


def test_anybody_seen_has_a_page(team):
    team.script.say("writer", author_name="Wren", target_id="silent")
    team.deliver()
    assert (team.mod.person("writer")["names"], team.mod.person("silent")["names"]) == (["Wren"], [])
    assert team.mod.refused("GET", "/v1/people", platform="default", author_id="nobody") == "not_found"


def test_a_flagged_post_in_no_incident_is_found_and_acted_on(team, monkeypatch):
    say, mod = team.script.say, team.mod
    links = {"url": "https://forum.test/lone", "media": ["https://forum.test/a.png"]}
    lone = say("u1", 0.6, thread="one", text="你這個廢物 (100%)", author_name="Zoë", **links)
    team.pile_on("dance")
    other = say("u2", 0.6, thread="two", harms=("rumour",))
    team.deliver()

    def found(**filters):
        return [post["id"] for post in mod.walk("/v1/flagged-posts", **filters)]

    assert found() == found(limit=1) == [other, lone]
    assert found(q="废物 ZOE") == found(q="(100%)") == found(platform="default", author_id="u1") == [lone]
    assert (found(harm="rumour"), found(q="worthless")) == ([other], [])
    monkeypatch.setattr(flagged, "SEARCHED", 3)
    assert found() == [other, lone]

    case = mod.ok("POST", "/v1/incidents", platform="default", post_id=lone)
    assert (case["reasons"], case["status"], found()) == (["chosen"], "open", [other])
    assert mod.ok("POST", "/v1/incidents", platform="default", post_id=lone)["id"] == case["id"]
    [offer] = mod.ok("GET", f"/v1/incidents/{case['id']}/suggestions")["posts"]
    assert offer["types"] == ["remove"] and offer["post"].items() >= links.items()
    mod.decide(case["id"], actions=[{"type": "remove", "post_id": lone, "policy": offer["policy"]}])
    assert [alert.type for alert in team.deliver()] == ["incident.opened", "incident.decided"]
    assert mod.refused("POST", "/v1/incidents", platform="default", post_id="none") == "not_found"


def test_a_post_with_media_and_no_text_is_unread(team, compact):
    post = {"id": "picture", "url": "https://forum.test/1", "media": [{"url": "https://forum.test/1.png"}]}
    record = Record("posts", 0, 0, START, None, json.dumps(post).encode())

    async def detect(database):
        await (await Detect(database, Tuning(compact), Messages({}))([record]))()

    team.run(detect)
    case = team.mod.ok("POST", "/v1/incidents", platform="default", post_id="picture")
    [shown] = team.mod.walk(f"/v1/incidents/{case['id']}/posts")
    assert (shown["flagged"], shown["url"], shown["media"]) == (
        None,
        post["url"],
        ["https://forum.test/1.png"],
    )


def test_a_csv_cell_that_was_cut_says_so(team):
    team.pile_on("dance", attackers=MOST_ITEMS + 10)
    team.deliver()
    [row] = csv.DictReader(io.StringIO(team.mod.get("/v1/exports/incidents.csv").text))
    counts = team.mod.incident(team.incident_in("dance"))["roles"]
    role = max(counts, key=counts.get)
    *ids, last = json.loads(row[f"{role}_ids"])
    assert (len(ids), last) == (MOST_ITEMS, f"(cut: {counts[role] - MOST_ITEMS} more, in the JSON export)")
