"""A post's versions in any order, ids that are used twice, and dates that are not to be trusted."""

from datetime import timedelta
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from detectors.incidents.filing import ThreadIndex
from detectors.scan import find_episodes, scan
from streams.kafka.progress import Progress
from tests.support.feeds import START, Script, verdict
from upstander.core.post import Post, Verdict, with_verdict

WHOLE = {"thread_id": "t", "parent_id": "root", "author_id": "a", "author_name": "A", "target_id": "v"}
WHOLE["created_at"] = START


@st.composite
def versions(draw):
    """An original, edits and a deletion, each with only some of the fields, and the posts around them."""
    found = []
    for n, kind in enumerate(
        ["original", *draw(st.lists(st.sampled_from(["edit", "deletion"]), max_size=3))]
    ):
        fields = {name: WHOLE[name] for name in draw(st.sets(st.sampled_from(sorted(WHOLE))))}
        fields |= {"deleted": True} if kind == "deletion" else {"text": f"text {n}"}
        fields |= {"edited_at": START + timedelta(hours=n)} if kind == "edit" else {}
        score = 0.01 if kind == "deletion" else draw(st.sampled_from([0.02, 0.9, 0.99]))
        found.append(with_verdict(Post(id="1", **fields), verdict(score, threat=score == 0.99), START))
    for fields in ({"id": "root", "thread_id": "t"}, {"id": "reply", "parent_id": "1"}):
        found.append(with_verdict(Post(text="hello", **fields), verdict(0.02), START))
    return found, draw(st.permutations(found))


@given(versions())
def test_what_is_stored_is_the_same_for_any_order(orders):
    results = [{}, {}]
    for filed, order in zip(results, orders, strict=True):
        ThreadIndex(filed).add(order)
    assert results[0] == results[1]


@pytest.mark.parametrize(("score", "flagged"), [(0.02, None), (0.9, True)])
def test_a_harmless_part_of_a_long_post_does_not_clear_an_unread_one(score, flagged):
    parts = {"read": verdict(score), "unread": Verdict("ru")}
    for order in permutations(parts):
        filed = {}
        ThreadIndex(filed).add([with_verdict(Post(id="1", text=text), parts[text], START) for text in order])
        assert filed["1"].flagged is flagged


@given(st.permutations(range(3)))
def test_a_threat_keeps_its_victim_whichever_version_comes_first(builder, order):
    script = Script()
    script.say("troll", 0.95, id="1", threat=True, target_id="ana", created_at=START - timedelta(days=400))
    script.say(None, 0.95, id="1", threat=True, thread=None, created_at=None, edited_at=START)
    script.say(None, id="1", text="", thread=None, created_at=None, deleted=True)
    [incident] = scan([script.posts[i] for i in order], builder)
    assert {p.author_id: p.role for p in incident.participants} == {"ana": "victim", "troll": "harasser"}
    assert incident.thread_ids == ["t"]


def test_an_id_that_is_used_again_pins_nothing_on_the_first_author():
    script, refused = Script(), []
    script.say("ana", id="1", thread="a", text="hello")
    script.say("troll", 0.95, id="1", thread="b", threat=True)
    script.say(None, 0.95, id="1", thread="c", threat=True)
    assert list(find_episodes(script.posts, refuse=refused.append)) == []
    assert refused == script.posts[1:]


@pytest.mark.parametrize("field", ["thread", "parent_id", "both"])
def test_one_authors_two_originals_in_two_threads_are_two_posts(field):
    script = Script()
    for place in "ab":
        where = {"thread": None} | dict.fromkeys(
            ("thread", "parent_id") if field == "both" else [field], place
        )
        script.say("troll", id="1", text=f"said in {place}", **where)
    for first, second in permutations(script.posts):
        (index := ThreadIndex({})).add([first, second, first])
        assert index.refused == [second]


@pytest.mark.parametrize(
    "other",
    [
        {"thread": "b", "text": "moved", "edited_at": START},
        {"thread": "b", "text": "", "deleted": True},
        {"thread": "b", "text": "hello"},
        {"thread": "a", "text": "sent again"},
        {"thread": "1", "text": "as its comments quote it"},
    ],
)
def test_a_post_that_is_moved_or_sent_again_is_still_one_post(other):
    script = Script()
    script.say("ana", id="1", thread="a", text="hello")
    script.say("ana", id="1", **other)
    for order in permutations(script.posts):
        (index := ThreadIndex({})).add(order)
        assert index.refused == []


def test_live_posts_count_by_their_arrival_and_history_by_its_dates(builder):
    for live in (True, False):
        script = Script()
        for n in range(6):
            date = START - timedelta(days=15 * n)
            script.say("ben", 0.9, thread=f"dm{n}", target_id="ana", created_at=date, live=live)
        spans = [(i.last_attack - i.first_attack).days for i in scan(script.posts, builder)]
        assert spans == [75] * live


def test_a_chain_sent_newest_first_moves_each_reply_only_a_few_times():
    script, parent, filed = Script(), None, {}
    for _ in range(1000):
        parent = script.say("ana", thread=None, parent_id=parent)
    chain = script.posts[::-1]
    events = ThreadIndex(filed).add(chain[:500]) + ThreadIndex(filed).add(chain[500:])
    assert {post.thread_id for post in filed.values()} == {"p0"} and len(events) < 10_000


@given(st.randoms(use_true_random=True), st.integers(1, 200))
def test_a_chain_is_one_thread_however_partitions_and_batches_deal_it(random, size):
    script, parent, filed = Script(), None, {}
    for _ in range(200):
        parent = script.say("ana", thread=None, parent_id=parent)
    dealt = sorted(enumerate(script.posts), key=lambda pair: random.gauss(-pair[0], 20) + 60 * (pair[0] % 3))
    for start in range(0, 200, size):
        ThreadIndex(filed).add([post for _, post in dealt[start : start + size]])
    assert {post.thread_id for post in filed.values()} == {"p0"}


def test_a_run_that_is_read_again_forgets_what_was_handled_of_it():
    progress = Progress(0)
    progress.deliver(0, 4)
    progress.deliver(5, 9)
    progress.handle(9)
    progress.deliver(0, 12)
    progress.handle(4)
    assert progress.advance() is None
    progress.handle(12)
    assert progress.advance() == 13


@given(st.lists(st.integers(1, 10**9), min_size=1, max_size=20), st.randoms())
def test_the_committed_offset_passes_every_gap_and_no_unhandled_message(steps, random):
    progress, offsets, committed = Progress(10**12), [sum(steps[:i]) for i in range(len(steps))], 0
    for offset in offsets:
        progress.deliver(offset, offset)
    waiting = random.sample(offsets, len(offsets))
    while waiting:
        progress.handle(waiting.pop())
        committed = progress.advance() or committed
        assert all(offset >= committed for offset in waiting)
    assert committed == offsets[-1] + 1
