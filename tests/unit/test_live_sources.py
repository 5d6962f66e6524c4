"""Live sources against stand-ins and real files, and the choice of what to keep."""

import asyncio
import gzip
import json
import math
import os
import threading
from contextlib import aclosing
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import SecretStr

from streams.live.backoff import Backoff
from streams.live.selection import Limits, Selection
from tests.support import live
from tests.support.deployment import eventually
from tests.support.filing import filed
from tests.support.live import commit, status, uri
from upstander.core.errors import UpstanderError
from upstander.core.post import Post
from upstander.core.read_options import ReadOptions
from upstander.feeds.live import files
from upstander.feeds.live.bluesky import Jetstream
from upstander.feeds.live.files import GrowingFiles
from upstander.feeds.live.mastodon import Mastodon
from upstander.feeds.live.source import Event, SourceUnavailableError, advance


class Run:
    """One connection to a source, read in a thread. Its cursor has been through JSON, as a saved one has."""

    def __init__(self, source, cursor=None):
        self.events, self.error, self.cursor = [], None, json.loads(json.dumps(cursor or {}))
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self._read(source))
        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=[asyncio.wait([self._task])]
        )

    async def _read(self, source):
        try:
            async with aclosing(source.events(self.cursor)) as events:
                async for event in events:
                    advance(self.cursor, event.cursor)
                    self.events.append(event)
        except Exception as error:
            self.error = error

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join()
        self._loop.close()

    @property
    def posts(self):
        return [post for event in self.events for post in event.posts]

    @property
    def gaps(self):
        return [event.gap for event in self.events if event.gap is not None]

    def until(self, condition):
        eventually(lambda: self.error or condition(), "the source", pause=0.01)
        assert condition(), self.error

    def texts(self, count):
        self.until(lambda: len(self.posts) >= count)
        return [post.text for post in self.posts]

    def failure(self):
        return eventually(lambda: self.error, "a failure", pause=0.01)


def jetstream(server, timeout=30):
    return Jetstream(server.url, ReadOptions(), timeout)


def mastodon(server, stream="user", token=live.TOKEN, timeout=30, **options):
    return Mastodon(server.url, SecretStr(token), stream, ReadOptions(), timeout, **options)


def test_jetstream_gives_posts_edits_and_deletions_and_sets_aside_what_it_cannot_read():
    with live.Jetstream() as server, Run(jetstream(server)) as run:
        run.until(lambda: server.sockets)
        mention = [{"features": [{"did": "did:plc:cy"}]}]
        server.send(
            commit(1, "bo", "b", "first", parent=uri("ana", "a"), facets=mention),
            {"did": "did:plc:bo", "time_us": live.START + 2, "kind": "identity", "identity": {}},
            "{not json",
            commit(3, "bo", "long", ["x"], reply=7, facets="odd"),
            commit(4, "bo", "b", "second", "update"),
            commit(5, "bo", "b"),
        )
        assert run.texts(3) == ["first", "second", ""]
    assert {post.id for post in run.posts} == {uri("bo", "b")}
    assert [(bool(post.edited_at), post.deleted) for post in run.posts[:2]] == [(False, False), (True, False)]
    assert run.posts[2].deleted and sum(bool(event.reject) for event in run.events) == 2
    assert run.events[0].accounts == {"did:plc:ana", "did:plc:bo", "did:plc:cy"}
    assert run.cursor == {"time_us": live.START + 5 * live.SECOND}


def from_jetstream(*messages):
    with live.Jetstream() as server, Run(jetstream(server)) as run:
        run.until(lambda: server.sockets)
        server.send(*messages)
        run.until(lambda: len(run.events) == len(messages))
    return run


def test_nothing_that_a_bluesky_author_writes_keeps_their_text_from_being_read():
    dates = [
        "",
        "yesterday",
        "2026-13-45T00:00:00Z",
        "9999-01-01T00:00:00Z",
        "0001-01-01T00:00:00+09:00",
        7,
        {},
    ]
    links = [uri("ana", "k" * 600), "at://a\0b/x", "1.5e+30", "#NAME?", 1.5e300, ["x"], True]
    records = [
        *({"createdAt": date} for date in dates),
        *({"parent": link} for link in links),
        *({"facets": [{"features": [{"did": link}]}]} for link in links),
        *(
            {"embed": {"record": {"uri": link}, "images": [{"image": {"ref": {"$link": link}}}]}}
            for link in links
        ),
        *({"embed": {"video": {"ref": {"$link": link}}, "external": {"uri": link}}} for link in links),
        *({"langs": odd, "reply": odd, "embed": odd, "facets": odd} for odd in (7, "x", [None], [["\0"]])),
    ]
    keys = ["k" * 512, "1.5e3", "12.0"]
    run = from_jetstream(
        *(commit(1, "bo", "b", "idiot", **record) for record in records),
        *(commit(1, "bo", key, "idiot") for key in keys),
        commit(1, "bo", "b", "id\0iot"),
    )
    assert [event.reject for event in run.events if event.reject] == []
    assert run.texts(0) == ["idiot"] * (len(records) + len(keys)) + ["id\u200biot"]
    assert {post.created_at for post in run.posts[: len(dates)]} == {run.events[0].at}
    assert [post.id for post in run.posts[-3:-1]] == [uri("bo", key) for key in keys[1:]]


def test_an_overlong_address_still_ties_a_post_to_its_replies_and_its_deletion():
    key = "k" * 511
    post, twin, reply, deletion = from_jetstream(
        commit(1, "ana", key + "a", "mine"),
        commit(2, "ana", key + "b", "mine too"),
        commit(3, "bo", "b", "idiot", parent=uri("ana", key + "a")),
        commit(4, "ana", key + "a"),
    ).posts
    assert post.id == reply.parent_id == reply.thread_id == deletion.id != twin.id
    assert reply.target_id == "did:plc:ana"


@pytest.mark.parametrize("before", [0, 19_495, 19_995, 90_000])
def test_abuse_anywhere_in_an_overlong_text_stands_and_the_whole_is_a_dead_letter(before):
    text = "a" * before + "you idiot" + "z" * (90_000 - before)
    with live.Mastodon() as server, Run(mastodon(server)) as run:
        run.until(lambda: "heard" in run.cursor)
        server.publish(status(1, text))
        run.texts(1)
    for event in (*from_jetstream(commit(1, "bo", "b", text)).events, *(e for e in run.events if e.posts)):
        [post] = filed(event.posts, lambda part: 0.9 if "you idiot" in part else 0.02).values()
        assert post.flagged and text.encode() in event.reject.raw and "in parts" in event.reject.reason


def test_blank_padding_hides_nothing():
    [event] = from_jetstream(commit(1, "bo", "b", " " * 50_000 + "idiot")).events
    assert [post.text.strip() for post in event.posts] == ["idiot"]


def test_alt_text_is_read_live():
    pictures = {"images": [{"alt": "you"}, {"alt": 7}, {"alt": ""}, None, {"alt": "idiot"}]}
    gallery, video = {"items": pictures["images"]}, {"video": {}, "alt": "you\nidiot"}
    embeds = [pictures, gallery, video, {"media": pictures}, pictures | {"media": {"decoy": 1}}]
    posts = from_jetstream(*(commit(1, "bo", "b", "look", embed=embed) for embed in embeds)).posts
    assert [post.text for post in posts] == ["look\nyou\nidiot"] * len(embeds)
    attached = [{"description": each} for each in (None, 7, '<a b="you idiot">')]
    with live.Mastodon() as server, Run(mastodon(server)) as run:
        run.until(lambda: "heard" in run.cursor)
        server.publish(status(1, "look", media_attachments=attached))
        assert run.texts(1) == ['look\n<a b="you idiot">']


def test_a_bluesky_reply_to_oneself_addresses_whom_it_mentions():
    mention = [{"features": [{"did": "did:plc:cy"}]}]
    [post] = from_jetstream(commit(1, "bo", "b", "idiot", parent=uri("bo", "a"), facets=mention)).posts
    assert post.target_id == "did:plc:cy"


def test_a_bluesky_post_with_only_a_video_a_card_or_a_broken_picture_has_media():
    video = {"video": {"ref": {"$link": "bafk"}}}
    embeds = [video, {"media": video}, {"external": {"uri": "https://gif.example/1"}}]
    messages = [commit(1, "bo", "b", "x", embed=e) for e in (*embeds, {"$type": "app.bsky.embed.images"})]
    for message in messages:
        del message["commit"]["record"]["text"]
    posts = from_jetstream(*messages).posts
    watch = ("https://video.bsky.app/watch/did:plc:bo/bafk/playlist.m3u8",)
    assert [post.media for post in posts] == [watch, watch, ("https://gif.example/1",), ("images",)]
    assert {(post.text, post.url) for post in posts} == {("", "https://bsky.app/profile/did:plc:bo/post/b")}


def test_nothing_that_another_mastodon_server_sends_keeps_a_text_from_being_read():
    odd = [
        {"created_at": "0001-01-01T00:00:00.000Z", "edited_at": "9999-01-01T00:00:00.000Z"},
        {"language": "x" * 300, "url": "https://social.example/" + "x" * 3000},
        {"account": {"id": "1", "username": "x" * 2048}},
        {"spoiler_text": "#NAME?"},
        {"content": "<p>\0idiot</p>"},
        {"content": "", "poll": {"options": [{"title": "idiot"}, {"title": "both"}]}},
    ]
    picture = status(9, content="", media_attachments=[{"type": "unknown", "url": None}])
    with live.Mastodon() as server, Run(mastodon(server)) as run:
        run.until(lambda: "heard" in run.cursor)
        server.publish(*(status(number, "idiot", **fields) for number, fields in enumerate(odd, 1)), picture)
        *texts, last = run.texts(len(odd) + 1)
    assert all("idiot" in text for text in texts) and not any(event.reject for event in run.events)
    assert (run.posts[0].created_at, last, run.posts[-1].media) == (None, "", ("unknown",))


@pytest.mark.parametrize(("kept", "gaps"), [((0, 100, 4000), []), ((4000,), [3900])])
def test_jetstream_counts_a_gap_only_if_the_server_has_lost_our_place(kept, gaps):
    with live.Jetstream() as server:
        server.publish(*(commit(second, "ana", f"k{second}", str(second)) for second in kept))
        with Run(jetstream(server), {"time_us": live.START + 100 * live.SECOND}) as run:
            run.until(lambda: "4000" in run.texts(0))
    assert run.gaps == gaps and "0" not in run.texts(0)


@pytest.mark.parametrize(("code", "passing"), [(429, True), (503, True), (400, False), (404, False)])
def test_a_refusal_is_passing_or_permanent(code, passing):
    with live.Jetstream() as server:
        server.refusals = [(code, {"Retry-After": "90"})]
        with Run(jetstream(server)) as run:
            error = run.failure()
    assert f"HTTP {code}" in str(error) and isinstance(error, SourceUnavailableError) == passing
    assert not passing or Backoff().pause(error.headers) == 90


def test_pauses_double_up_to_a_minute_and_obey_mastodons_rate_limit():
    backoff = Backoff()
    pauses = [backoff.pause() for _ in range(12)]
    assert pauses[:7] == sorted(pauses[:7]) and pauses[0] <= 0.5 and 30 <= pauses[-1] <= 60
    backoff.reset()
    reset = {"X-RateLimit-Reset": (datetime.now(UTC) + timedelta(days=1)).isoformat()}
    assert backoff.pause(reset | {"X-RateLimit-Remaining": "9"}) <= 0.5
    assert backoff.pause(reset | {"X-RateLimit-Remaining": "0"}) == 3600


def test_mastodon_streams_from_the_host_it_names_and_keeps_private_posts_only_if_asked():
    with live.Mastodon() as server, live.Mastodon() as streaming:
        server.streaming, server.statuses = streaming.url, [status(5, "before we came")]
        with Run(mastodon(server)) as run, Run(mastodon(server, private=True)) as private:
            run.until(lambda: "heard" in run.cursor and "heard" in private.cursor)
            streaming.publish(status(9, "one"), status(10, "secret", visibility="direct"))
            streaming.mention(3, status(11, "two", "bo", mentions=[{"id": "id-ana", "acct": "ana"}]))
            streaming.event("notification", {"id": "4", "type": "favourite", "status": status(5)})
            streaming.event("update", "{not json")
            streaming.event("status.update", status(9, "three", edited_at="2026-03-05T13:00:00.000Z"))
            streaming.event("delete", "9")
            assert run.texts(4) == ["one", "two", "three", ""]
            assert "secret" in private.texts(5)
    first, _, edit, deletion = run.posts
    assert (
        edit.edited_at and deletion.deleted and (deletion.platform, deletion.id) == (first.platform, first.id)
    )
    assert (run.cursor["statuses"], run.cursor["mentions"]) == ("10", "3")
    assert sum(bool(event.reject) for event in run.events) == 1
    assert any({"ana", "ana@127.0.0.1", "bo"} <= event.accounts for event in run.events)
    assert not any(live.TOKEN in str(request.url) for request in server.requests + streaming.requests)


@pytest.mark.parametrize(("oldest", "gaps"), [(1, 0), (8, 0), (20, 1)])
def test_mastodon_fetches_every_page_that_it_missed_and_counts_a_trimmed_timeline(oldest, gaps):
    with live.Mastodon() as server:
        server.publish(*(status(number, str(number)) for number in range(oldest, 121)))
        server.mention(1, status(500, "500"))
        with Run(mastodon(server), {"statuses": "8", "mentions": "0", "heard": 1.0}) as run:
            run.until(lambda: run.cursor["heard"] > 1)
    assert run.texts(0) == [*map(str, range(max(9, oldest), 121)), "500"]
    assert len(run.gaps) == gaps and run.events[-1].offline > 0


def test_a_quiet_mastodon_stream_is_kept_and_a_stalled_one_is_not():
    with live.Mastodon() as server, Run(mastodon(server, "hashtag:#猫", timeout=1)) as run:
        run.until(lambda: len(run.events) >= 3)
        server.stalled = True
        server.publish(status(1))
        assert "stalled" in str(run.failure()) and isinstance(run.error, SourceUnavailableError)
    assert (server.requests[1].query["tag"], server.requests[2].path) == ("猫", "/api/v1/timelines/tag/猫")


def test_mastodon_stops_for_a_bad_token_or_scope_without_quoting_it():
    with live.Mastodon() as server:
        with Run(mastodon(server, token="wrong-secret")) as wrong:
            assert "HTTP 401" in str(wrong.failure()) and "wrong-secret" not in str(wrong.error)
        with Run(mastodon(server)) as run:
            run.until(lambda: server.sockets)
            server.send({"error": "Access token does not have the required scopes", "status": 401})
            assert "read:statuses" in str(run.failure())
    assert not any(isinstance(each.error, SourceUnavailableError) for each in (wrong, run))


@pytest.mark.parametrize(
    ("address", "token", "stream", "cause"),
    [
        ("http://social.invalid", "t", "user", "unencrypted"),
        ("https://me:hunter2@social.invalid", "t", "user", "no user, password or query"),
        ("https://social.invalid?access_token=hunter2", "t", "user", "no user, password or query"),
        ("ftp://social.invalid", "t", "user", "must look like"),
        ("social.invalid", "hunter2\nX: y", "user", "UPSTANDER_MASTODON_TOKEN"),
        ("social.invalid", "t", "public:everything", "--stream takes"),
    ],
)
def test_bad_options_are_refused_before_any_connection(address, token, stream, cause):
    with pytest.raises(UpstanderError, match=cause) as refused:
        Mastodon(address, SecretStr(token), stream, ReadOptions(), 1)
    assert "hunter2" not in str(refused.value)


@pytest.fixture
def growing(monkeypatch):
    monkeypatch.setattr(files, "_SCAN_SECONDS", 0.05)
    return lambda path, cursor=None, **options: Run(
        GrowingFiles(path, ReadOptions(), print, **options), cursor
    )


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_a_file_is_read_in_whole_rows_through_rotations_and_restarts(growing, tmp_path):
    (file := tmp_path / "crawl.csv").write_text('id,text\n1,one\n2,"t')
    with growing(file) as run:
        assert run.texts(1) == ["one"]
        file.rename(old := tmp_path / "crawl.csv.1")
        file.write_text("text,id\nthree,3\n")
        assert run.texts(2)[1] == "three"
        append(old, 'w\no"\n')
        assert run.texts(3)[2] == "tw\no"
    append(file, "four,4\n")
    file.rename(tmp_path / "crawl.csv.2")
    file.write_text("id,text\n5,five\n")
    (tmp_path / "other.csv").write_text("id,text\n6,not ours\n")
    with growing(file, run.cursor) as later:
        assert sorted(later.texts(2)) == ["five", "four"]
    assert run.gaps == later.gaps == []


def test_a_truncated_or_vanished_file_is_a_gap_and_what_replaces_it_is_read_from_its_start(growing, tmp_path):
    (file := tmp_path / "crawl.jsonl").write_text('{"text": "one"}\n')
    with growing(file) as run:
        run.texts(1)
        file.write_text('{"text": "two"}\n{"text": "three"}\n')
        assert run.texts(3) == ["one", "two", "three"] and len(run.gaps) == 1
    file.write_text('{"text": "four"}\n{"text": "five"}\n{"text": "six"}\n')
    with growing(file, run.cursor) as later:
        assert later.texts(3) == ["four", "five", "six"] and len(later.gaps) == 1
    (new := tmp_path / "new").write_text('{"text": "seven"}\n')
    new.replace(file)
    with growing(file, later.cursor) as last:
        assert last.texts(1) == ["seven"] and len(last.gaps) == len(last.cursor) == 1


def test_rows_with_no_id_have_the_same_ids_after_a_restart(growing, tmp_path):
    (file := tmp_path / "crawl.json").write_text('{"text": "same"}\n')
    with growing(file) as run:
        run.texts(1)
        append(file, '{"text": "same"}\n')
        first_cursor = run.events[[bool(event.posts) for event in run.events].index(True)].cursor
        run.texts(2)
    with growing(file, first_cursor) as later:
        later.texts(1)
    assert run.posts[0].id != run.posts[1].id and later.posts == run.posts[1:]


def test_a_folder_gives_each_new_row_once_and_goes_on_past_a_bad_file(growing, tmp_path):
    (day := tmp_path / "day1").mkdir()
    (day / "a.jsonl.gz").write_bytes(gzip.compress(b'{"text": "zipped"}\n'))
    (day / "bad.csv").write_text("x,y\n" * 40)
    (day / "notes.txt").write_text("not a known format\n")
    (unended := day / "b.jsonl").write_text('{"id": 1.5, "text": "bad id"}\n{"text": "unended"}')
    os.utime(unended, (1, 1))
    (document := tmp_path / "c.json").write_text(json.dumps([{"text": "first"}], indent=1))
    rejects = tmp_path / "rejects.jsonl"
    with growing(tmp_path, rejects=rejects) as run:
        assert sorted(run.texts(3)) == ["first", "unended", "zipped"]
        document.write_text(json.dumps([{"text": "first"}, {"text": "second"}], indent=1))
        assert run.texts(4)[3:] == ["second"]
        run.until(lambda: sum(bool(place[2]) for place in list(run.cursor.values())) == 4)
    assert sum(bool(event.reject) for event in run.events) == 2 and run.gaps == []
    (day / "d.csv").write_text("text\nnew\n")
    with growing(tmp_path, run.cursor, rejects=rejects) as later:
        assert later.texts(1) == ["new"]
    assert rejects.read_text().count("bad id") == 1


def test_a_lone_file_that_cannot_be_read_and_a_folder_past_the_limit_are_errors(
    growing, tmp_path, monkeypatch
):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("x,y\n" * 40)
    with growing(tmp_path / "a.csv") as run:
        assert "--map text=COLUMN" in str(run.failure())
    monkeypatch.setattr(files, "MAX_FILES", 1)
    with growing(tmp_path) as run:
        assert "more than 1 files" in str(run.failure())


def kept(limits, *posts, stored=(), backlog=0.0, accounts=()):
    async def find(keys):
        return {key for key in keys if key[1] in stored}

    async def age():
        return backlog

    events = [Event([Post(**post)], accounts=frozenset(accounts)) for post in posts]
    return [post.id for post in asyncio.run(Selection(limits, find, age).posts(events))]


def test_protecting_keeps_what_involves_the_accounts_and_what_follows_from_it():
    ana = Limits(accounts=frozenset({"ana"}))
    assert kept(
        ana,
        {"id": "by", "text": "x", "author_id": "Ana"},
        {"id": "to", "text": "x", "target_id": "ana"},
        {"id": "about", "text": "看@Ana这个人"},
        {"id": "somebody else", "text": "@anatole hello"},
        {"id": "reply", "text": "x", "parent_id": "about"},
        {"id": "late reply", "text": "x", "thread_id": "old"},
        {"id": "about", "text": "no name now", "edited_at": "2026-03-05T12:00:00Z"},
        {"id": "old", "deleted": True},
        {"id": "a stranger's", "deleted": True},
        stored={"old"},
    ) == ["by", "to", "about", "reply", "late reply", "about", "old"]
    assert kept(ana, {"id": "quote", "text": "x"}, accounts={"ana"}) == ["quote"]
    assert kept(ana, {"id": "still in Kafka", "deleted": True}, backlog=math.inf) == ["still in Kafka"]


def chosen(limits, posts):
    async def nothing(*_):
        return set()

    return asyncio.run(Selection(limits, nothing, nothing).posts([Event(posts)]))


def test_a_mention_in_one_part_of_an_overlong_text_keeps_every_part():
    parts = from_jetstream(commit(1, "bo", "b", "idiot " + "z" * 40_000 + " @ana")).posts
    assert len(parts) == 3 and chosen(Limits(accounts=frozenset({"ana"})), parts) == parts
    assert chosen(Limits(accounts=frozenset({"cy"})), parts) == []


def test_a_language_does_not_cost_a_comment_its_threads_owner():
    opening = Post(id="t", thread_id="t", author_id="wren", text="")
    comment = Post(id="c", thread_id="t", parent_id="t", text="这幅画真好看")
    assert chosen(Limits(languages=frozenset({"zh"})), [opening, comment]) == [opening, comment]
    assert chosen(Limits(languages=frozenset({"fr"})), [opening, comment]) == []


def test_a_language_is_told_by_its_tag_or_by_the_text():
    assert kept(
        Limits(languages=frozenset({"zh"})),
        {"id": "tagged", "text": "ok", "language": "zh-CN"},
        {"id": "mistagged", "text": "今天的晚霞真好看", "language": "en"},
        {"id": "english", "text": "what a lovely sunset", "language": "en"},
        {"id": "japanese", "text": "今日の夕焼けはとてもきれいですね"},
    ) == ["tagged", "mistagged"]
