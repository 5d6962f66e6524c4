"""What an export says of owners, threads and times is used or pointed out. Its people are invented."""

import json

import pytest
from typer.testing import CliRunner

from dashboards.reporting.outcome import Outcome
from tests.support.feeds import Script
from tests.support.filing import filed
from tests.unit.test_exports import EXPORTS, FIRST, sample
from tests.unit.test_feeds import read
from upstander.cli.main import app
from upstander.cli.reading import warn_of_missing_openings
from upstander.core.read_options import ReadOptions
from upstander.feeds.feed import Feed
from upstander.feeds.hints import likely_columns

WHEN = "2026-03-05T12:14:00Z"


@pytest.fixture
def saved(tmp_path):
    def save(content, name="export.json"):
        (tmp_path / name).write_text(json.dumps(content, indent=1))
        return tmp_path / name

    return save


WREN = {"id": 7, "screen_name": "wren"}
REPOST = {"bid": "b", "id": 9, "screen_name": "jory"}
COMMENT = {"body": "no", "id": "9", "link_id": "8", "author": "jory"}


@pytest.mark.parametrize(
    ("row", "owner", "text"),
    [
        (
            {"idstr": "9", "text_raw": "no", "user": {}}
            | {"retweeted_status": {"id": 8, "text_raw": "art", "user": WREN}},
            "7",
            "art",
        ),
        ({"id": 9, "rootid": 9, "text": "no", "status": {"id": 8, "text": "art", "user": WREN}}, "7", "art"),
        ({"id": 9, "rootid": 9, "text": "no", "analysis_extra": "author_uid:7|mid:8"}, "7", ""),
        (REPOST | {"text": "no", "retweet": {"id": 8, "user_id": 7, "text": "art"}}, "7", "art"),
        (REPOST | {"正文": "no", "源微博id": "8", "源用户id": "7", "源微博正文": "art"}, "7", "art"),
        (COMMENT | {"link_author": "wren"}, "wren", ""),
        (COMMENT | {"is_submitter": True}, "jory", ""),
        ({"_id": "9", "commenter": {}, "message": {"body": "no"}, "content_id": 8, "channel_id": 7}, "7", ""),
    ],
)
def test_a_row_that_names_its_threads_owner_brings_the_opening_post_once(saved, row, owner, text):
    opening, *rest = read(saved([row, row]))[0]
    assert (opening.id, opening.thread_id, opening.author_id, opening.text) == ("8", "8", owner, text)
    assert [(post.text, post.thread_id) for post in rest] == [("no", "8")] * 2


CUT = {"id": 8, "idstr": "8", "text_raw": "art", "isLongText": True, "user": WREN}
WHOLE = {"id": 8, "user_id": 7, "微博正文": "art\nand more"}


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("excerpt_score", [0.1, 0.9])
@pytest.mark.parametrize(
    "rows",
    [
        [
            COMMENT | {"link_id": "t3_8", "link_author": "wren", "link_title": "art"},
            {"id": "8", "author": "wren", "title": "art", "selftext": "and more"},
        ],
        [{"idstr": "9", "text_raw": "no", "user": {}, "retweeted_status": CUT}, WHOLE],
        [{"id": 9, "rootid": 9, "text": "no", "status": CUT}, WHOLE],
    ],
)
def test_an_excerpt_is_read_and_never_replaces_the_whole_opening_post(saved, rows, excerpt_score, step):
    opening, _, excerpt = read(saved(rows[0]))[0]
    assert (opening.text, excerpt.text) == ("", "art")
    assert (excerpt.thread_id, excerpt.author_id) == (opening.id, opening.author_id)
    apart = [post for row in rows[::step] for post in read(saved(row))[0]]
    for posts in (apart, read(saved(rows[::step]))[0]):
        standing = filed(posts, lambda text: excerpt_score if text == "art" else 0.02)
        assert standing[opening.id].text == "art\nand more"
    files = [str(saved(row, f"{number}.json")) for number, row in enumerate(rows[::step])]
    assert excerpt.id not in {post.id for post in Feed(files, print)}  # its words would count twice


def test_what_a_row_holds_but_is_not_read_is_pointed_out(saved):
    assert "only the start of a long post" in read(saved([CUT]))[1][0]
    rows = [{"id": 1, "text": "art", "replies": []}, {"id": 2, "text": "art", "replies": [{"text": "no"}]}]
    assert read(saved(rows[:1]))[1] == [] and "'replies' inside a row" in read(saved(rows))[1][0]


def test_a_video_needs_an_owner_and_its_faults_cost_no_comment(saved):
    info = sample("yt-dlp.info.json")
    opening, *comments = read(EXPORTS / "yt-dlp.info.json")[0]
    assert (opening.author_name, opening.url) == ("wren_tolliver", info["webpage_url"])
    odd, rest, *same = read(saved(info | {"timestamp": "soon", "description": "a" * 30_000 + "z"}))[0]
    assert (rest.id, rest.text[-1], odd.created_at.date(), same) == (odd.id, "z", FIRST.date(), comments)
    others = info | {"comments": info["comments"][1:3], "channel_id": None, "uploader_id": None}
    assert read(saved(others))[0] == comments[1:3]
    assert len(read(EXPORTS / "yt-dlp.info.json", map={"author_id": "author"})[0]) == len(comments)


def view(name, parent=None, **more):
    record = {"text": f"words of {name}", "createdAt": WHEN}
    if parent:
        record["reply"] = {"root": {"uri": view("wren")["uri"]}, "parent": {"uri": view(parent)["uri"]}}
    author = {"did": f"did:plc:{name}", "handle": name}
    return {"uri": f"at://did:plc:{name}/app.bsky.feed.post/1", "author": author, "record": record} | more


def test_bluesky_thread(saved):
    gone = {"uri": view("gone")["uri"], "notFound": True}
    below = {"post": view("ash", "jory"), "replies": [gone, {"post": view("kit", "ash"), "replies": []}]}
    thread = {"post": view("jory", "wren"), "parent": {"post": view("wren")}, "replies": [below]}
    posts, said = read(saved({"thread": thread}))
    assert [post.author_name for post in posts] == ["wren", "jory", "ash", "kit"]
    assert [post.parent_id for post in posts] == [None, *(post.id for post in posts[:3])]
    assert {post.thread_id for post in posts} == {posts[0].id} and "deleted or blocked" in said[0]
    assert read(saved({"thread": gone}))[0] == []


def test_bluesky_feed_with_the_posts_that_it_answers_and_quotes(saved):
    quoted = view("ash")
    embed = {"record": {"uri": quoted["uri"], "author": quoted["author"], "value": quoted["record"]}}
    feed = [
        {"post": view("kit", "jory"), "reply": {"root": view("wren"), "parent": view("jory", "wren")}},
        {"post": view("bo", embed=embed), "reason": {"by": {"did": "did:plc:cy"}}},
    ]
    posts, said = read(saved({"feed": feed, "cursor": "c"}))
    assert ([post.author_name for post in posts], said) == (["wren", "jory", "kit", "bo", "ash"], [])


def test_a_column_called_post_or_thread_is_not_blueskys(saved):
    [post], _ = read(saved([{"post": "hi", "thread": "t"}]), map={"text": "post", "thread_id": "thread"})
    assert (post.text, post.thread_id) == ("hi", "t")


@pytest.mark.parametrize(
    ("field", "names"),
    [
        ("thread_id", ["所属帖子", "所属话题", "原帖ID", "Conversation Ref", "thread_ts", "thread_path"]),
        ("created_at", ["timestamp_ms", "created_at_utc", "Time (UTC)", "时间戳", "发帖时间"]),
        ("id", ["client_msg_id", "Message Ref"]),
    ],
)
def test_columns_that_look_like_a_field(field, names):
    assert [likely_columns([name]) for name in names] == [{field: name} for name in names]


def test_advice_is_given_once_a_file_until_the_rows_have_a_thread(saved):
    rows = [{"sender_name": "Wren", "timestamp_ms": 1772712840000, "content": "hi"}] * 5
    paths, said = [str(saved({"messages": rows}, name)) for name in ("a.json", "b.json")], []
    feed = Feed(paths, said.append, ReadOptions())
    assert (list(feed), feed.refused, len(said)) == ([], 10, 4)
    assert "--map created_at=timestamp_ms" in said[2] and "counted, not named" in said[3]
    columns = {"text": "content", "author_id": "sender_name", "created_at": "timestamp_ms"}
    posts, [advice] = read(paths[0], map=columns)
    assert posts[0].created_at == FIRST and "--thread ID" in advice
    assert read(paths[0], map=columns, thread="art")[1] == []


def test_an_opening_post_is_missed_only_if_nothing_says_whom_the_comments_answer():
    script = Script()
    script.crowd(2, thread="absent", parent_id="absent")
    script.crowd(2, thread="addressed", parent_id="addressed", target_id="wren")
    script.crowd(2, thread="chat")
    script.outrage("whole")
    assert Outcome(script.posts, []).unopened == [("default", "absent")]


def test_the_reader_misses_the_same_opening_posts_as_a_scan(saved, capsys):
    comments = [
        {"id": "1", "thread_id": "absent", "parent_id": "absent"},
        {"id": "2", "thread_id": "absent", "parent_id": "absent"},
        {"id": "3", "parent_id": "absent too"},
        {"id": "4", "thread_id": "addressed", "parent_id": "addressed", "target_id": "wren"},
        {"id": "5", "thread_id": "chat"},
        {"id": "6", "thread_id": "chat", "parent_id": "gone"},
        {"id": "7", "thread_id": "late", "parent_id": "late"},
    ]
    rows = [row | {"text": "no"} for row in comments], [{"id": "late", "text": ""}]
    feed = Feed([str(saved(each, f"{number}.json")) for number, each in enumerate(rows)], print)
    unopened = Outcome(filed(feed, lambda _: 0.02).values(), []).unopened
    assert feed.openings.missing() == (*unopened[0], len(unopened)) == ("default", "absent", 2)
    warn_of_missing_openings(feed)
    said = capsys.readouterr().err
    assert "missing from 2 threads" in said and '"id": "absent"' in said


def test_ingest_warns_of_a_missing_opening_post(saved, monkeypatch):
    async def send(cluster, posts, count, history):
        count(len(list(posts)))

    monkeypatch.setattr("streams.kafka.ingest.ingest", send)
    monkeypatch.setattr("streams.kafka.cluster.Cluster", lambda settings: None)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("logging.basicConfig", lambda **_: None)
    comments = str(saved([COMMENT | {"link_id": "t3_8"}]))
    posts = str(saved([{"id": "8", "author": "wren", "title": "art", "selftext": ""}], "posts.json"))
    alone, both = (CliRunner().invoke(app, ["ingest", *files]) for files in ([comments], [comments, posts]))
    assert (alone.exit_code, both.exit_code) == (0, 0)
    assert "opening post is missing from 1 thread," in alone.stderr and '"id": "t3_8"' in alone.stderr
    assert "opening post" not in both.stderr
