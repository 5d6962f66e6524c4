"""The word lists that no library supplies."""

import tomllib
from pathlib import Path

_LISTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
EMOTICONS: frozenset[str] = frozenset(_LISTS["emoticons"].split())
CHAT: frozenset[str] = frozenset(_LISTS["chat"].split())
ROMANISED: dict[str, list[str]] = {language: words.split() for language, words in _LISTS["romanised"].items()}
