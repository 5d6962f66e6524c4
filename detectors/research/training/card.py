"""The first draft of a model card."""

from collections.abc import Iterable
from pathlib import Path

from detectors.models.description import CARD_FILE


def write_card(folder: Path, version: str, sources: Iterable[str], command: str) -> None:
    data = "".join(
        f"- {'model-written examples' if name == 'written' else name}\n" for name in dict.fromkeys(sources)
    )
    (folder / CARD_FILE).write_text(
        f"# {version}\n\nTrained with `{command}` on:\n\n{data}\n"
        "Before sharing it, add each corpus's terms and the failures that `upstander evaluate` shows.\n",
        "utf-8",
    )
