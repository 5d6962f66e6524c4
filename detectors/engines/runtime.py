"""Running an exported network in ONNX Runtime."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import psutil

from detectors.models.batching import MOST_PADDING, in_batches, pad
from detectors.models.outputs import Floats, Rows

# Its builds report their use to Microsoft unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

VERSION: str = onnxruntime.__version__
INPUTS = ("tokens", "mask")
_BATCH_TOKENS = 512  # a layer's activations then stay in the processor's cache
BASE_PADDING = 64  # the most in a batch of a pretrained encoder, whose every call is costly
_ERRORS_ONLY = 3
Session: TypeAlias = onnxruntime.InferenceSession


def session_of(graph: Path | bytes) -> Session:
    """It runs on its caller's thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it keeps a plan for every shape that it has seen
    options.log_severity_level = _ERRORS_ONLY
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class OnnxEngine:
    """Each batch has one thread, which wastes less than sharing every product between them."""

    def __init__(self, graph: Path | bytes, most_padding: int = MOST_PADDING) -> None:
        self._session, self._most_padding = session_of(graph), most_padding

    def __call__(self, rows: Rows) -> Floats:
        return in_batches(self._run, rows, _BATCH_TOKENS, self._most_padding)

    def values(self, rows: Rows, names: list[str] | None = None) -> Any:
        return self._session.run(names, _inputs(rows))

    def _run(self, batches: Iterable[Rows]) -> list[Floats]:
        """The caller pads them all and wakes once, so the scoring threads seldom need Python's lock."""
        padded = [*map(_inputs, batches)]
        running = [_threads().submit(self._session.run, None, inputs) for inputs in padded]
        wait(running)
        return [future.result()[0] for future in running]


def _inputs(rows: Rows) -> dict[str, Any]:
    return dict(zip(INPUTS, pad(rows), strict=True))


@cache
def _threads() -> ThreadPoolExecutor:
    """One for each core, or OMP_NUM_THREADS, shared by all models."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cores = min(allowed, psutil.cpu_count(logical=False) or allowed)
    return ThreadPoolExecutor(max(1, int(asked)) if asked.isdecimal() else cores, "score")
