"""Stand-ins for Jetstream and Mastodon on loopback, which can drop, stall, repeat and refuse."""

import asyncio
import json
import threading
from contextlib import suppress

from aiohttp import web

TOKEN = "token-only-for-tests"
SECOND = 1_000_000
START = 1_772_712_000 * SECOND


def uri(author, key):
    return f"at://did:plc:{author}/app.bsky.feed.post/{key}"


def commit(second, author, key, text=None, operation="create", parent=None, **record):
    """A Jetstream event. One with no text is a deletion."""
    body = {"operation": operation if text else "delete", "collection": "app.bsky.feed.post", "rkey": key}
    if text:
        body["record"] = {"$type": "app.bsky.feed.post", "createdAt": "2026-03-05T12:00:00Z", "text": text}
        body["record"] |= record | (
            {"reply": {"parent": {"uri": parent}, "root": {"uri": parent}}} if parent else {}
        )
    return {"did": f"did:plc:{author}", "time_us": START + second * SECOND, "kind": "commit", "commit": body}


def status(number, text="hello", author="ana", **fields):
    return {
        "id": str(number),
        "created_at": "2026-03-05T12:00:00.000Z",
        "in_reply_to_id": None,
        "in_reply_to_account_id": None,
        "spoiler_text": "",
        "visibility": "public",
        "language": "en",
        "uri": f"https://social.example/users/{author}/statuses/{number}",
        "edited_at": None,
        "content": f"<p>{text}</p>",
        "reblog": None,
        "account": {"id": f"id-{author}", "username": author, "acct": author},
        "mentions": [],
    } | fields


class StandIn:
    """`refusals` are the (status, headers) of its next answers. While `stalled` it streams nothing."""

    def __init__(self):
        self.refusals, self.requests, self.sockets, self.stalled = [], [], {}, False
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)

    def __enter__(self):
        app = web.Application()
        app.router.add_get("/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        self._thread.start()
        self._call(self._runner.setup())
        self._call(web.TCPSite(self._runner, "127.0.0.1", 0).start())
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    def __exit__(self, *_):
        self._call(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def drop(self):
        """Cut every connection, with no closing handshake."""

        async def cut():
            while self.sockets:
                self.sockets.popitem()[1].abort()

        self._call(cut())

    def send(self, *messages):
        self._call(self._broadcast(messages))

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _broadcast(self, messages, sockets=None):
        for socket in [] if self.stalled else sockets or list(self.sockets):
            with suppress(ConnectionError):
                for message in messages:
                    await socket.send_str(message if isinstance(message, str) else json.dumps(message))

    async def _handle(self, request):
        self.requests.append(request)
        if self.refusals:
            code, headers = self.refusals.pop(0)
            return web.Response(status=code, headers=headers)
        return await self.answer(request)

    async def _stream(self, request, first=()):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self.sockets[socket] = request.transport
        await self._broadcast(list(first), [socket])
        async for _ in socket:  # which answers pings
            pass
        self.sockets.pop(socket, None)
        return socket


class Jetstream(StandIn):
    """Like the real one, it starts at its oldest event, and says nothing, if a cursor is too old."""

    def __init__(self):
        super().__init__()
        self.log = []

    def publish(self, *events):
        async def add():
            self.log += events
            await self._broadcast(events)

        self._call(add())

    async def answer(self, request):
        if request.path != "/subscribe":
            raise web.HTTPNotFound
        cursor = int(request.query.get("cursor", 2**63))
        return await self._stream(request, (event for event in self.log if event["time_us"] >= cursor))


class Mastodon(StandIn):
    """Its stream replays nothing. `streaming` may name another stand-in's address."""

    def __init__(self):
        super().__init__()
        self.statuses, self.notifications, self.streaming = [], [], None

    def event(self, kind, payload):
        text = payload if isinstance(payload, str) else json.dumps(payload)
        self.send({"stream": ["user"], "event": kind, "payload": text})

    def publish(self, *statuses):
        for each in statuses:
            self.statuses.append(each)
            self.event("update", each)

    def mention(self, number, mentioning):
        self.notifications.append({"id": str(number), "type": "mention", "status": mentioning})
        self.event("notification", self.notifications[-1])

    async def answer(self, request):
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return web.json_response({"error": "The access token is invalid"}, status=401)
        if request.path == "/api/v2/instance":
            streaming = (self.streaming or self.url).replace("http", "ws")
            return web.json_response({"configuration": {"urls": {"streaming": streaming}}})
        if request.path == "/api/v1/streaming":
            return await self._stream(request)
        query = request.query
        items = self.notifications if request.path == "/api/v1/notifications" else self.statuses
        items = [
            i for i in items if int(query.get("min_id", 0)) < int(i["id"]) < int(query.get("max_id", 2**63))
        ]
        limit = min(int(query.get("limit", 20)), 40)
        return web.json_response((items[:limit] if "min_id" in query else items[-limit:])[::-1])
