"""Exporting a model folder to the quickest ONNX graph that is right on this processor.

`python -m detectors.engines.export FOLDER GRAPH` is a process of its own, so that a worker does not keep the
gigabytes that it takes. It ends if its standard input does.
"""

import io
import os
import sys
import threading
import time
import warnings
from pathlib import Path
from statistics import median

import torch
from filelock import FileLock

from detectors.engines.agreement import agrees
from detectors.engines.bert import unpad
from detectors.engines.int8 import quantise
from detectors.engines.runtime import INPUTS, OnnxEngine
from detectors.engines.samples import sample_rows
from detectors.engines.xlnet import streamline
from detectors.models.outputs import Rows
from detectors.models.plain import PlainModel
from upstander.core.errors import UpstanderError

_WORTHWHILE_SPEED_UP = 1.1
_TIMINGS, _TIMING_SECONDS = 3, 0.1  # the formats take turns, because a busy machine's speed drifts


def export(folder: Path, path: Path) -> str:
    """Write the graph to `path` and its tokenizer beside it, and say which number format it has."""
    model = PlainModel.load(folder, torch.device("cpu"))
    rows = sample_rows(model, "dev")
    expected = model.engine(rows)
    graph, chosen = _traced(model), "fp32"
    model.tokenizer.save(str(path.with_suffix(".json")), pretty=False)
    tuning = sample_rows(model, "train")
    del model
    if not agrees(OnnxEngine(graph)(rows), expected):
        raise UpstanderError("its ONNX export does not agree with it")
    if (rounded := quantise(graph, tuning)) and agrees((rough := OnnxEngine(rounded))(rows), expected):
        exact = OnnxEngine(graph)  # not kept from above, since quantising needs the memory
        speed_ups = (_seconds(exact, rows) / _seconds(rough, rows) for _ in range(_TIMINGS))
        if median(speed_ups) > _WORTHWHILE_SPEED_UP:
            graph, chosen = rounded, "int8"
    (partial := path.with_suffix(".partial")).write_bytes(graph)
    partial.replace(path)
    return chosen


def _traced(model: PlainModel) -> bytes:
    streamline(model.network, model.description.architecture.window)
    unpad(model.network)
    for module in model.network.modules():
        if hasattr(module, "set_attn_implementation"):  # the fused kind is exported with needless checks
            module.set_attn_implementation("eager")  # type: ignore[operator]
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # of what tracing might get wrong, which is then checked
        torch.onnx.export(
            model.network,
            tuple(model.padded(model.tokens(["a b c", ""]))),
            file,  # type: ignore[arg-type]
            input_names=list(INPUTS),
            dynamic_axes={name: {0: "rows", 1: "length"} for name in INPUTS},
            opset_version=20,
            dynamo=False,
        )
    return file.getvalue()


def _seconds(engine: OnnxEngine, rows: Rows) -> float:
    """The processor time that the engine takes on the rows."""
    times: list[float] = []
    while sum(times) < _TIMING_SECONDS:  # one run of a compact model is too short to trust
        start = time.process_time()
        engine(rows)
        times.append(time.process_time() - start)
    return min(times)


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    source, target = map(Path, sys.argv[1:])
    with FileLock(target.with_suffix(".lock")):
        print("as another process has" if target.exists() else f"in {export(source, target)}")
