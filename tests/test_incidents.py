"""When posts become an incident."""

from dataclasses import replace
from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st

from detectors.incidents.episodes import Episodes, tally_keys
from detectors.incidents.filing import ThreadIndex
from detectors.incidents.severity import severity
from detectors.scan import scan
from tests.feeds import Script
from tests.strategies import feeds
from upstander.core.episode import Reason


def episodes(script):
    return [episode for episode, _ in scan(script.posts)]


def test_pile_on_opens_late_in_a_long_thread():
    script = Script()
    script.crowd(5000)
    assert episodes(script) == []
    for _ in range(20):
        script.crowd(1, 0.9)
        script.crowd(1)
    [episode] = episodes(script)
    assert episode.reasons == {Reason.PILE_ON}


def test_pile_on_against_one_commenter_opens_though_the_thread_is_calm():
    script = Script()
    comment = script.say("ana")
    for _ in range(6):
        script.crowd(40)
        script.crowd(1, 0.9, parent_id=comment)
    assert [episode.reasons for episode in episodes(script)] == [{Reason.PILE_ON}]


def test_a_few_rude_comments_among_hundreds_open_nothing():
    script = Script()
    for thread in ("a", "b", "c"):
        root = script.say("newsroom", thread=thread)
        for _ in range(6):
            script.crowd(1, 0.95, thread=thread, parent_id=root, target_id="newsroom")
            script.crowd(50, thread=thread, parent_id=root, target_id="newsroom")
    assert episodes(script) == []


def test_one_author_buried_in_a_large_thread_opens_but_anonymous_posts_share_no_history():
    for author, expected in (("troll", [{Reason.SUSTAINED}]), (None, [])):
        script = Script()
        for _ in range(5):
            script.crowd(200)
            script.say(author, 0.9)
        assert [episode.reasons for episode in episodes(script)] == expected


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
    assert (first.threads, first.reasons) == ({"q1", "q3", "q4"}, {Reason.REPEATED, Reason.THREAT})
    assert (second.threads, second.targets) == ({"q5", "q6"}, {"ana"})


def test_single_threat_opens_and_its_platform_keeps_it_apart():
    script = Script()
    script.say("troll", 0.9, threat=True, id="1", platform="a")
    script.say("troll", 0.9, threat=True, id="1", platform="b")
    assert len({episode.id for episode in episodes(script)}) == 2


def test_in_a_long_thread_a_threat_must_address_somebody():
    for text, expected in (("they should all be shot", 0), ("i will find you", 1)):
        script = Script()
        script.crowd(200)
        script.say("angry", 0.9, threat=True, text=text)
        assert len(episodes(script)) == expected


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
    [(episode, context)] = scan(script.posts[i] for i in order)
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
    [(_, [post])] = scan(script.posts[i] for i in order)
    assert (post.text, post.flagged, post.deleted) == ("a threat", True, True)


def test_deleting_a_harmless_post_erases_its_words():
    script, filed = Script(), {}
    script.say("ana", text="private")
    ThreadIndex(filed).add([script.posts[0], replace(script.posts[0], deleted=True), script.posts[0]])
    assert [post.text for post in filed.values()] == [""]


@given(feeds())
def test_replaying_a_feed_changes_nothing(posts):
    assert list(scan(posts + posts)) == list(scan(posts))


@given(feeds())
def test_every_threat_is_in_an_incident_and_no_thread_is_in_two(posts):
    found = list(scan(posts))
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


def test_severity_rises_with_the_signs_of_a_campaign():
    assert severity({Reason.PILE_ON}, 3) == "low"
    assert severity({Reason.PILE_ON}, 6) == severity({Reason.SUSTAINED}, 1) == "medium"
    assert severity({Reason.PILE_ON}, 40) == severity({Reason.REPEATED}, 6) == "high"
    assert severity({Reason.THREAT}, 1) == "critical"
