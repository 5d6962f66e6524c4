"""Addresses within the console."""

import re
from urllib.parse import urlencode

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


def is_web_address(address: str) -> bool:
    return bool(_WEB_ADDRESS.fullmatch(address))


def welcome_link(console: str, secret: str) -> str:
    return console + link("/welcome", token=secret)
