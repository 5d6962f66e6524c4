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
        by_model = {verdict.model: verdict for verdict in verdicts if verdict.model}
        return verdicts, {model: _thresholds_of(detector, verdict) for model, verdict in by_model.items()}
    except Exception as error:
        raise UpstanderError(f"Scoring failed: {without_text(error)}") from None


def _load(settings: Settings) -> "Detector":
    from detectors.detector import Detector

    global _detector
    _detector = _detector or Detector(settings)
    return _detector


def _thresholds_of(detector: "Detector", verdict: Verdict) -> Thresholds:
    """The thresholds of the models that the verdict names. In a mixed post, they may be either language's."""
    from detectors.models.stages import _thresholds
    from detectors.text.preparation import SCORED_LANGUAGES

    for language in sorted(SCORED_LANGUAGES, key=verdict.language.__ne__):
        stages = detector.stages(language)
        if judges := [
            model
            for model in (stages.policy_model, stages.first, stages.second)
            if model and f"+{model.description.version}+" in f"+{verdict.model}+"
        ]:
            return tuple(_thresholds(judges).tolist())
    raise UpstanderError(f"No loaded model is named {verdict.model}")
