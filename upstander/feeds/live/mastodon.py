"""A Mastodon server's statuses: live from its streaming API, and after a break from its timelines."""

import re
import time
from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

import aiohttp
from pydantic import SecretStr, ValidationError
from pydantic_core import from_json, to_json
from yarl import URL

from upstander.core.errors import UpstanderError, explain
from upstander.core.post import Post, UnreadablePostError
from upstander.core.read_options import ReadOptions
from upstander.feeds.live import services
from upstander.feeds.live.source import Cursor, Event, Reject, SourceUnavailableError, advance
from upstander.feeds.mapping import Mapper

STREAMS = "user, public, public:local, public:remote, hashtag:TAG or list:ID"
_PLATFORM = "mastodon"
_STATUSES, _MENTIONS, _HEARD = "statuses", "mentions", "heard"  # the cursor's keys
_START = "0"  # the cursor of a timeline that has had nothing in it
_PAGE = "40"
_MAX_PAGE_BYTES = 8 * services.MAX_EVENT_BYTES
_ADVICE = (
    "Check the server's address and --stream, and that UPSTANDER_MASTODON_TOKEN is a user's token "
    "with the scopes read:statuses, read:notifications and, for a list, read:lists."
)
_ACCOUNTS = (
    "account.id",
    "account.acct",
    "in_reply_to_account_id",
    "mentions.id",
    "mentions.acct",
    "quote.quoted_status.account.id",
    "quote.quoted_status.account.acct",
)


@dataclass(frozen=True)
class _Timeline:
    """Where to fetch what a stream carried."""

    key: str
    path: str
    query: tuple[tuple[str, str], ...] = ()


def _subscription(stream: str) -> tuple[dict[str, str], list[_Timeline]]:
    match stream.split(":"):
        case ["user"]:
            mentions = _Timeline(_MENTIONS, "v1/notifications", (("types[]", "mention"),))
            return {"stream": stream}, [_Timeline(_STATUSES, "v1/timelines/home"), mentions]
        case ["public", *scope] if scope in ([], ["local"], ["remote"]):
            query = tuple((name, "true") for name in scope)
            return {"stream": stream}, [_Timeline(_STATUSES, "v1/timelines/public", query)]
        case ["hashtag", tag] if tag := tag.removeprefix("#"):
            path = f"v1/timelines/tag/{quote(tag, '')}"
            return {"stream": "hashtag", "tag": tag}, [_Timeline(_STATUSES, path)]
        case ["list", number] if number.isalnum():
            return {"stream": "list", "list": number}, [_Timeline(_STATUSES, f"v1/timelines/list/{number}")]
    raise UpstanderError(f"--stream takes {STREAMS}.")


class Mastodon:
    """Its cursor is the latest id in each timeline, and when the stream was last heard."""

    def __init__(
        self,
        address: str,
        token: SecretStr | None,
        stream: str,
        reading: ReadOptions,
        timeout: float,
        *,
        private: bool = False,
    ) -> None:
        self._url = _for_a_token(services.service_url(address).origin())
        secret = token.get_secret_value().strip() if token else ""
        if not re.fullmatch(r"[!-~]+", secret):
            raise UpstanderError("Set UPSTANDER_MASTODON_TOKEN to a user's access token on that server.")
        self._authorization = {"Authorization": f"Bearer {secret}"}
        self._query, self._timelines = _subscription(stream)
        self._platform = reading.platform or _PLATFORM
        self._mapper, self._timeout, self._private = Mapper(reading), timeout, private
        self.name = f"mastodon:{self._url.host_port_subcomponent}:{stream}"

    async def events(self, cursor: Cursor) -> AsyncGenerator[Event]:
        cursor = dict(cursor)
        async with (
            services.client("Mastodon", self._timeout, _ADVICE) as session,
            session.ws_connect(
                await self._streaming_url(session),
                params=self._query,
                headers=self._authorization,
                heartbeat=self._timeout,
                max_msg_size=services.MAX_EVENT_BYTES,
            ) as socket,
        ):
            async for event in self._connected(session, socket, cursor):
                advance(cursor, event.cursor)
                yield event

    async def _connected(
        self, session: aiohttp.ClientSession, socket: aiohttp.ClientWebSocketResponse, cursor: Cursor
    ) -> AsyncIterator[Event]:
        """The stream is open before the timelines are read, so that nothing falls between the two."""
        opened = time.time()
        away = max(0.0, opened - cursor.get(_HEARD, opened))
        for timeline in self._timelines:
            async for event in self._resume(session, timeline, cursor, away):
                yield event
        yield Event(cursor={_HEARD: opened}, offline=away)
        while True:
            try:
                event = self._read(await services.receive(socket, "Mastodon", self._timeout), cursor)
            except TimeoutError:  # a quiet stream and a stalled one look alike, but their timelines do not
                for timeline in self._timelines:
                    if await self._page(session, timeline, min_id=cursor[timeline.key]):
                        raise SourceUnavailableError("Mastodon's stream has stalled") from None
                event = Event()
            yield replace(event, cursor={**event.cursor, _HEARD: time.time()})

    async def _resume(
        self, session: aiohttp.ClientSession, timeline: _Timeline, cursor: Cursor, away: float
    ) -> AsyncIterator[Event]:
        if timeline.key not in cursor:
            newest = await self._page(session, timeline)
            yield Event(cursor={timeline.key: newest[-1]["id"] if newest else _START})
            return
        page = await self._page(session, timeline, min_id=cursor[timeline.key])
        # A home or list timeline keeps only its latest statuses. With nothing older, our place has gone.
        had_a_place = cursor[timeline.key] != _START
        if page and had_a_place and not await self._page(session, timeline, max_id=page[0]["id"]):
            yield Event(gap=away)
        while page:
            for item in page:
                event = self._status(item if timeline.key == _STATUSES else item.get("status"))
                yield replace(event, cursor={timeline.key: item["id"]})
            page = await self._page(session, timeline, min_id=page[-1]["id"])

    def _read(self, raw: bytes, cursor: Cursor) -> Event:
        try:
            message = services.json_object(raw)
            if "error" in message:  # how a subscription is refused once the socket is open
                status = message["status"] if isinstance(message.get("status"), int) else 400
                raise services.refusal("Mastodon's stream", status, None, _ADVICE)
            kind, payload = message.get("event"), message.get("payload")
            if kind == "delete":
                return Event([self._deletion(payload)])
            if kind not in ("update", "status.update", "notification"):
                return Event()
            item = services.json_object(payload)
        except UnreadablePostError as error:
            return Event(reject=Reject(str(error), raw))
        if kind == "notification" and item.get("type") != "mention":
            return Event()
        key, status = (_MENTIONS, item.get("status")) if kind == "notification" else (_STATUSES, item)
        is_new = kind != "status.update" and _order(item.get("id")) > _order(cursor.get(key))
        return replace(self._status(status), cursor={key: item["id"]} if is_new else {})

    def _status(self, status: Any) -> Event:
        if status is None:  # a mention whose status has been deleted
            return Event()
        if not self._private and {"private", "direct"} & set(services.strings_at(status, "visibility")):
            return Event()
        names = {name for path in _ACCOUNTS for name in services.strings_at(status, path)}
        accounts = frozenset(names | {f"{name}@{self._url.host}" for name in names if "@" not in name})
        try:
            return replace(services.read_posts(self._mapper, services.json_object(status)), accounts=accounts)
        except UnreadablePostError as error:
            return Event(reject=Reject(str(error), to_json(status)), accounts=accounts)

    def _deletion(self, status_id: object) -> Post:
        try:
            return Post.model_validate({"id": status_id, "platform": self._platform, "deleted": True})
        except ValidationError as error:
            raise UnreadablePostError(explain(error)) from None

    async def _streaming_url(self, session: aiohttp.ClientSession) -> URL:
        """Large servers stream from another host, and following a redirect there would drop the token."""
        instance = await self._get(session, "v2/instance", [], may_be_absent=True)
        named = services.strings_at(instance, "configuration.urls.streaming")
        host = _for_a_token(services.service_url(named[0])) if named else self._url
        return host / "api/v1/streaming"

    async def _page(self, session: aiohttp.ClientSession, timeline: _Timeline, **bounds: str) -> list[Any]:
        """Oldest first. `min_id` gives the items just after an id, where `since_id` would give the newest."""
        query = [*timeline.query, ("limit", _PAGE), *bounds.items()]
        page = await self._get(session, timeline.path, query, may_be_absent="tag" in self._query)
        if not isinstance(page, list) or not all(isinstance(item, dict) for item in page):
            raise SourceUnavailableError("Mastodon's timeline is not a list of objects")
        newer = (item for item in page if _order(item.get("id")) > _order(bounds.get("min_id")))
        return sorted(newer, key=lambda item: _order(item["id"]))

    async def _get(
        self, session: aiohttp.ClientSession, path: str, query: list[tuple[str, str]], *, may_be_absent: bool
    ) -> Any:
        url = f"{self._url}/api/{path}"
        async with session.get(url, params=query, headers=self._authorization) as response:
            if response.status == 404 and may_be_absent:
                return []
            if response.status != 200:
                raise services.refusal("Mastodon", response.status, response.headers, _ADVICE)
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > _MAX_PAGE_BYTES:
                    raise UpstanderError(f"Mastodon sent a page of over {_MAX_PAGE_BYTES >> 20} MiB.")
        try:
            return from_json(body)
        except ValueError:
            raise SourceUnavailableError("Mastodon's answer is not JSON") from None


def _for_a_token(url: URL) -> URL:
    if not services.is_confidential(url):
        raise UpstanderError(f"The token would go to {url.host} unencrypted. Use an https address.")
    return url


def _order(item_id: object) -> tuple[int, str]:
    """Ids are strings that sort by length first."""
    return (len(item_id), item_id) if isinstance(item_id, str) else (0, "")
