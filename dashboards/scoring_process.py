"""What runs in the console's scoring process."""

import logging
import os
import signal
import threading
from collections.abc import Sequence
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection
from types import SimpleNamespace
from typing import TYPE_CHECKING

from dashboards.scale import Thresholds
from upstander.core.errors import UpstanderError, without_text
from upstander.core.post import Post, Verdict
from upstander.core.settings import Settings

if TYPE_CHECKING:
    from detectors.detector import Detector

_detector: "Detector | None" = None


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
    posts: Sequence[Post], settings: Settings, *, explain: bool
) -> tuple[list[Verdict], dict[str | None, Thresholds]]:
    """The posts' verdicts, and the thresholds for each `model` that they name."""
    try:
        detector = _load(settings)
        verdicts = detector.judge(posts, explain=explain)
        models = {verdict.model for verdict in verdicts if verdict.model}
        return verdicts, {model: tuple(detector.thresholds[model].tolist()) for model in models}
    except Exception as error:
        raise UpstanderError(f"Scoring failed: {without_text(error)}") from None


def _load(settings: Settings) -> "Detector":
    from detectors.detector import Detector

    global _detector
    _detector = _detector or Detector(settings)
    return _detector
