"""Addresses within the console, and those that posts link to."""

import re
from urllib.parse import urlencode, urlsplit

_WITHIN_THE_CONSOLE = re.compile(r"/[a-z][!-~]*")
_WEB_ADDRESS = re.compile(r"https?://\S+", re.IGNORECASE)


def link(path: str, **query: object) -> str:
    given = {
        name: value for name, value in query.items() if value is not False and value not in (None, "", [])
    }
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def within_console(address: str) -> str:
    """Where to go after signing in, which must not be another site."""
    return address if _WITHIN_THE_CONSOLE.fullmatch(address) else "/"


def web_host(address: str) -> str | None:
    """The host that a browser would visit, or None if this is no well-formed web address.

    Other scripts are given as Punycode, because their letters can imitate a known host's.
    """
    if not _WEB_ADDRESS.fullmatch(address):
        return None
    try:
        host = urlsplit(address.replace("\\", "/")).hostname  # browsers read a backslash as a slash
    except ValueError:
        return None
    return host and ".".join(
        part if part.isascii() else f"xn--{part.encode('punycode').decode()}" for part in host.split(".")
    )


def welcome_link(console: str, secret: str) -> str:
    return console + link("/welcome", token=secret)
