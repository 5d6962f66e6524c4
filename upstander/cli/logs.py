"""Logs, on standard error: lines for a person, or JSON for a collector."""

import logging
import os
from contextlib import suppress

from pythonjsonlogger.json import JsonFormatter

from upstander.core.errors import UpstanderError
from upstander.core.settings import load_settings


def set_up() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S"))
    with suppress(UpstanderError):  # the command reports a bad setting, and help works in spite of one
        if load_settings().log_format == "json":
            names = {"levelname": "level", "name": "logger"}
            handler.setFormatter(
                JsonFormatter(
                    ["levelname", "name", "process", "message"], rename_fields=names, timestamp=True
                )
            )
            logging.captureWarnings(True)
            os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    for package in ("upstander", "dashboards", "detectors", "storage", "streams"):
        logging.getLogger(package).setLevel(logging.INFO)
    # It logs every attempt to reconnect, many times a second. Failures that matter reach us as exceptions.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
