"""Reading files as platforms, crawlers and spreadsheets write them."""

import csv
import gzip
import io
import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detectors.research import corpora
from upstander.core.errors import UpstanderError
from upstander.core.post import MAX_MESSAGE_BYTES, UnreadablePostError
from upstander.core.read_options import ReadOptions
from upstander.feeds.feed import Feed
from upstander.feeds.times import TimeParser

SAMPLES = Path(__file__).parents[1] / "samples"
CHINA = timezone(timedelta(hours=8))
ID = "51000000000000"


def read(path, **options):
    """The posts, and what was said about them."""
    said = []
    return list(Feed([str(path)], said.append, ReadOptions(**options))), said


def test_weibo_comment_page(tmp_path):
    page = json.loads((SAMPLES / "weibo-api-comments.json").read_text())
    posts, said = read(SAMPLES / "weibo-api-comments.json", thread="w1")
    assert [(p.id, p.thread_id, p.parent_id) for p in posts] == [
        (f"{ID}11", "w1", "w1"),
        (f"{ID}13", "w1", f"{ID}11"),
        (f"{ID}17", "w1", "w1"),
    ]
    assert (posts[0].author_id, posts[0].created_at, said) == (
        "7000000001",
        datetime(2024, 3, 5, 20, 14, 7, tzinfo=CHINA),
        [],
    )
    for comment in (*page["data"], *page["data"][0]["comments"]):
        del comment["text_raw"]
    (tmp_path / "html.jsonl").write_text(json.dumps(page))
    assert read(tmp_path / "html.jsonl", thread="w1")[0] == posts
    assert "--thread" in read(SAMPLES / "weibo-api-comments.json")[1][0]


def test_weibospider():
    posts, _ = read(SAMPLES / "weibospider-comments.jsonl")
    assert [(p.id, p.created_at.astimezone(CHINA).hour) for p in posts] == [(f"{ID}21", 20), (f"{ID}23", 20)]


def test_weibo_search():
    posts, said = read(SAMPLES / "weibo-search.csv")
    assert [(p.id, p.thread_id, p.created_at.astimezone(CHINA).minute) for p in posts] == [
        (f"{ID}31", f"{ID}31", 30),
        (f"{ID}33", f"{ID}31", 42),
    ]
    assert "\n" in posts[1].text and said == []


def test_mediacrawler_in_a_legacy_encoding():
    with pytest.raises(UpstanderError, match="--encoding"):
        read(SAMPLES / "mediacrawler-comments-gb18030.csv")
    first, second = read(SAMPLES / "mediacrawler-comments-gb18030.csv", encoding="gb18030")[0]
    assert (first.thread_id, first.parent_id, second.thread_id, second.parent_id) == (f"{ID}31",) * 3 + (
        first.id,
    )
    assert second.created_at - first.created_at == timedelta(seconds=93)


def test_ids_that_excel_rounded_are_refused_and_never_merged(tmp_path):
    posts, said = read(SAMPLES / "excel-damaged-ids.csv")
    assert posts == [] and len(said) == 2 and "excel-damaged-ids.csv, row 2: id was rounded" in said[0]
    (tmp_path / "zeros.csv").write_text(f"id,text\n{ID}10,one\n{ID}10,one\n{ID}10,two\n")
    posts, [complaint] = read(tmp_path / "zeros.csv")
    assert len(posts) == 2 and "row 4: id was rounded" in complaint
    posts, said = read(workbook(tmp_path, [["id", "text"], [int(f"{ID}10"), "one"], [7, "=1+1"]]))
    assert posts == [] and "rounded" in said[0] and "formula" in said[1]


def test_questions_and_answers():
    posts, _ = read(SAMPLES / "askfm.jsonl")
    question, answer = posts[:2]
    assert (len(posts), answer.parent_id, answer.author_id) == (7, question.id, question.target_id)


def test_weibo_crawler(tmp_path):
    (tmp_path / "1.csv").write_text(
        "id,bid,正文,日期,完整日期,源微博id\n9\t,b,转发,2024-03-05,2024-03-05 20:14:07,8\t\n"
    )
    row = {
        "user_id": 1,
        "screen_name": "甲",
        "id": 9,
        "bid": "b",
        "text": "转发",
        "created_at": "2024-03-05T20:14:07",
        "retweet": {"id": 8},
    }
    (tmp_path / "1.json").write_text(json.dumps({"user": {"id": 1}, "weibo": [row]}, indent=1))
    for name in ("1.csv", "1.json"):
        [post], _ = read(tmp_path / name)
        assert (post.id, post.thread_id, post.text, post.created_at.hour) == ("9", "8", "转发", 12)


HEADER = ["id", "thread_id", "author_id", "text", "created_at"]
ROWS = [
    [f"{ID}11", "t", "ana", '她说 "no", 然后;\n走了', "2024-03-15 20:14:00"],
    [f"{ID}12", "t", "", "R&D <3 <you idiot>", "2024-03-15 20:15:00"],
]
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def table(rows=None, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows or [HEADER, *ROWS])
    return text.getvalue()


def workbook(folder, rows):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this export"])
    sheet = book.create_sheet("Posts")
    for row in rows:
        sheet.append(row)
    book.save(folder / "posts.xlsx")
    return folder / "posts.xlsx"


SAVED = {
    "excel.csv": table().encode("utf-8-sig"),
    "semicolons.CSV": f"sep=;\r\n{table(delimiter=';')}".encode(),
    "tabs.txt": table(delimiter="\t").encode(),
    "mac.tsv": table(delimiter="\t", lineterminator="\r", quoting=csv.QUOTE_ALL).encode(),
    "titled.csv": table(
        [
            ["Comments, March"],
            [],
            ["ID", " Thread ID", "authorId", "TEXT", "Created At"],
            ROWS[0],
            [""] * 5,
            HEADER[::-1],
            ROWS[1][::-1],
        ]
    ).encode(),
    "guarded.csv": table(
        [HEADER, *([f'="{r[0]}"', r[1], r[2] or "NaN", r[3], f"15/3/2024 {r[4][11:]}"] for r in ROWS)]
    ).encode(),
    "html.csv": table(
        [
            HEADER,
            *(
                [*r[:3], "<p>" + r[3].replace("&", "&amp;").replace("\n", "<br/>") + "</p>", r[4]]
                for r in ROWS
            ),
        ]
    ).encode(),
    "packed.csv.gz": gzip.compress(table().encode()),
    "array.json": json.dumps(OBJECTS, indent=2).encode("utf-8-sig"),
    "page.json": json.dumps({"ok": 1, "posts": OBJECTS}).encode(),
    "lines.json": "\r\n".join(map(json.dumps, OBJECTS)).encode(),
    "no-suffix": json.dumps(OBJECTS).encode(),
}


@pytest.fixture
def clean(tmp_path):
    (tmp_path / "clean.jsonl").write_text("\n".join(map(json.dumps, OBJECTS)))
    return read(tmp_path / "clean.jsonl")[0]


@pytest.mark.parametrize("name", SAVED)
def test_each_way_of_saving_gives_the_same_posts(tmp_path, clean, name):
    (tmp_path / name).write_bytes(SAVED[name])
    assert len(clean) == 2 and read(tmp_path / name) == (clean, [])


def test_workbook_gives_the_same_posts(tmp_path, clean):
    rows = [["Export"], HEADER, *([*row[:4], datetime.fromisoformat(row[4])] for row in ROWS)]
    assert read(workbook(tmp_path, rows))[0] == clean


@pytest.mark.parametrize(
    ("name", "text"), [("a.csv", table()), ("a.jsonl", "\n".join(map(json.dumps, OBJECTS)))]
)
def test_windows_unicode_needs_its_encoding_named(tmp_path, clean, name, text):
    (tmp_path / name).write_bytes(text.encode("utf-16"))
    with pytest.raises(UpstanderError, match="--encoding"):
        read(tmp_path / name)
    assert read(tmp_path / name, encoding="utf-16")[0] == clean


def test_other_columns_need_a_map_and_rows_without_ids_get_stable_ones(tmp_path):
    (file := tmp_path / "other.csv").write_text("用户,评论内容\n甲,滚\n甲,滚\n")
    with pytest.raises(UpstanderError, match="--map text="):
        read(file)
    with pytest.raises(UpstanderError, match="'作者'"):
        read(file, map={"text": "评论内容", "author_id": "作者"})
    posts, _ = read(file, map={"text": "评论内容", "author_id": "用户"})
    assert [(p.author_id, p.text) for p in posts] == [("甲", "滚")] * 2 and posts[0].id != posts[1].id
    file.write_text(file.read_text() + "\n乙,好\n")
    assert read(file, map={"text": "评论内容", "author_id": "用户"})[0][:2] == posts
    (tmp_path / "plain.txt").write_text("[doge] one, two\n\nthree\n")
    assert [post.text for post in read(tmp_path / "plain.txt")[0]] == ["[doge] one, two", "three"]


def test_rejected_rows_are_saved_and_can_be_sent_again(tmp_path):
    (file := tmp_path / "posts.csv").write_text(
        'id,text,created_at\n1,a &amp; b,3/4/2024\n2,b,13/4/2024\n3,"c"d,\n4,e,,f\n'
    )
    said, rejects = [], tmp_path / "rejects.jsonl"
    feed = Feed([str(file)], said.append, rejects=rejects)
    assert ([post.id for post in feed], feed.accepted, feed.refused) == (["2"], 1, 3)
    assert "row 2: created_at could be 3 April 2024 or 4 March 2024; pass --date-order DMY or MDY" in said[0]
    [post], still_bad = read(rejects, date_order="dmy")
    assert (post.text, post.created_at.month, len(still_bad)) == ("a & b", 4, 2)
    with pytest.raises(UpstanderError, match="already holds"):
        Feed([str(file)], print, rejects=rejects)


CRAWLED = datetime(2024, 3, 6, 9, 0, tzinfo=CHINA)


@pytest.mark.parametrize(
    "spelling",
    [
        *(
            "2024-03-05T12:14:00Z",
            "2024/3/5 20:14",
            "2024.03.05 8:14 PM",
            "2024年3月5日 下午8:14",
            "２０２４-０３-０５ 20:14",
        ),
        *(
            "Tue Mar 05 20:14:00 +0800 2024",
            "5 March 2024 12:14 GMT",
            "Mar 5, 2024 20:14 GMT+8",
            "20240305201400",
        ),
        *(1709640840, "1709640840000", "昨天 20:14", "03-05 20:14", "3月5日 20:14", "766分钟前"),
    ],
)
def test_spellings_of_one_moment(spelling):
    assert TimeParser(CHINA, crawled_at=CRAWLED).read(spelling) == datetime(2024, 3, 5, 12, 14, tzinfo=UTC)


@pytest.mark.parametrize(
    ("spelling", "cause"),
    [
        *((relative, "--crawled-at") for relative in ("刚刚", "5分钟前", "今天 11:20", "03-05")),
        *((unclear, "--date-order") for unclear in ("3/4/24", "03.04.2024 10:00", "24-03-05 20:14")),
        ("45356.8", "day number"),
        ("1.70964E+12", "rounded"),
        ("2024-03-05 20:14 CST", "offset"),
        *((partial, "not a time") for partial in ("March 2024", "20:14", "2024-02-30", "Mar 5")),
    ],
)
def test_a_time_that_could_be_several_is_refused(spelling, cause):
    with pytest.raises(UnreadablePostError, match=cause):
        TimeParser(CHINA).read(spelling)


@given(st.text("0123456789-/.:+ 年月日TZpm今天前Mar", max_size=25), st.sampled_from([None, "DMY", "YMD"]))
def test_any_time_is_read_or_refused(text, order):
    with suppress(UnreadablePostError):
        assert TimeParser(CHINA, order, CRAWLED).read(text).utcoffset() is not None


PIECES = [
    b'"',
    b",",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"{",
    b"}",
    b"[",
    b"]",
    b":",
    b"1e999",
    b"\\ud800",
    b"id",
    b"text",
    b"[" * 300,
]


@given(st.sampled_from([*SAVED, "posts.xlsx", *sorted(p.name for p in SAMPLES.glob("*.*"))]), st.data())
def test_a_damaged_file_gives_posts_or_a_message(tmp_path, name, data):
    source = workbook(tmp_path, [HEADER, *ROWS]) if name == "posts.xlsx" else SAMPLES / name
    content = bytearray(SAVED.get(name) or source.read_bytes())
    for _ in range(data.draw(st.integers(1, 4))):
        start = data.draw(st.integers(0, len(content)))
        content[start : start + data.draw(st.integers(0, 9))] = data.draw(st.sampled_from(PIECES))
    (tmp_path / name).write_bytes(content)
    try:
        assert all(post.model_dump_json() for post in read(tmp_path / name)[0])
    except UpstanderError as error:
        assert name in str(error)


@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0<&#\ufeff")), max_size=5),
    st.sampled_from(",;\t|"),
)
def test_any_text_survives_a_table(tmp_path, texts, separator):
    rows = [["id", "author_id", "text"], *([i, "ana", text] for i, text in enumerate(texts))]
    (tmp_path / "any.csv").write_text(table(rows, delimiter=separator, quoting=csv.QUOTE_ALL), newline="")
    assert [post.text for post in read(tmp_path / "any.csv")[0]] == texts


def test_a_corpus_may_be_a_table_with_its_own_column_names(tmp_path):
    (tmp_path / "own.train.csv").write_bytes("内容;标签\n滚;1\n好;FALSE\n嗯;\n".encode("gb18030"))
    rows = corpora.read_rows(
        tmp_path / "own.train.jsonl", ReadOptions(encoding="gb18030", map={"text": "内容", "label": "标签"})
    )
    assert [(row["text"], row["label"]) for row in rows] == [("滚", 1), ("好", 0), ("嗯", None)]


def test_file_from_windows_reads_as_a_clean_one_and_bad_lines_do_not_stop_it(tmp_path):
    lines = [
        '{"id": 1, "text": "a\u2028b"}',
        "",
        "oops",
        '{"text": "' + "x" * MAX_MESSAGE_BYTES * 3,
        '{"id": 2, "text": "好"}',
    ]
    (tmp_path / "posts.jsonl").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    complaints = []
    feed = Feed([str(tmp_path / "posts.jsonl")], complaints.append)
    assert [(post.id, post.text) for post in feed] == [("1", "a\u2028b"), ("2", "好")]
    assert feed.refused == 2
    assert "line 3: Invalid JSON" in complaints[0]
    assert "line 4: the message is over the limit" in complaints[1]
