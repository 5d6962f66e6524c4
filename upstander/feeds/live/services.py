"""What the network sources share: addresses, connections, and reading a service's JSON."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from ipaddress import ip_address
from typing import Any

import aiohttp
from pydantic_core import from_json, to_json
from yarl import URL

from upstander.core.errors import UpstanderError
from upstander.core.post import Post, UnreadablePostError
from upstander.feeds.live.source import Event, Reject, SourceUnavailableError
from upstander.feeds.mapping import IN_PARTS, Mapper
from upstander.feeds.rows import Row

MAX_EVENT_BYTES = 4 << 20
_PASSING_STATUSES = (206, 408, 425, 429)  # Mastodon answers 206 while it rebuilds a home timeline


def service_url(address: str) -> URL:
    """An address as HTTP or HTTPS, which is how a WebSocket starts too. Errors never quote it."""
    try:
        url = URL(address if "://" in address else f"https://{address}")
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https", "ws", "wss") or not url.host:
        raise UpstanderError("The service's address must look like https://host or wss://host/path.")
    if url.user or url.password or url.query_string:
        raise UpstanderError("Give the service's address with no user, password or query.")
    return url.with_scheme(url.scheme.replace("ws", "http"))


def is_confidential(url: URL) -> bool:
    """Whether nobody on the network can read what is sent there."""
    with suppress(ValueError):
        return url.scheme == "https" or url.host == "localhost" or ip_address(url.host or "").is_loopback
    return False


def refusal(service: str, status: int, headers: Mapping[str, str] | None, advice: str) -> UpstanderError:
    cause = f"{service} answered HTTP {status}"
    if status >= 500 or status in _PASSING_STATUSES:
        return SourceUnavailableError(cause, headers)
    return UpstanderError(f"{cause}. {advice}")


@asynccontextmanager
async def client(service: str, seconds: float, advice: str) -> AsyncIterator[aiohttp.ClientSession]:
    """A session whose failures are told apart as passing or permanent. They quote no header or body."""
    try:
        async with aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=seconds),
            headers={"User-Agent": f"upstander/{version('upstander')}"},
        ) as session:
            yield session
    except aiohttp.WSServerHandshakeError as error:
        raise refusal(service, error.status, error.headers, advice) from None
    except aiohttp.ClientConnectorCertificateError:
        raise UpstanderError(
            f"{service} has a certificate that is not trusted. For your own authority, set SSL_CERT_FILE."
        ) from None
    except TimeoutError:
        raise SourceUnavailableError(f"{service} sent nothing for {seconds:g} s") from None
    except (aiohttp.ClientError, OSError) as error:
        raise SourceUnavailableError(f"{service} cannot be reached ({type(error).__name__})") from None


async def receive(socket: aiohttp.ClientWebSocketResponse, service: str, seconds: float) -> bytes:
    """The next message. aiohttp's own time limit would start again at each of the server's pings."""
    async with asyncio.timeout(seconds):
        message = await socket.receive()
    if message.type is aiohttp.WSMsgType.TEXT:
        return str(message.data).encode()
    if message.type is aiohttp.WSMsgType.BINARY:
        return bytes(message.data)
    raise SourceUnavailableError(f"the connection to {service} ended (code {socket.close_code})")


def json_object(raw: object) -> dict[str, Any]:
    try:
        value = from_json(raw) if isinstance(raw, str | bytes) else raw
    except ValueError as error:
        raise UnreadablePostError(f"Invalid JSON: {error}") from None
    if not isinstance(value, dict):
        raise UnreadablePostError("an event is a JSON object")
    return value


def read_posts(mapper: Mapper, fields: dict[str, Any], raw: bytes | None = None) -> Event:
    """A record's post, or its reject. One that is read in parts gives both, since only one part is stored."""
    posts: list[Post] = []
    try:
        posts = mapper.posts(Row("event", fields))
        reason = IN_PARTS if len(posts) > 1 else None
    except UnreadablePostError as error:
        reason = str(error)
    except Exception as error:  # anybody can write a record, and it would stop the feed again at each start
        reason = f"it could not be read ({type(error).__name__})"
    return Event(posts, Reject(reason, raw or to_json(fields)) if reason else None)


def strings_at(value: object, path: str) -> list[str]:
    """The strings at a dotted path, through any lists on the way. Users' own servers may send any shape."""
    if isinstance(value, list):
        return [found for item in value for found in strings_at(item, path)]
    if not path:
        return [value] if isinstance(value, str) else []
    step, _, rest = path.partition(".")
    return strings_at(value.get(step), rest) if isinstance(value, dict) else []
