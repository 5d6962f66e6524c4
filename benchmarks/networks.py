"""Untrained networks of the real sizes, which time the same as trained ones. Only torch and transformers."""

import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from detectors.models.network import Classifier
from detectors.models.outputs import OUTPUTS

PAPER_LENGTH, PAPER_BATCH = 64, 128
WINDOW, BIGRAMS = 128, 100_003
VOCABULARY = 6000  # tokens below this suit every network here


class Paper(nn.Module):
    """The first paper's network, as anybody would write it."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = _xlnet(32_000, width=768, layers=12, heads=12, inner=3072)
        self.lstm = nn.LSTM(768, 768, 4, batch_first=True, bidirectional=True)
        self.output = nn.Linear(1536, 2)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        final = self.lstm(self.encoder(input_ids=tokens, attention_mask=mask.long()).last_hidden_state)[1][0]
        return self.output(torch.cat([final[-2], final[-1]], dim=1))


def compact() -> Classifier:
    return _with_head(_xlnet(VOCABULARY, width=128, layers=2, heads=4, inner=256), BIGRAMS)


def base(layers: int = 10) -> Classifier:
    config = transformers.BertConfig(vocab_size=21_128, num_hidden_layers=layers)
    return _with_head(transformers.BertModel(config, add_pooling_layer=False))


def paper_rate(rows: list[list[int]], device: torch.device) -> float:
    """Posts a second in fp32, padded and batched as in the paper."""
    network = Paper().to(device).eval()

    def run(some: list[list[int]]) -> None:
        for start in range(0, len(some), PAPER_BATCH):
            batch = [row[:PAPER_LENGTH] for row in some[start : start + PAPER_BATCH]]
            tokens = torch.tensor([row + [0] * (PAPER_LENGTH - len(row)) for row in batch], device=device)
            with torch.inference_mode():
                network(tokens, tokens > 0).cpu()

    run(rows[: PAPER_BATCH if device.type == "cuda" else 8])
    return rate(lambda: run(rows), len(rows))


def rate(work: Callable[[], object], posts: int) -> float:
    start = time.perf_counter()
    work()
    return posts / (time.perf_counter() - start)


def _xlnet(vocabulary: int, width: int, layers: int, heads: int, inner: int) -> Any:
    sizes = {"d_model": width, "n_layer": layers, "n_head": heads, "d_inner": inner}
    return transformers.XLNetModel(
        transformers.XLNetConfig(vocab_size=vocabulary, use_mems_eval=False, **sizes)
    )


def _with_head(encoder: Any, bigrams: int = 0) -> Classifier:
    """With the bundled models' head. A real `Architecture` would need pydantic."""
    head = {"head": "bilstm", "head_width": 64, "head_layers": 1, "pooling": "max", "dropout": 0.1}
    architecture: Any = SimpleNamespace(
        **head, bigrams=bigrams, words=None, two_classes=False, learnt=OUTPUTS
    )
    return Classifier(encoder, encoder.config.hidden_size, architecture).eval()
