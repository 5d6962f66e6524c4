"""The abbreviations that each language's posts use."""

import tomllib
from pathlib import Path

SLANG: dict[str, dict[str, str]] = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
