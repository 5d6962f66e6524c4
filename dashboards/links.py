"""Addresses within the console."""

from urllib.parse import urlencode


def link(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "", [], False)}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def welcome_link(console: str, secret: str) -> str:
    return console + link("/welcome", token=secret)
