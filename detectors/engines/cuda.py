"""Running a network on a GPU. This module and those that it imports need only torch and transformers."""

import copy
import logging
import threading
from collections import defaultdict
from collections.abc import Callable
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from detectors.engines.agreement import agrees
from detectors.engines.xlnet import streamline
from detectors.models.batching import pad
from detectors.models.outputs import Engine, Floats, Rows

log = logging.getLogger(__name__)
_LENGTHS = (16, 32, 64, 128, 256)
_BATCH_TOKENS = 8192
_FEWER = 4  # each shape of batch has this many times fewer rows than the one before
_WARM_UPS = 3
Runner = Callable[[Tensor, Tensor], Tensor]


class ShapedEngine:
    """Pads every batch to one of a few shapes, whose kernels can each be recorded once and replayed."""

    # Recording a graph fails if another thread uses the GPU, and a graph's inputs are fixed places.
    _turn: ClassVar = threading.Lock()

    def __init__(self, network: nn.Module, window: int, *, graphs: bool) -> None:
        self._network, self._graphs = network, graphs
        self._device = next(network.parameters()).device
        self._lengths = [*(length for length in _LENGTHS if length < window), window]
        self._runners: dict[tuple[int, int], Runner] = {}
        self._pool: tuple[int, int] | None = None
        self._stream: torch.cuda.Stream | None = None  # graphs that share memory must be captured on one
        self.batch_tokens = _BATCH_TOKENS

    def __call__(self, rows: Rows) -> Floats:
        with self._turn, torch.no_grad():
            while True:
                try:
                    return self._run(rows)
                except torch.OutOfMemoryError:
                    if self.batch_tokens <= self._lengths[0]:
                        raise
                self.batch_tokens //= 2
                log.warning("The GPU ran out of memory; batches now have %d tokens", self.batch_tokens)
                self._runners, self._pool = {}, None
                torch.cuda.empty_cache()

    def _run(self, rows: Rows) -> Floats:
        """Nothing waits for the GPU until the end, so it works on one batch while the next is padded."""
        groups = defaultdict(list)
        for index, row in enumerate(rows):
            groups[next(length for length in self._lengths if length >= len(row))].append(index)
        results = []
        for length, indices in groups.items():
            most = max(1, self.batch_tokens // length)
            for start in range(0, len(indices), most):
                batch = [rows[i] for i in indices[start : start + most]]
                size = min(n for n in (most, most // _FEWER, most // _FEWER**2) if n >= len(batch))
                tokens, mask = map(self._send, pad(batch + [[0]] * (size - len(batch)), length))
                results.append(
                    self._runner(tokens, mask)(tokens, mask)[: len(batch)].to(torch.float32, copy=True)
                )
        order = np.argsort([index for indices in groups.values() for index in indices])
        return np.asarray(torch.cat(results).cpu().numpy()[order], np.float64)

    def _send(self, array: np.typing.NDArray[np.generic]) -> Tensor:
        tensor = torch.from_numpy(array)
        return (
            tensor.pin_memory().to(self._device, non_blocking=True) if self._device.type == "cuda" else tensor
        )

    def _runner(self, tokens: Tensor, mask: Tensor) -> Runner:
        if not self._graphs:
            return self._network
        if (shape := (tokens.shape[0], tokens.shape[1])) not in self._runners:
            try:
                self._runners[shape] = self._record(tokens.clone(), mask.clone())
            except torch.OutOfMemoryError:
                raise
            except RuntimeError as error:
                log.warning("Going on without CUDA graphs: %s", str(error).partition("\n")[0])
                self._graphs = False
                return self._network
        return self._runners[shape]

    def _record(self, tokens: Tensor, mask: Tensor) -> Runner:
        """The graphs share their memory, so a replay's result must be copied before the next replay."""
        with torch.cuda.device(self._device):
            side = self._stream = self._stream or torch.cuda.Stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                for _ in range(_WARM_UPS):
                    self._network(tokens, mask)
            torch.cuda.current_stream().wait_stream(side)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool=self._pool, stream=side):  # type: ignore[arg-type]
                result: Tensor = self._network(tokens, mask)
            self._pool = graph.pool()

        def replay(new_tokens: Tensor, new_mask: Tensor) -> Tensor:
            tokens.copy_(new_tokens)
            mask.copy_(new_mask)
            graph.replay()
            return result

        return replay


def plain_results(network: nn.Module, rows: Rows) -> Floats:
    device = next(network.parameters()).device
    with torch.no_grad():
        results: Floats = network(*(torch.from_numpy(array).to(device) for array in pad(rows))).cpu().numpy()
    return results


def checked_engine(network: nn.Module, window: int, rows: Rows) -> Engine:
    """The quickest engine that agrees with the fp32 network on the rows. That is left as it is."""
    expected = plain_results(network, rows)
    for dtype, graphs in ((torch.float16, True), (torch.float16, False), (torch.float32, False)):
        candidate = copy.deepcopy(network)
        streamline(candidate, window)
        engine = ShapedEngine(candidate.to(dtype), window, graphs=graphs)
        try:
            if agrees(engine(rows), expected):
                return engine
            cause = "its scores differ"
        except (RuntimeError, ValueError) as error:
            cause = str(error).partition("\n")[0]
        log.warning("Not using %s%s: %s", dtype, " with CUDA graphs" if graphs else "", cause)
    return ShapedEngine(network, window, graphs=False)
