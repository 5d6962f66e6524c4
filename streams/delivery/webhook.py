"""Webhooks, signed as Standard Webhooks says."""

import base64
import secrets
import socket
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import aiohttp
from aiohttp.abc import AbstractResolver
from standardwebhooks import Webhook
from yarl import URL

from storage.alerts.deliveries import Outcome
from streams.delivery.addresses import REFUSED, Networks, PrivateAddressError, is_allowed, require_allowed
from streams.delivery.answers import error_code, retry_after
from upstander.core.errors import InvalidError
from upstander.core.incident import Alert

SCHEMES = ("http", "https")
TIMEOUT_SECONDS = 15.0
_ANSWER_BYTES = 4096
GONE = "HTTP 410"


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def check(url: str, allowed: Networks) -> None:
    """Refuse now what could never be delivered. A name is checked at each sending, since it can change."""
    try:
        host = URL(url).host
    except ValueError:
        host = None
    if not host:
        raise InvalidError("That is not a whole address.")
    with suppress(ValueError):
        if not is_allowed(host, allowed):
            raise InvalidError(
                "That address is private. The operator can allow it with UPSTANDER_ALLOWED_NETWORKS."
            )


async def send(
    url: str, keys: Sequence[str], alert: Alert, allowed: Networks, resolver: AbstractResolver | None = None
) -> Outcome:
    def guarded_socket(target: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, address = target
        require_allowed(address[0], allowed)
        return socket.socket(family, kind, protocol)

    body, now = alert.encoded().decode(), datetime.now(UTC)
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "Upstander",
        "webhook-id": alert.event_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(Webhook(key).sign(alert.event_id, now, body) for key in keys),
    }
    connector = aiohttp.TCPConnector(resolver=resolver, socket_factory=guarded_socket)
    try:
        async with (
            aiohttp.ClientSession(
                connector=connector, timeout=aiohttp.ClientTimeout(TIMEOUT_SECONDS)
            ) as session,
            session.post(url, data=body.encode(), headers=headers, allow_redirects=False) as response,
        ):
            good, result = 200 <= response.status < 300, f"HTTP {response.status}"
            if good and (code := error_code(await response.content.read(_ANSWER_BYTES))):
                good, result = False, f"{result}, with error {code}"  # a chat's address, given as a webhook
            return Outcome(delivered=good, result=result, retry_after=retry_after(response.headers))
    except TimeoutError:
        return Outcome(delivered=False, result=f"no answer within {TIMEOUT_SECONDS:.0f} s")
    except (aiohttp.ClientError, OSError, ValueError) as error:
        cause = getattr(error, "os_error", error)
        # Only the kind of failure, because its message quotes the address.
        return Outcome(
            delivered=False,
            result=REFUSED if isinstance(cause, PrivateAddressError) else type(cause).__name__,
        )
