"""The shapes of rows that are known by their columns."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, timedelta, timezone, tzinfo
from functools import lru_cache

from upstander.core.post import Post

_CHINA = timezone(timedelta(hours=8))


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """`Thread ID`, `threadId` and `thread_id` are one column. A leading underscore counts, as in `_id`."""
    plain = unicodedata.normalize("NFKC", name).replace("\ufeff", "").strip().casefold()
    return plain[:1] + re.sub(r"[\s_-]", "", plain[1:])


@dataclass(frozen=True, eq=False)
class Shape:
    name: str
    marks: tuple[str, ...]  # a row that has all the columns in any one of these
    columns: Mapping[str, str]  # for each field, the columns to try in turn; a dot goes into an object
    platform: str | None = "weibo"
    zone: tzinfo = _CHINA
    comments: bool = False  # its rows are under a post, whether or not they name it

    def fits(self, keys: Collection[str]) -> bool:
        return any(all(column_key(column) in keys for column in mark.split()) for mark in self.marks)


OWN = Shape(
    "Upstander",
    ("text", "id deleted"),
    {name: name for name in Post.model_fields} | {"crawled_at": "crawled_at crawl_time"},
    None,
    UTC,
)
QUESTIONS = Shape(
    "question and answer",
    ("question answer", "question owner"),
    {
        "id": "question_id id",
        "text": "question",
        "author_id": "asker",
        "target_id": "owner",
        "created_at": "created_at",
        "answer": "answer",
        "answered_at": "answered_at",
        "platform": "platform",
        "language": "language",
    },
    "askfm",
    UTC,
)
_API = {"id": "idstr id", "text": "text_raw text", "created_at": "created_at", "crawled_at": "crawl_time"}
_API |= {"author_id": "user.idstr user.id", "author_name": "user.screen_name"}
_SPIDER = {"id": "_id", "text": "content", "created_at": "created_at", "crawled_at": "crawl_time"}
_SPIDER |= {
    "author_id": "comment_user._id user._id comment_user_id user_id",
    "author_name": "comment_user.nick_name user.nick_name",
}
_MEDIA = {
    "text": "content",
    "created_at": "create_time",
    "author_id": "user_id creator_hash",
    "author_name": "nickname",
}
_CRAWLER = {"id": "id", "text": "正文 text", "created_at": "完整日期 full_created_at 日期 created_at"}
_CRAWLER |= {"author_id": "user_id", "author_name": "screen_name user_screen_name"}

WEIBO_COMMENTS = Shape(
    "Weibo comment API",
    ("rootid text", "rootid text_raw"),
    _API | {"parent_id": "reply_comment.id rootidstr rootid"},
    comments=True,
)
_KNOWN = (
    QUESTIONS,
    WEIBO_COMMENTS,
    Shape("Weibo API", ("text_raw user", "idstr user text"), _API | {"thread_id": "retweeted_status.id"}),
    Shape("WeiboSpider posts", ("_id content mblogid",), _SPIDER),
    Shape(
        "WeiboSpider comments",
        ("_id content",),
        _SPIDER | {"thread_id": "weibo_id", "parent_id": "reply_comment._id"},
        comments=True,
    ),
    Shape(
        "weibo-search",
        ("微博正文",),
        {"id": "id 微博id", "text": "微博正文", "created_at": "发布时间", "thread_id": "retweet_id"}
        | {"author_id": "user_id", "author_name": "用户昵称"},
    ),
    Shape(
        "weibo-crawler comments",
        ("weibo_id user_screen_name text",),
        _CRAWLER | {"thread_id": "weibo_id", "parent_id": "root_id"},
        comments=True,
    ),
    Shape(
        "weibo-crawler", ("bid 正文", "bid screen_name text"), _CRAWLER | {"thread_id": "源微博id retweet.id"}
    ),
    Shape(
        "MediaCrawler comments",
        ("comment_id content note_id",),
        _MEDIA | {"id": "comment_id", "thread_id": "note_id", "parent_id": "parent_comment_id"},
        comments=True,
    ),
    Shape("MediaCrawler posts", ("note_id content",), _MEDIA | {"id": "note_id"}),
)
_ONLY_OURS = {column_key(name) for name in ("thread_id", "parent_id", "author_id", "target_id")}


@lru_cache(maxsize=256)
def shape_of(keys: tuple[str, ...]) -> Shape | None:
    """A row with our own fields is ours, whatever else it has."""
    if "text" in keys and (_ONLY_OURS.intersection(keys) or QUESTIONS.fits(keys)):
        return OWN
    return next((shape for shape in (*_KNOWN, OWN) if shape.fits(keys)), None)
