"""The posts in a Kafka message: one on our own topic, or any known shape on a topic set up for that."""

import logging
from collections.abc import Mapping
from functools import partial

from upstander.core.post import MAX_MESSAGE_BYTES, Post, UnreadablePostError, parse_post
from upstander.core.read_options import ReadOptions
from upstander.core.record import Record
from upstander.feeds.feed import posts_with_opening
from upstander.feeds.layouts import MESSAGE
from upstander.feeds.mapping import Mapper
from upstander.feeds.rows import TOO_LONG, Row, json_rows

log = logging.getLogger(__name__)


class Messages:
    def __init__(self, topics: Mapping[str, ReadOptions]) -> None:
        self._topics = {
            name: (reading, Mapper(reading, partial(log.warning, "Topic %s: %s", name)))
            for name, reading in topics.items()
        }

    def read(self, record: Record) -> tuple[list[Post], str | None]:
        """The posts that can be read, and the first reason why any cannot."""
        if record.topic not in self._topics or record.value is None:
            try:
                return [parse_post(record.value)], None
            except UnreadablePostError as error:
                return [], str(error)
        reading, mapper = self._topics[record.topic]
        if len(record.value) > MAX_MESSAGE_BYTES:
            return [], TOO_LONG
        try:
            text = record.value.decode(reading.encoding).removeprefix("\ufeff")
        except UnicodeError:
            return [], f"not {reading.encoding.upper()} text; set this topic's encoding"
        plain = [Row("message", {reading.map.get("text", "text"): text})]
        rows = plain if reading.format == "lines" else list(json_rows("message", text))
        is_page = len(rows) > 1 and text.lstrip().startswith("{")
        first = rows[0].fields if is_page and isinstance(rows[0], Row) else None
        mapper.begin({MESSAGE: {"key": (record.key or b"").decode(errors="replace"), "first": first}})
        posts, faults = [], []
        for number, row in enumerate(rows):
            try:
                posts += posts_with_opening(
                    row, mapper, (record.topic, record.partition, record.offset, number)
                )
            except UnreadablePostError as error:
                faults.append(f"{row.place}: {error}")
        return posts, faults[0] if faults else None
