"""Who is given which role. Scores are scripted; the cascade is the bundled one."""

from dataclasses import replace

from hypothesis import given

from detectors.roles.names import Names
from detectors.scan import scan
from tests.feeds import Script
from tests.strategies import feeds


def roles(reporter, script):
    [found] = scan(script.posts, all_threads=len({post.thread_id for post in script.posts}) == 1)
    return {person.author_id: person.role for person in reporter.report(*found).participants}


def test_comment_thread_has_all_five_roles_and_the_victim_may_swear_back(reporter):
    script = Script()
    root = script.say("ana", text="first time posting one of my songs")
    script.say("eve", text="which microphone is that?", parent_id=root)
    attack = script.say("ben", 0.95, text="you sing like a dying pig", parent_id=root)
    script.say("cai", 0.8, text="lol so true, what a loser", parent_id=attack)
    script.say("ana", 0.97, text="fuck you, you piece of shit", parent_id=attack)
    script.say("dee", text="leave her alone, she did nothing to you", parent_id=attack)
    script.say("fay", 0.8, text="shut up you idiot", parent_id=attack)
    assert roles(reporter, script) == {
        "ana": "victim",
        "ben": "harasser",
        "cai": "assistant",
        "dee": "defender",
        "fay": "defender",
        "eve": "bystander",
    }


def test_inbox_owner_is_the_victim_across_threads_and_a_defender_joins_from_their_own(reporter):
    script = Script()
    for thread in ("q1", "q2"):
        question = script.say(None, 0.9, text="you are so ugly", thread=thread, target_id="ana")
        script.say("ana", 0.9, text="shut the fuck up", thread=thread, parent_id=question, target_id="ana")
    script.say("eve", text="favourite film?", thread="q3", target_id="ana")
    script.say("dee", text="whoever keeps writing this, stop bullying her", thread="q4", target_id="ana")
    assert roles(reporter, script) == {"ana": "victim", None: "harasser", "dee": "defender"}


def test_victim_who_never_posts_is_named_only_where_the_platform_says_who(reporter):
    inbox = Script()
    inbox.say("ben", 0.9, text="i will hurt you", threat=True, target_id="ana")
    assert roles(reporter, inbox) == {"ana": "victim", "ben": "harasser"}

    news = Script()
    root = news.say("newsroom", text="the actor has apologised")
    for name in ("ben", "cai", "dee", "eve"):
        news.say(name, 0.9, text="he is a disgusting clown", parent_id=root)
    assert roles(reporter, news)["newsroom"] == "bystander"
    assert "victim" not in roles(reporter, news).values()


def test_whoever_attacked_first_is_no_victim_however_many_answer_back(reporter):
    script = Script()
    root = script.say("newsroom", text="results are out")
    comment = script.say("ana", text="i passed!", parent_id=root)
    attack = script.say("ben", 0.9, text="you cheated, you dumb cow", parent_id=comment)
    for name in ("cai", "dee", "eve", "fay"):
        script.say(name, 0.9, text="you are the pathetic one here", parent_id=attack)
    found = roles(reporter, script)
    assert (found["ana"], found["ben"], found["cai"]) == ("victim", "harasser", "defender")


def test_names_are_found_misspelt_and_hidden_from_the_models():
    script = Script()
    script.say("1", author_name="Mirabel")
    script.say("2", author_name="小雨")
    script.say("user-3")
    assert Names(script.posts).take_from("mirabell, 小雨别理 @user-3") == (", 别理 ", {"1", "2", "user-3"})


@given(feeds())
def test_each_author_has_one_role_whatever_they_are_called(reporter, posts):
    def renamed(name):
        return name and name[::-1] + "2"

    others = [
        replace(post, author_id=renamed(post.author_id), target_id=renamed(post.target_id)) for post in posts
    ]
    for found, twin in zip(scan(posts), scan(others), strict=True):
        incident = reporter.report(*found)
        named = [person for person in incident.participants if person.author_id]
        cast = {person.author_id: person.role for person in named}
        assert len(cast) == len(named)
        assert all(post.role == cast[post.author_id] for post in incident.posts if post.author_id)
        assert all(0 <= person.confidence <= 1 for person in incident.participants)
        assert [post.role for post in reporter.report(*twin).posts] == [post.role for post in incident.posts]


def test_an_insult_that_shares_words_with_comfort_is_no_defence(reporter):
    script = Script()
    root = script.say("ana", text="my first video")
    for name in ("ben", "cai", "dee"):
        script.say(name, 0.9, text="you are worthless", parent_id=root)
    found = roles(reporter, script)
    assert (found["ana"], found["ben"]) == ("victim", "harasser") and "defender" not in found.values()
