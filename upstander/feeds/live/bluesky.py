"""Bluesky's posts, from a Jetstream server's /subscribe."""

from collections.abc import AsyncGenerator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from upstander.core.post import UnreadablePostError
from upstander.core.read_options import ReadOptions
from upstander.feeds.live import services
from upstander.feeds.live.source import Cursor, Event, Reject
from upstander.feeds.mapping import Mapper

_POSTS = "app.bsky.feed.post"
_SECOND = 1_000_000  # Jetstream's times are in microseconds
_REWIND = 5 * _SECOND  # events are not strictly in order, and servers' clocks differ
_LAST_TIME = 7_000_000_000 * _SECOND
_ADVICE = "Check --url, which should name a Jetstream server."
# Where a record names the posts that it answers or quotes, and the accounts that it mentions.
_REFERENCES = (
    *("reply.parent.uri", "reply.root.uri"),
    *("embed.record.uri", "embed.record.record.uri"),
    "facets.features.did",
)


class Jetstream:
    """Its cursor is the latest `time_us`."""

    def __init__(self, address: str, reading: ReadOptions, timeout: float) -> None:
        url = services.service_url(address)
        self._url = url if url.path.strip("/") else url / "subscribe"
        self._mapper, self._timeout = Mapper(reading), timeout
        self.name = "bluesky"  # without the host, since any server takes the same cursor

    async def events(self, cursor: Cursor) -> AsyncGenerator[Event]:
        latest = resumed = cursor.get("time_us", 0)
        query = {"wantedCollections": _POSTS, "maxMessageSizeBytes": str(services.MAX_EVENT_BYTES)}
        if resumed:
            query["cursor"] = str(resumed - _REWIND)
        async with (
            services.client("Jetstream", self._timeout, _ADVICE) as session,
            session.ws_connect(self._url, params=query, max_msg_size=2 * services.MAX_EVENT_BYTES) as socket,
        ):
            while True:
                # The network is never quiet for long, so silence is a stall even if pings are answered.
                time_us, event = self._read(await services.receive(socket, "Jetstream", self._timeout))
                if resumed and time_us:
                    # A server that still had our place would have begun before it. It says nothing if not.
                    lost = time_us - resumed
                    event, resumed = replace(event, gap=lost / _SECOND if lost > _REWIND else None), 0
                if time_us > latest:
                    event, latest = replace(event, cursor={"time_us": time_us}), time_us
                yield event

    def _read(self, raw: bytes) -> tuple[int, Event]:
        time_us, event = 0, Event()
        try:
            message = services.json_object(raw)
            if not (type(stamp := message.get("time_us")) is int and 0 < stamp < _LAST_TIME):
                raise UnreadablePostError("time_us is missing, or is not a time in microseconds")
            time_us, event = stamp, Event(at=datetime.fromtimestamp(stamp / _SECOND, UTC))
            if services.strings_at(message, "commit.collection") != [_POSTS]:
                return time_us, event
            read = services.read_posts(self._mapper, message, raw)
            return time_us, replace(read, at=event.at, accounts=_accounts(message))
        except UnreadablePostError as error:
            return time_us, replace(event, reject=Reject(str(error), raw))


def _accounts(message: dict[str, Any]) -> frozenset[str]:
    paths = ("did", *(f"commit.record.{path}" for path in _REFERENCES))
    found = (name for path in paths for name in services.strings_at(message, path))
    return frozenset(name.removeprefix("at://").partition("/")[0] for name in found)
