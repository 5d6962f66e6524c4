"""What runs in the console's scoring process."""

import logging
import os
import signal
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection
from types import SimpleNamespace
from typing import TYPE_CHECKING

from dashboards.scale import Thresholds
from upstander.core.community import Community
from upstander.core.errors import UpstanderError, without_text
from upstander.core.post import Post, Verdict
from upstander.core.settings import Settings

if TYPE_CHECKING:
    from detectors.detector import Detector
    from detectors.models.adapter import Adapter

_detector: "Detector | None" = None


@dataclass(frozen=True)
class Customisation:
    adapter: "Adapter | None"  # the live one, which takes the place of any that is installed
    community: Community


def begin(lifeline: Connection, log: Connection) -> None:
    """Send log records to `log`, and end as soon as the console closes `lifeline` or dies."""

    def watch() -> None:
        lifeline.poll(None)
        os._exit(0)

    handler = QueueHandler(SimpleNamespace(put_nowait=log.send))
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[handler])
    logging.captureWarnings(True)
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # or a batch would take every core from the pages
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole process group
    threading.Thread(target=watch, daemon=True).start()


def warm_up(settings: Settings) -> None:
    _load(settings).warm_up()


def judge(
    posts: Sequence[Post], custom: Customisation, settings: Settings, *, explain: bool
) -> tuple[list[Verdict], dict[str | None, Thresholds]]:
    """The posts' verdicts, and the thresholds for each `model` that they name."""
    try:
        detector = _load(settings)
        detector = detector.with_adapter(custom.adapter) if custom.adapter else detector
        communities = {post.platform: custom.community for post in posts}
        verdicts = detector.judge(posts, explain=explain, communities=communities)
        models = {verdict.model for verdict in verdicts if verdict.model}
        return verdicts, {model: tuple(detector.thresholds[model].tolist()) for model in models}
    except Exception as error:
        raise UpstanderError(f"Scoring failed: {without_text(error)}") from None


def _load(settings: Settings) -> "Detector":
    from detectors.detector import Detector

    global _detector
    _detector = _detector or Detector(settings)
    return _detector
