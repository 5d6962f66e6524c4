"""When posts become an incident."""

from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detectors.incidents.episodes import Episodes, tally_keys
from detectors.incidents.filing import ThreadIndex
from detectors.incidents.severity import severity
from detectors.scan import find_episodes, scan
from tests.support.feeds import Script
from tests.support.strategies import feeds
from upstander.core.episode import Reason


def episodes(script):
    """Those that pass the gate. The cascade decides which are incidents."""
    return [episode for episode, _ in find_episodes(script.posts)]


def test_pile_on_opens_late_in_a_long_thread(builder):
    script = Script()
    root = script.say("ana")
    script.crowd(5000, parent_id=root)
    assert episodes(script) == []
    for _ in range(20):
        script.crowd(1, 0.9, parent_id=root)
        script.crowd(1, parent_id=root)
    [incident] = scan(script.posts, builder)
    assert (incident.kinds, incident.reasons) == (["bullying"], [Reason.PILE_ON])


def test_pile_on_against_one_commenter_opens_though_the_thread_is_calm(builder):
    script = Script()
    root = script.say("newsroom")
    comment = script.say("ana", parent_id=root)
    for _ in range(6):
        script.crowd(40, parent_id=root)
        script.crowd(1, 0.9, parent_id=comment)
    [incident] = scan(script.posts, builder)
    assert [p.author_id for p in incident.participants if p.role == "victim"] == ["ana"]


def test_rude_comments_about_the_news_neither_join_its_threads_nor_make_a_victim(builder):
    script = Script()
    for thread in ("a", "b", "c"):
        root = script.say("newsroom", thread=thread)
        for _ in range(6):
            script.crowd(1, 0.95, thread=thread, parent_id=root, aim="figure", text="he is a pig")
            script.crowd(50, thread=thread, parent_id=root)
    assert [episode.threads for episode in episodes(script)] == [{"a"}, {"b"}, {"c"}]
    assert all(incident.quiet for incident in scan(script.posts, builder))


def test_one_account_that_attacks_many_people_once_each_is_one_incident(builder):
    script = Script()
    for person in ("ana", "ben", "cai", "dee"):
        script.say("troll", 0.95, thread=person, target_id=person)
    [incident] = scan(script.posts, builder)
    assert {p.author_id: p.role for p in incident.participants} == {
        "troll": "harasser",
        **dict.fromkeys(("ana", "ben", "cai", "dee"), "victim"),
    }


def test_distress_in_a_thread_of_its_own_joins_the_attacks_on_its_author(builder):
    for order in (1, -1):
        script = Script()
        attacks = [{"author": "ben", "score": 0.95, "thread": "dm", "target_id": "ana"}] * 3
        for post in [*attacks, {"author": "ana", "thread": "goodbye", "distress": True}][::order]:
            script.say(**post)
        [incident] = scan(script.posts, builder)
        assert (incident.kinds, incident.severity) == (["bullying", "welfare"], "critical")


def test_an_open_incident_stays_one_and_posts_stored_without_signals_are_read(builder):
    script = Script()
    script.say("ben", 0.9, threat=True, target_id="ana")
    [(episode, [post])] = find_episodes(script.posts)
    assert builder.build(episode, [post.replace(signals=(), hostility=None, harms=())]).severity == "critical"
    calm = [post.replace(score=0.0, flagged=False, threat=False, hostility=0, signals=())]
    assert builder.build(episode, calm) is None
    assert builder.build(replace(episode, opened=True), calm).id == episode.id


@pytest.mark.parametrize("score", [0.6, 0.9])
def test_two_insults_stored_without_signals_open_an_incident_and_one_does_not(builder, score):
    script = Script()
    for _ in range(2):
        script.say("ben", score, target_id="ana")
    [(episode, posts)] = find_episodes(script.posts)
    old = [post.replace(signals=(), hostility=None) for post in posts]
    assert (builder.build(episode, old[:1]), builder.build(episode, old).kinds) == (None, ["bullying"])


def test_attacks_on_one_inbox_are_one_episode_until_it_falls_quiet():
    script = Script()
    script.say(None, 0.9, thread="q1", target_id="ana")
    script.say(None, 0.9, thread="other", target_id="ben")
    script.say(None, thread="q2", target_id="ana")
    assert episodes(script) == []
    script.say(None, 0.9, thread="q3", target_id="ana")
    script.say(None, 0.9, thread="q4", target_id="ana", threat=True)
    script.now += timedelta(days=30)
    script.say(None, 0.9, thread="q5", target_id="ana")
    script.say(None, 0.9, thread="q6", target_id="ana")
    first, second = episodes(script)
    assert (first.threads, first.targets) == ({"q1", "q3", "q4"}, {"ana"})
    assert (second.threads, second.targets) == ({"q5", "q6"}, {"ana"})


def test_single_threat_passes_the_gate_and_its_platform_keeps_it_apart():
    script = Script()
    script.say("troll", 0.9, threat=True, id="1", platform="a")
    script.say("troll", 0.9, threat=True, id="1", platform="b")
    assert len({episode.id for episode in episodes(script)}) == 2


def test_replies_that_precede_their_parents_still_find_their_target():
    script = Script()
    for thread in ("a", "b"):
        script.crowd(1, 0.9, thread=thread, parent_id=script.say("ana", thread=thread))
    script.posts.reverse()
    [episode] = episodes(script)
    assert (episode.threads, episode.targets) == ({"a", "b"}, {"ana"})


@given(st.permutations(range(5)))
def test_chain_of_replies_without_thread_ids_is_one_incident_in_any_order(order):
    script = Script()
    parent = None
    for depth in range(5):
        parent = script.say(
            f"p{depth}",
            0.9 if depth in (2, 4) else 0.0,
            threat=depth in (2, 4),
            thread=None,
            parent_id=parent,
        )
    [(episode, context)] = find_episodes(script.posts[i] for i in order)
    assert episode.threads == {"p0"}
    assert [post.thread_id for post in context] == ["p0"] * 5


def test_unread_posts_do_not_calm_a_thread():
    script = Script()
    for _ in range(8):
        script.crowd(1, 0.9)
        script.crowd(10, None)
    assert len(episodes(script)) == 1


@given(st.permutations(range(3)))
def test_an_attack_stands_whether_edited_in_edited_out_or_deleted(order):
    script = Script()
    script.say("troll", id="1", text="hello")
    script.say("troll", 0.9, id="1", text="a threat", threat=True, edited_at=script.now)
    script.say("troll", id="1", text="", edited_at=script.now, deleted=True)
    [(_, [post])] = find_episodes(script.posts[i] for i in order)
    assert (post.text, post.flagged, post.deleted) == ("a threat", True, True)


def test_deleting_a_harmless_post_erases_its_words():
    script, filed = Script(), {}
    script.say("ana", text="private")
    ThreadIndex(filed).add([script.posts[0], script.posts[0].replace(deleted=True), script.posts[0]])
    assert [post.text for post in filed.values()] == [""]


@given(feeds())
def test_replaying_a_feed_changes_nothing(posts):
    assert list(find_episodes(posts + posts)) == list(find_episodes(posts))


@given(feeds())
def test_every_threat_passes_the_gate_and_no_thread_is_in_two(posts):
    found = list(find_episodes(posts))
    threads = [thread for episode, _ in found for thread in episode.threads]
    assert len(threads) == len(set(threads))
    covered = {post.id for episode, context in found for post in context if post.thread_id in episode.threads}
    assert covered >= {post.id for post in posts if post.threat}


def test_a_new_post_touches_little_state_in_a_thread_of_100_000():
    script, filed, tallies, found = Script(), {}, {}, {}
    root = script.say("ana")
    for _ in range(25_000):
        script.crowd(1, 0.9, parent_id=root)
        script.crowd(3, parent_id=root)
    events = ThreadIndex(filed).add(script.posts)
    Episodes(tallies, found).weigh(events)
    assert len(found) == 1
    touched = [tallies[key] for key in tally_keys(events[-1:])]
    assert len(repr([touched, found])) < 3000


def test_severity_follows_the_harm():
    def level(*kinds, reasons=(), attackers=1, attacked=False, **verdict):
        script = Script()
        script.say("ben", 0.9, **verdict)
        return severity(kinds, reasons, script.posts, script.posts, attackers, at_risk_attacked=attacked)

    assert level("quarrel", "outrage", attackers=40) == "low"
    assert level("bullying") == level("hate") == level("quarrel", reasons=["reported"]) == "medium"
    assert level("bullying", attackers=5) == level("bullying", hostility=3, harms=("sexual",)) == "high"
    assert level("welfare") == level("hate", hostility=3) == "high"
    assert (
        level("bullying", reasons=["threat"])
        == level("bullying", hostility=3, harms=("exposure",))
        == "critical"
    )
    assert level("welfare", attacked=True) == "critical"
