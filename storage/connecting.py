"""Opening a connection from a libpq URL, directly or through a pooler such as PgBouncer."""

import logging
import socket
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest
from typing import Any, Self
from urllib.parse import parse_qsl, quote, unquote, urlencode

import asyncpg
import regex

from upstander.core.errors import UpstanderError

log = logging.getLogger(__name__)
_URL = regex.compile(
    r"postgres(?:ql)?(?:\+\w+)?://(?:(?P<user>[^:/]*)(?::(?P<password>[^@]*))?@)?"
    r"(?P<hosts>[^/?]*)(?P<path>/[^?]*)?(?:\?(?P<query>.*))?"
)
_CONNECT_SECONDS, _STATEMENT_SECONDS = 10, 300
_TCP_OPTIONS = {
    "keepalives_idle": "TCP_KEEPIDLE",
    "keepalives_interval": "TCP_KEEPINTVL",
    "keepalives_count": "TCP_KEEPCNT",
    "tcp_user_timeout": "TCP_USER_TIMEOUT",
}
# These are for the client. asyncpg does not know them, and would send them to the server, which refuses.
_NUMBERS = ("connect_timeout", "keepalives", *_TCP_OPTIONS)
_UNUSED = {
    *("channel_binding", "client_encoding", "fallback_application_name", "gssencmode"),
    *("load_balance_hosts", "pgbouncer", "prepared_statement_cache_size", "sslcompression", "sslsni"),
}


@dataclass(frozen=True)
class Address:
    urls: list[str]  # one for each host, to be tried in turn
    numbers: dict[str, int]

    @classmethod
    def parse(cls, address: str) -> Self:
        """It may also be spelt as SQLAlchemy does."""
        if (url := _URL.fullmatch(address.strip())) is None:
            raise UpstanderError(
                "UPSTANDER_DATABASE_URL must look like postgresql://user:password@host/database"
            )
        query = {"sslmode" if name == "ssl" else name: value for name, value in parse_qsl(url["query"] or "")}
        if bad := [name for name in _NUMBERS if not query.get(name, "0").isdecimal()]:
            raise UpstanderError(f"In UPSTANDER_DATABASE_URL, {bad[0]} must be a whole number")
        if query.get("channel_binding") == "require" and query.get("sslmode") != "verify-full":
            _warn_of_channel_binding()
            query.setdefault("sslmode", "require")
        numbers = {name: int(query.pop(name)) for name in _NUMBERS if name in query}
        query = {name: value for name, value in query.items() if name not in _UNUSED}
        query.setdefault("application_name", "upstander")

        login = ":".join(
            quote(unquote(part), "") for part in url.group("user", "password") if part is not None
        )
        places: list[tuple[str, dict[str, str]]] = [(host, {}) for host in url["hosts"].split(",")]
        if not url["hosts"] and "," in query.get("host", ""):
            ports = query.pop("port", "5432").split(",")
            pairs = zip_longest(query.pop("host").split(","), ports, fillvalue=ports[-1])
            places = [("", {"host": host, "port": port}) for host, port in pairs]
        path = url["path"] or ""
        return cls(
            [f"postgresql://{login}@{host}{path}?{urlencode(query | more)}" for host, more in places], numbers
        )

    async def connect(self) -> Any:
        """asyncpg would give all the hosts one time limit, which the first could use up."""
        for url in self.urls[:-1]:
            try:
                return await self._connect(url)
            except (OSError, asyncpg.CannotConnectNowError, asyncpg.TargetServerAttributeNotMatched):
                continue
        return await self._connect(self.urls[-1])

    async def _connect(self, url: str) -> Any:
        timeout = self.numbers.get("connect_timeout") or _CONNECT_SECONDS
        try:
            connection = await asyncpg.connect(
                url, timeout=timeout, command_timeout=_STATEMENT_SECONDS, statement_cache_size=0
            )
        except ValueError as error:  # its message may quote the password
            raise UpstanderError(
                "UPSTANDER_DATABASE_URL has a port or an option that is not valid"
            ) from error
        line = connection._transport.get_extra_info("socket")
        if line.family != socket.AF_UNIX and self.numbers.get("keepalives", 1):
            line.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name, option in _TCP_OPTIONS.items():
                if self.numbers.get(name) and hasattr(socket, option):
                    line.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), self.numbers[name])
        return connection


async def is_pooled(connection: Any) -> bool:
    """A pooler makes up the process id that it gives to a client."""
    async with connection.transaction():
        return bool(await connection.fetchval("SELECT pg_backend_pid()") != connection.get_server_pid())


@cache
def _warn_of_channel_binding() -> None:
    log.warning("asyncpg has no channel binding. To be sure of the Postgres server, use sslmode=verify-full.")
