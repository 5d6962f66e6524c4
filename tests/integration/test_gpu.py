"""The GPU engine. It needs only torch and transformers: python -m unittest tests.integration.test_gpu

Its shapes and its back-off are tested on a CPU too.
"""

import unittest
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from benchmarks import networks
from benchmarks.gpu import invented_rows
from detectors.engines.agreement import agrees
from detectors.engines.cuda import ShapedEngine, checked_engine, plain_results

ROWS = [*invented_rows(150), [5], [7] * networks.WINDOW]


def seeded(build, device):
    """With outputs large enough for a wrong one to show."""
    torch.manual_seed(0)
    network = build().to(device)
    network.output.weight.data *= 10
    return network


class Cramped(torch.nn.Module):
    def __init__(self, network, room):
        super().__init__()
        self.network, self.room, self.shapes = network, room, set()

    def forward(self, tokens, mask):
        if tokens.numel() > self.room:
            raise torch.OutOfMemoryError
        self.shapes.add(tuple(tokens.shape))
        return self.network(tokens, mask)


class OnAnyDevice(unittest.TestCase):
    device = "cuda" if torch.cuda.is_available() else "cpu"

    def setUp(self):
        self.network = seeded(networks.compact, self.device)
        self.expected = plain_results(self.network, ROWS)

    def test_any_batch_takes_one_of_a_few_shapes_and_keeps_its_order(self):
        watched = Cramped(self.network, room=10**6)
        engine = ShapedEngine(watched, networks.WINDOW, graphs=False)
        for count in (1, 2, 9, 40, len(ROWS)):
            np.testing.assert_allclose(engine(ROWS[:count]), self.expected[:count], atol=1e-2)
        assert {length for _, length in watched.shapes} == {16, 32, 64, 128}
        assert len(watched.shapes) <= 12

    def test_running_out_of_memory_shrinks_the_batch_and_loses_no_row(self):
        engine = ShapedEngine(Cramped(self.network, room=500), networks.WINDOW, graphs=False)
        with self.assertLogs(level="WARNING"):
            np.testing.assert_allclose(engine(ROWS), self.expected, atol=1e-2)
        assert engine.batch_tokens <= 1024

    def test_no_memory_for_one_row_is_an_error(self):
        engine = ShapedEngine(Cramped(self.network, room=8), networks.WINDOW, graphs=False)
        with self.assertLogs(level="WARNING"), self.assertRaises(torch.OutOfMemoryError):
            engine(ROWS)

    def test_half_precision_that_overflows_is_not_used(self):
        self.network.output.weight.data *= 1e6
        with self.assertLogs(level="WARNING") as logs:
            engine = checked_engine(self.network, networks.WINDOW, ROWS[:4])
        assert "its scores differ" in "".join(logs.output)
        assert np.isfinite(engine(ROWS[:4])).all()


@unittest.skipUnless(torch.cuda.is_available(), "needs a GPU")
class OnAGpu(unittest.TestCase):
    def test_half_precision_graphs_agree_with_the_cpu_on_every_replay(self):
        for build in (networks.compact, networks.base):
            expected = plain_results(seeded(build, "cpu"), ROWS)
            with self.assertNoLogs("detectors.engines.cuda", "WARNING"):
                engine = checked_engine(seeded(build, "cuda"), networks.WINDOW, ROWS[:32])
            assert agrees(engine(ROWS), expected)
            assert agrees(engine(ROWS[::-1]), expected[::-1])
            assert agrees(engine(ROWS * 20), np.tile(expected, (20, 1)))

    def test_two_agents_can_share_the_card(self):
        network = seeded(networks.compact, "cuda")
        engines = [checked_engine(network, networks.WINDOW, ROWS[:1]) for _ in range(2)]
        with ThreadPoolExecutor(2) as threads:
            results = list(threads.map(lambda engine: engine(ROWS), engines * 4))
        assert all(agrees(result, plain_results(network, ROWS)) for result in results)
