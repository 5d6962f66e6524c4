"""Suggesting --map for columns whose names look like a post's fields."""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from upstander.feeds.columns import column_key

_ID = r"\.?_?(id|uid|uuid|guid|key|no|num|number|ref|reference|编号|序号|号)"
_THREAD = (
    "(所属|所在|来源|原)?(thread|conversation|conv|convo|discussion|topic|chat|channel|room|group|post|video|article|submission"
    "|story|note|root|session|帖子|主题|话题|会话|对话|群组?|频道|视频|微博|文章|笔记|帖)"
)
_AUTHOR = (
    "(comment|评论)?(author|user|sender|from|fromuser|poster|commenter|speaker|member|account|creator|writer"
    "|postedby|createdby|作者|用户|发送[者人]|发布[者人]|发言[者人]|发帖人|评论[者人])"
)
_NAME = "(user|screen|nick|display)name|nick|handle|login|(用户)?昵称|用户名|姓名"
_UNIT = r"\(?(s|secs?|seconds|ms|millis|us|usec|utc|gmt|iso|unix(time)?|epoch)?\)?"
# For each field, the patterns that a column's key may match, the likeliest first.
_LOOKS = {
    "text": [
        r"(comment|message|msg|post|tweet|full|review)?(text|content|body)|comment|message|msg|tweet"
        r"|(评论|消息|发言|文本)?(内容|正文)|评论|消息|文本"
    ],
    "id": [rf"(client)?(comment|message|msg|tweet|评论|消息){_ID}"],
    "thread_id": [
        rf"(parent)?({_THREAD}){_ID}",
        r"thread(ts|timestamp)",  # Slack names a thread by the time of its first message
        rf"({_THREAD})(url|link|path|slug|name|title|链接|标题|名称?)",
        r"thread|conversation|discussion|topic|chat|channel|room|group|帖子|会话|对话|频道|群[聊组]?"
        rf"|(?=所属|所在){_THREAD}",
    ],
    "parent_id": [rf"(parent|(in)?replyto|父级?|上级)(comment|message|post|status|评论)?({_ID})?"],
    "author_id": [rf"{_AUTHOR}{_ID}|uid", rf"{_AUTHOR}(\.?(name|名称?|{_NAME}))?|{_NAME}", "name|who|by"],
    "target_id": [rf"(target|recipient|receiver|addressee|touser|接收[者人])({_ID})?"],
    "created_at": [
        r"(created?|creation|post(ed)?|publish(ed)?|pub|sent|send|comment|message|msg)"
        rf"(at|on|utc|date|time|datetime|timestamp|ts){_UNIT}|(timestamp|datetime){_UNIT}"
        r"|(发布|发送|发言|发帖|评论|回复|消息|创建|发表)(时间戳?|日期)",
        rf"(date(created|posted|sent)?|time|ts|unix(time)?|epoch|when|created|posted|published|sent){_UNIT}"
        r"|时间戳?|日期",
    ],
}


def names_in(fields: Mapping[str, Any]) -> Iterator[str]:
    """The names of a row's plain values, and of those one object down."""
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from (f"{name}.{key}" for key, inner in value.items() if not isinstance(inner, dict | list))
        elif not isinstance(value, list):
            yield name


def likely_columns(names: Iterable[str], known: Collection[str] = ()) -> dict[str, str]:
    """For each field that is not `known`, the column that most looks like it."""
    keys = {name: column_key(name) for name in names if len(name) < 60}
    found = {}
    for field, patterns in _LOOKS.items():
        matches = (name for each in patterns for name, key in keys.items() if re.fullmatch(each, key))
        if field not in known and (name := next(matches, None)):
            found[field] = name
            del keys[name]
    return found


def as_options(columns: Mapping[str, str]) -> str:
    quoted = (name if re.fullmatch(r"[\w.-]+", name) else shlex.quote(name) for name in columns.values())
    return " ".join(f"--map {field}={name}" for field, name in zip(columns, quoted, strict=True))
