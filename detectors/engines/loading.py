"""Loading a model folder onto the quickest engine that is right on this machine."""

import hashlib
import logging
import os
import platform
import re
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from tokenizers import Tokenizer

from detectors.engines import runtime
from detectors.engines.devices import device_name
from detectors.models.batching import MOST_PADDING
from detectors.models.description import TOKENIZER_FILE, WEIGHTS_FILE, Description, read_description
from detectors.models.model import Model
from upstander.core.settings import Settings

log = logging.getLogger(__name__)
_UNUSED_SECONDS = 30 * 24 * 3600
_EXPORTER = 10  # raise it when a change to the exporter, or to its samples, calls for new graphs


def load_model(folder: Path, settings: Settings) -> Model:
    description, device = read_description(folder, Description), device_name(settings.device)
    # The baselines over words are quick as they are.
    if settings.engine == "plain" or description.architecture.words:
        return _in_pytorch(folder, device)
    if device != "cpu":
        return _in_pytorch(folder, device, tuned=True)
    try:
        graph = _exported(folder, description, settings.cache / "engines")
        tokenizer = Tokenizer.from_file(str(graph.with_suffix(".json")))
        padding = MOST_PADDING if description.architecture.xlnet else runtime.BASE_PADDING
        return Model(description, tokenizer, runtime.OnnxEngine(graph, padding))
    except Exception as error:  # ONNX Runtime's errors have no common class
        plain = _in_pytorch(folder, "cpu")  # if the folder is at fault, this says how
        log.warning("%s runs in plain PyTorch, which is slower: %s", description.version, error)
        return plain


def _in_pytorch(folder: Path, device: str, *, tuned: bool = False) -> Model:
    import torch  # an exported model does without it

    from detectors.engines.cuda import checked_engine
    from detectors.engines.samples import sample_rows
    from detectors.models.plain import PlainModel

    plain = PlainModel.load(folder, torch.device(device))
    if not tuned:
        return plain
    engine = checked_engine(plain.network, plain.description.architecture.window, sample_rows(plain, "dev"))
    return Model(plain.description, plain.tokenizer, engine)


def _exported(folder: Path, description: Description, cache_folder: Path) -> Path:
    """Named after all that it depends on. Thresholds are applied outside it, so they may change."""
    digest = hashlib.sha256(repr((_EXPORTER, runtime.VERSION, _processor())).encode())
    digest.update(description.model_dump_json(include={"architecture", "encoder_digest", "kept"}).encode())
    for name in (WEIGHTS_FILE, *([] if description.architecture.encoder else [TOKENIZER_FILE])):
        with (folder / name).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    graph = cache_folder / f"{digest.hexdigest()[:32]}.onnx"
    if not graph.exists():
        cache_folder.mkdir(parents=True, exist_ok=True)
        log.info("Fetching and preparing %s for this processor. That is done once.", description.version)
        argv = [sys.executable, "-P", "-m", "detectors.engines.export", str(folder), str(graph)]
        theirs, ours = os.pipe()  # it ends when we do
        with os.fdopen(theirs, "rb") as lifeline, os.fdopen(ours, "wb"):
            done = subprocess.run(argv, stdin=lifeline, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}")
        log.info("Prepared %s %s", description.version, done.stdout.strip().rpartition("\n")[2])
    with suppress(OSError):  # the cache may be read-only
        _prune(graph)
    return graph


def _prune(in_use: Path) -> None:
    """Delete the exports that nothing has loaded for a long time. Any is made again when it is needed."""
    in_use.touch()
    for graph in in_use.parent.glob("*.onnx"):
        if time.time() - graph.stat().st_mtime > _UNUSED_SECONDS:
            for path in (graph, graph.with_suffix(".json"), graph.with_suffix(".lock")):
                path.unlink(missing_ok=True)


@cache
def _processor() -> str:
    """A cache may move to a machine where the same graph gives wrong sums."""
    listing = Path("/proc/cpuinfo")
    found = re.search(r"^(flags|Features).*", listing.read_text(), re.MULTILINE) if listing.exists() else None
    return found[0] if found else f"{platform.machine()} {platform.processor()} {platform.node()}"
