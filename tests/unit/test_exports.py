"""Reading each tool's export with no options. The samples' people and words are invented."""

import csv
import json
import zipfile
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.test_feeds import PIECES, SAMPLES, read, table, workbook
from upstander.core.errors import UpstanderError
from upstander.core.read_options import ReadOptions
from upstander.core.record import Record
from upstander.feeds.feed import Feed
from upstander.feeds.messages import Messages
from upstander.feeds.packing import zstd

EXPORTS = SAMPLES / "exports"
FIRST = datetime(2026, 3, 5, 12, 14, tzinfo=UTC)
HASH, DID, CHANNEL = "602d241acf578d88", "did:plc:cqq744qq3q426f6fqcb43f2q", "UC359bf6a371e0a0440e4a5b"
# Each file's platform, number of posts, thread and victim, and how many posts answer the victim's post.
RIGHT = {
    "bluesky-jetstream.jsonl": ("bluesky", 10, f"at://{DID}/app.bsky.feed.post/3mgcw2harb2ak", DID, 4),
    "discordchatexporter.json": ("discord", 9, "1200000000000000011", "910000000000000101", 4),
    "mastodon-statuses.json": ("mastodon", 9, "116176000000000101", "109300000000000101", 4),
    "mediacrawler-bilibili-comments.json": ("bilibili", 9, "116100000000001", HASH, 4),
    "mediacrawler-douyin-comments.jsonl": ("douyin", 9, "7610000000000000001", HASH, 5),
    "mediacrawler-tieba-comments.jsonl": ("tieba", 9, "10500000001", HASH, 5),
    "mediacrawler-weibo-comments.jsonl": ("weibo", 9, "5270000000000001", HASH, 5),
    "mediacrawler-xhs-comments.jsonl": ("xiaohongshu", 9, "69a9700000000000220a1b01", HASH, 4),
    "mediacrawler-zhihu-comments.jsonl": ("zhihu", 9, "2010000000000000001", HASH, 4),
    "qq-chat-exporter.json": ("qq", 9, "720000001", "u_211a6cb587bd57f8679ccd", 4),
    "reddit-api-thread.json": ("reddit", 10, "t3_1rlh4rb", "wren_tolliver", 4),
    "reddit-arctic-shift-comments.jsonl": ("reddit", 10, "t3_1rlh4rb", "wren_tolliver", 4),
    "telegram-result.json": ("telegram", 9, "2100000001", "user6100000101", 4),
    "twitchdownloader-chat.json": ("twitch", 9, "2710000001", "810000101", 0),
    "wechatmsg.csv": ("wechat", 9, "12", "wxid_b7cd30e926da34", 0),
    "weibo-crawler-comments.csv": ("weibo", 9, "5270000000000001", "芦苇荡小满", 0),
    "weibospider-reposts.jsonl": ("weibo", 9, "5270000000000101", "7300000101", 8),
    "whatsapp-android.txt": ("whatsapp", 10, "whatsapp-android", "Wren Tolliver", 0),
    "youtube-comment-downloader.jsonl": ("youtube", 9, None, CHANNEL, 5),
    "yt-dlp.info.json": ("youtube", 9, "hArB0urW4t0", CHANNEL, 5),
}
# These also name the owner of the video, stream or submission, which comes first.
OPENED = {
    "reddit-arctic-shift-comments.jsonl": "",
    "twitchdownloader-chat.json": "Painting the harbour",
    "yt-dlp.info.json": "Painting the harbour\nMy first watercolour.",
}


def sample(name):
    text = (EXPORTS / name).read_text()
    return [json.loads(line) for line in text.splitlines()] if name.endswith("l") else json.loads(text)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="export.json"):
        text = content if isinstance(content, str) else json.dumps(content, indent=1)
        (tmp_path / name).write_text(text, newline="")
        return tmp_path / name

    return save


@pytest.mark.parametrize("name", RIGHT)
def test_an_export_needs_no_options(name):
    platform, count, thread, victim, replies = RIGHT[name]
    feed = Feed([str(EXPORTS / name)], print)
    posts = list(feed)
    if name in OPENED:
        opening, *posts = posts
        assert (opening.id, opening.author_id, opening.text) == (thread, victim, OPENED[name])
        assert (opening.platform, opening.thread_id, opening.parent_id) == (platform, thread, None)
    [first] = [post for post in posts if post.author_id == victim]
    assert ({post.platform for post in posts}, len(posts), feed.refused) == ({platform}, count, 0)
    assert (first.thread_id, sum(post.parent_id == first.id for post in posts)) == (thread, replies)
    assert first.text.startswith(("I finished my first", "今天第一次")) and (
        first.author_name or victim == DID
    )
    slack = timedelta(days=1) if name.startswith("yt") else timedelta(seconds=8)
    assert abs(first.created_at - FIRST) < slack
    assert len({post.author_id for post in posts} - {None}) == 7


@pytest.mark.parametrize("name", [name for name in RIGHT if name.endswith(".json")])
def test_a_document_reads_the_same_as_a_line_or_a_message(saved, name):
    line = json.dumps(sample(name))
    record = Record("t", 0, 0, FIRST, None, line.encode())
    posts = read(EXPORTS / name)[0]
    assert read(saved(line, "a.jsonl"), format="jsonl")[0] == posts
    assert Messages({"t": ReadOptions()}).read(record) == (posts, None)
    if isinstance(page := sample(name), dict):
        assert read(saved(dict(reversed(page.items()))))[0] == posts


def test_a_long_chat_is_streamed_and_a_cut_one_gives_its_rows_before_the_error(saved):
    chat = sample("telegram-result.json")
    messages = [chat["messages"][1] | {"id": number, "text": "a" * 10_000} for number in range(150)]
    assert {post.thread_id for post in read(saved(chat | {"messages": messages}))[0]} == {"2100000001"}
    posts, [said] = read(saved({"messages": messages, "id": 1}))
    assert len(posts) == 150 and "the file is one thread" in said
    posts = []
    with pytest.raises(UpstanderError, match="not valid JSON after item 9"):
        posts.extend(Feed([str(saved(json.dumps(chat)[:-20]))], print))
    assert len(posts) == 8


@pytest.mark.parametrize("name", [name for name in RIGHT if name.startswith(("mediacrawler", "reddit-arc"))])
def test_a_table_reads_the_same_as_json(tmp_path, name):
    rows = sample(name)
    with (tmp_path / "a.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerow(map(str.upper, rows[0]))
        csv.DictWriter(file, list(rows[0])).writerows(rows)
    assert read(tmp_path / "a.csv")[0] == read(EXPORTS / name)[0]


def test_a_header_that_is_too_short_shifts_no_column():
    posts, said = read(EXPORTS / "weibo-crawler-short-header.csv")
    assert posts == [] and "more cells than the header (16, not 15)" in said[0]


def test_mediacrawler_posts(saved):
    [note], _ = read(EXPORTS / "mediacrawler-xhs-contents.jsonl")
    assert (note.platform, note.thread_id, note.media) == ("xiaohongshu", note.id, ("https://img.example/1",))
    assert note.text.startswith("第一张水彩\n画了") and note.url.startswith("https://www.xiaohongshu.com/")
    common = {"title": "码头", "desc": "码头的水彩", "user_id": 7, "create_time": 1772712840}
    rows = [
        {"aweme_id": "1"},
        {"video_id": "2", "viewd_count": "3"},
        {"video_id": "3"},
        {"note_id": "4", "tieba_name": "水彩吧"},
        {"content_id": "5", "content_type": "answer", "content_text": "码头的水彩"},
        {"comment_id": "6", "video_id": "2", "content": "码头的水彩"},
    ]
    posts, _ = read(saved([common | row for row in rows]))
    assert [p.platform for p in posts] == ["douyin", "kuaishou", "bilibili", "tieba", "zhihu", "kuaishou"]
    assert {(p.text, p.author_id, p.created_at) for p in posts} == {("码头的水彩", "7", FIRST)}
    zhihu = [common | rows[4] | {"title": "标题", "content_type": kind} for kind in ("answer", "article")]
    assert [post.text for post in read(saved(zhihu))[0]] == ["码头的水彩", "标题\n码头的水彩"]


def test_bluesky_edits_deletions_quotes_and_pictures(saved):
    create, *_, like, delete = sample("bluesky-jetstream.jsonl")
    uri, commit = RIGHT["bluesky-jetstream.jsonl"][2], create["commit"]
    embed = {"record": {"record": {"uri": uri}}, "media": {"images": [{"image": {"ref": {"$link": "bafk"}}}]}}
    record = {"text": "", "createdAt": "0001-01-01T00:00:00Z", "embed": embed}
    events = [
        create | {"commit": commit | {"operation": "update"}},
        {"$type": "message", "payload": commit | {"did": DID, "time": "2026-03-05T12:14:08Z"}},
        create | {"commit": commit | {"rkey": "q", "record": record}},
        {"did": DID, "time_us": 1, "kind": "identity", "identity": {"handle": "wren.example"}},
        like,
        delete,
    ]
    edit, second_version, quote, deletion = read(saved(events))[0]
    assert (edit.id, edit.edited_at) == (uri, FIRST + timedelta(seconds=7, microseconds=329308))
    assert second_version == read(saved([create]))[0][0]
    assert second_version.url == f"https://bsky.app/profile/{DID}/post/3mgcw2harb2ak"
    assert (quote.parent_id, quote.thread_id, quote.created_at) == (uri, None, edit.edited_at)
    assert quote.text == "" and quote.media[0].endswith(f"/{DID}/bafk@jpeg")
    assert (deletion.deleted, deletion.thread_id, deletion.created_at) == (True, None, None)


def test_mastodon_html_boosts_and_context(saved):
    reply, *_, first = sample("mastodon-statuses.json")
    first |= {"spoiler_text": "art", "content": "<p>a &lt;b&gt; &amp; c</p><ul><li><code>d</code></li></ul>"}
    picture = reply | {"content": "", "media_attachments": [{"url": "https://social.example/1.png"}]}
    boost = reply | {"id": "9", "content": "", "reblog": first}
    original, answer = read(saved({"ancestors": [boost], "descendants": [picture]}))[0]
    assert (original.id, original.text.split()) == (first["id"], ["art", "a", "<b>", "&", "c", "d"])
    assert (answer.text, answer.media, answer.url) == ("", ("https://social.example/1.png",), reply["url"])
    assert (answer.thread_id, answer.target_id) == (None, reply["in_reply_to_account_id"])


def test_alt_text_and_polls_are_read_with_the_text(saved):
    record = {"text": "", "embed": {"images": [{"alt": "idiot"}]}}
    bluesky = {"uri": "at://did:plc:bo/app.bsky.feed.post/1", "author": {}, "record": record}
    mastodon = sample("mastodon-statuses.json")[0] | {
        "content": "",
        "media_attachments": [{"description": "idiot"}],
    }
    poll = {"question": "Wren is", "answers": [{"text": "ugly"}, {"text": "dim"}]}
    telegram = sample("telegram-result.json")["messages"][2] | {"text": "", "poll": poll}
    posts, _ = read(saved([bluesky, mastodon, telegram]))
    assert [post.text for post in posts] == ["idiot", "idiot", "Wren is\nugly\ndim"]


def test_a_mastodon_quote_answers_the_post_that_it_quotes(saved):
    *_, first = sample("mastodon-statuses.json")
    quote = first | {"id": "9", "account": {"id": "2"}, "quote": {"quoted_status": first}}
    [post], _ = read(saved([quote]))
    assert (post.parent_id, post.target_id) == (first["id"], first["account"]["id"])


def test_reddit_stubs_deleted_authors_and_dumps(saved, tmp_path):
    listings = sample("reddit-api-thread.json")
    stub = {"count": 2, "name": "t1_a", "id": "a", "parent_id": "t3_1rlh4rb", "children": ["a", "b"]}
    listings[1]["data"]["children"].append({"kind": "more", "data": stub})
    posts, said = read(saved(listings))
    assert len(posts) == 10 and "`more` stubs" in said[0]
    dump, long = EXPORTS / "reddit-arctic-shift-comments.jsonl", {zstd.CompressionParameter.window_log: 28}
    with zstd.open(tmp_path / "RC_2026-03.zst", "w", options=long) as packed:
        packed.write(dump.read_bytes())
    *others, removed = read(tmp_path / "RC_2026-03.zst")[0]
    assert [*others, removed] == read(dump)[0] and sum(bool(post.edited_at) for post in others) == 1
    assert (removed.author_id, removed.text, removed.deleted) == (None, "", True)
    (tmp_path / "cut.zst").write_bytes((tmp_path / "RC_2026-03.zst").read_bytes()[:-9])
    with pytest.raises(UpstanderError, match=r"cut\.zst cannot be read"):
        read(tmp_path / "cut.zst")


def test_telegram_account_keeps_its_chats_apart(saved):
    chat = sample("telegram-result.json")
    named = [{"type": "mention_name", "text": "Wren", "user_id": 6100000101}, " <b> &amp;", ""]
    other = chat | {"id": 5, "messages": [chat["messages"][2] | {"text": named}]}
    account = {
        "about": "",
        "contacts": {"list": [{}]},
        "chats": {"list": [chat]},
        "left_chats": {"list": [other]},
    }
    posts, _ = read(saved(account))
    assert posts[:9] == read(EXPORTS / "telegram-result.json")[0]
    assert posts[2].text.startswith("@wren_tolliver you are") and len({post.id for post in posts}) == 10
    assert (posts[9].thread_id, posts[9].target_id, posts[9].text) == (
        "5",
        "user6100000101",
        "Wren <b> &amp;",
    )


def test_megabytes_beside_the_rows_are_passed_over(saved):
    info, bulk = sample("yt-dlp.info.json"), ["x" * 100_000] * 50
    assert read(saved(info | {"formats": bulk, "after": bulk}))[0] == read(EXPORTS / "yt-dlp.info.json")[0]
    with pytest.raises(UpstanderError, match="too large"):
        read(saved({"text": "one row", "formats": bulk}))


def test_discord_system_messages_attachments_and_csv(saved):
    export = sample("discordchatexporter.json")
    first, _, reply, *_ = export["messages"]
    picture = reply | {
        "reference": None,
        "content": "",
        "attachments": [{"url": "https://cdn.example/1.png"}],
    }
    [post], _ = read(saved(export | {"messages": [first | {"type": "GuildMemberJoin"}, picture]}))
    assert (post.parent_id, post.target_id) == (None, first["author"]["id"])
    assert post.media == ("https://cdn.example/1.png",) and post.url.endswith(f"0011/{post.id}")
    rows = "AuthorID,Author,Date,Content,Attachments,Reactions\n"
    rows += '"7","wren","2026-03-05T12:14:00.0000000+00:00","hi",,'
    [post], _ = read(saved(rows, "Painters - general [1200000000000000011].csv"))
    assert (post.platform, post.thread_id, post.created_at) == ("discord", "1200000000000000011", FIRST)


def test_other_forms_of_qq_and_wechat(saved, tmp_path):
    header = ["序号", "时间", "发送者", "发送者QQ号", "消息类型", "消息内容"]
    rows = [
        [1, "2026-03-05 20:14:00", "小满", "31", kind, "[回复消息]好[图片:1.jpg]"]
        for kind in ("回复", "系统消息")
    ]
    [post], _ = read(workbook(tmp_path, [header, *rows]))
    assert (post.platform, post.author_id, post.text, post.created_at) == ("qq", "31", "好", FIRST)
    header = ["消息ID", "类型", "发送人", "时间", "内容"]
    rows = [[8, kind, "小满", "2026-03-05 20:14:00", "好\n引用：老鬼：滚"] for kind in ("引用消息", "图片")]
    [post, picture], _ = read(saved(table([header, *rows]), "水彩群.csv"))
    assert (picture.text, picture.media) == ("", ("图片",))
    assert (post.platform, post.thread_id, post.text, post.created_at) == ("wechat", "水彩群", "好", FIRST)
    more = "110,12,3,0,0,1772713807,2,<msg/>,,a,a,b\n111,12,49,57,0,1772713807,2,,,a,a,b\n"
    posts, said = read(saved((EXPORTS / "wechatmsg.csv").read_text() + more, "a.csv"))
    assert len(posts) == 10 and "replies without their text" in said[0]
    assert (posts[9].text, posts[9].media) == ("", ("attachment",))


def test_weibo_pages_on_a_topic_keep_their_threads():
    page = json.loads((SAMPLES / "weibo-api-comments.json").read_text())

    def threads(key=None):
        record = Record("t", 0, 0, FIRST, key, json.dumps(page).encode())
        return [post.thread_id for post in Messages({"t": ReadOptions()}).read(record)[0]]

    assert threads(b"crawler-1") == ["page-5100000000000011"] * 3
    assert threads(b"5100000000000002") == ["5100000000000002"] * 3
    for comment in (*page["data"], *page["data"][0]["comments"]):
        comment["analysis_extra"] = "author_uid:7|mid:5100000000000001"
    assert threads(b"5100000000000002") == ["5100000000000001"] * 4  # with the post of user 7


HEADINGS = [
    "05/03/2026, 20:14 - ",
    "3/5/26, 8:14\u202fPM - ",
    "05.03.26, 20:14 - ",
    "5/3/26, 8:14\u00a0p.\u00a0m. - ",
    "05/03/2026 20.14 - ",
    "2026/3/5 晚上8:14 - ",
    "2026. 3. 5. 오후 8:14 - ",
    "2026-03-05, 8:14 p.m. - ",
    "[05/03/2026, 20:14:00] ",
    "\u200e[3/5/26, 8:14:00\u202fPM] ",
    "[2026/3/5 下午8:14:00] ",
]


@pytest.mark.parametrize("heading", HEADINGS)
def test_whatsapp_on_each_system_and_in_each_language(saved, heading):
    ios = ["Painters: \u200eCalls are encrypted.", "Jory: \u200eimage omitted"] if "[" in heading else []
    lines = [
        *ios,
        'Jory changed the subject to "art: daily"',
        "~\u202fWren: @\u2068Jory\u2069 look: one\r\n\r\ntwo \u200e<This message was edited>",
        "Jory: <Medien ausgeschlossen>",
        "Jory: This message was deleted",
        "\u202a+44 7700 900123\u202c: IMG-1.jpg (file attached)\n<you idiot>",
    ]
    posts, _ = read(saved("".join(f"{heading}{line}\r\n" for line in lines), "chat.txt"))
    assert [post.media for post in posts] == [
        *[("image omitted",)] * bool(ios),
        *[(), ("Medien ausgeschlossen",), ("IMG-1.jpg (file attached)",)],
    ]
    assert [(post.author_id, post.text, post.created_at) for post in posts if post.text] == [
        ("Wren", "@Jory look: one\n\ntwo", FIRST + timedelta(hours=8)),
        ("+44 7700 900123", "<you idiot>", FIRST + timedelta(hours=8)),
    ]


@pytest.mark.parametrize("name", ['Jory "JJ" Pike', "“JJ”", "Nan"])
def test_whatsapp_senders_with_unusual_names(saved, name):
    lines = ["Wren: hi", f"{name}: idiot", 'Wren changed the subject from "art" to "art: daily"']
    posts, _ = read(saved("".join(f"{HEADINGS[0]}{line}\n" for line in lines), "chat.txt"))
    assert [(post.author_id, post.text) for post in posts] == [("Wren", "hi"), (name, "idiot")]


def test_whatsapp_dates_are_told_from_the_whole_chat(saved, tmp_path):
    posts, said = read(saved("03/05/2026, 12:14 - A: a\n03/13/2026, 12:14 - B: b\n", "a.txt"))
    assert (posts[0].created_at, said) == (FIRST, [])
    assert "--date-order" in read(EXPORTS / "whatsapp-android.txt")[1][0]
    assert read(EXPORTS / "whatsapp-android.txt", date_order="MDY")[0][0].created_at.month == 5
    unclear, rejects, said = saved("5/3/26, 12:14 - A: a\n", "class.txt"), tmp_path / "rejects.jsonl", []
    assert list(Feed([str(unclear)], said.append, rejects=rejects)) == [] and "--date-order" in said[0]
    assert read(rejects, date_order="DMY") == read(unclear, date_order="DMY")


def test_whatsapp_pasted_with_no_break_spaces_keeps_each_message_with_its_sender(saved):
    chat = (EXPORTS / "whatsapp-android.txt").read_text()
    pasted = read(saved(chat.replace(" ", "\u00a0"), "a.txt"))[0]
    assert [p.author_id for p in pasted if p.text][:9] == [
        p.author_id for p in read(saved(chat, "a.txt"))[0]
    ][:9]


@pytest.mark.parametrize(
    ("name", "changes", "media"),
    [
        ("telegram-result.json", {"text": "", "photo": "photos/1.jpg"}, "photo"),
        (
            "telegram-result.json",
            {"text": "", "file": "(File not included)", "media_type": "sticker"},
            "sticker",
        ),
        (
            "discordchatexporter.json",
            {"content": "", "attachments": [{"url": "x/a.png", "fileName": "a.png"}]},
            "a.png",
        ),
        ("qq-chat-exporter.json", {"content": {"text": "[图片:1.jpg]"}}, "图片:1.jpg"),
    ],
)
def test_an_attachment_with_no_link_is_still_media(saved, name, changes, media):
    export = sample(name)
    [post], _ = read(saved(export | {"messages": [export["messages"][2] | changes]}))
    assert (post.text, post.media) == ("", (media,))


def test_weibo_pictures_and_links_to_the_original(saved):
    picture = {"large": {"url": "https://img.example/1"}}
    post = {"idstr": "1", "text_raw": "", "user": {"id": 7}, "mblogid": "Qu", "pic_infos": {"a": picture}}
    comment = {"id": 2, "rootid": 2, "text": "", "pic": picture}
    searched = {"id": 3, "bid": "Qu", "user_id": 7, "微博正文": "好"}
    posts, _ = read(saved([post, comment, searched]))
    assert posts[0].media == posts[1].media == ("https://img.example/1",)
    assert posts[0].url == posts[2].url == "https://weibo.com/7/Qu"
    assert read(EXPORTS / "twitchdownloader-chat.json")[0][3].url.endswith("/videos/2710000001?t=840s")


def test_a_nul_or_a_long_name_does_not_get_an_exports_row_rejected(saved):
    export = sample("telegram-result.json")
    [post], _ = read(
        saved(export | {"messages": [export["messages"][2] | {"text": "id\0iot", "from": "\0" * 300}]})
    )
    assert (post.text, post.author_name) == ("id\u200biot", "\u200b" * 200)


def test_whatsapp_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "whatsapp-android.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("notes.txt", "an attachment")
        archive.write(EXPORTS / "whatsapp-android.txt", "_chat.txt")
    assert read(tmp_path / "whatsapp-android.zip") == read(EXPORTS / "whatsapp-android.txt")


def test_columns_that_look_like_fields_are_pointed_out(saved):
    row = {"text": "hi", "conversation_id": "c", "user": {"id": 7}, "posted at": "2026-03-05 12:14"}
    _, [said] = read(saved([row, row]))
    assert said.endswith(
        "--map thread_id=conversation_id --map author_id=user.id --map created_at='posted at'"
    )
    columns = {"thread_id": "conversation_id", "author_id": "user.id", "created_at": "posted at"}
    [post], said = read(saved([row]), map=columns)
    assert (post.thread_id, post.author_id, post.created_at, said) == ("c", "7", FIRST, [])
    assert "--map author_id=author_name" in read(saved("text,author_name\nhi,Wren\n", "a.csv"))[1][0]
    with pytest.raises(
        UpstanderError, match="--map text=评论内容 --map author_id=用户 --map created_at=评论时间"
    ):
        read(saved("导出\n用户,评论内容,评论时间\n甲,好,\n", "a.csv"))
    assert "looks like a chat" in read(saved("[0:10:00] wren: hi\n" * 3, "a.txt"))[1][0]


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from("xy")), max_size=8), st.data())
def test_rows_without_ids_keep_them_when_sorted_or_added_to(saved, rows, data):
    before = read(saved(table([("author_id", "text"), *rows]), "a.csv"))[0]
    changed = data.draw(st.permutations([*rows, ("a", "x"), ("c", "z")]))
    after = read(saved(table([("author_id", "text"), *changed]), "b.csv"))[0]
    assert set(before) < set(after) and len({post.id for post in after}) == len(changed)


@given(st.sampled_from(sorted(RIGHT)), st.data())
def test_a_damaged_export_gives_posts_or_a_message(tmp_path, name, data):
    content = bytearray((EXPORTS / name).read_bytes())
    start = data.draw(st.integers(0, len(content)))
    content[start : start + data.draw(st.integers(0, 9))] = data.draw(st.sampled_from(PIECES))
    (tmp_path / name).write_bytes(content)
    try:
        assert all(post.model_dump_json() for post in read(tmp_path / name)[0])
    except UpstanderError as error:
        assert name in str(error)


def places_in(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value[:4]):
        yield value, key
        if isinstance(inner, dict | list):
            yield from places_in(inner)


ODD_VALUES = [None, True, 0, 1.5, 10**30, "", "\0", [], [None], [[1]], {}, {"id": {}}]


@given(st.sampled_from([name for name in RIGHT if ".json" in name]), st.data())
def test_a_value_of_any_type_spoils_only_its_row(saved, name, data):
    content = sample(name)
    for _ in range(3):
        holder, key = data.draw(st.sampled_from(list(places_in(content))))
        holder[key] = json.loads(json.dumps(data.draw(st.sampled_from(ODD_VALUES))))
    posts, said = read(saved(content))
    assert all(post.model_dump_json() for post in posts) and not any("watercolour" in each for each in said)
