"""Heads: each turns an encoder's states into one vector a row, and ignores the rows' right padding."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from detectors.models.wide_lstm import run_layer

if TYPE_CHECKING:  # the GPU tests run without pydantic
    from detectors.models.description import Architecture

_CELLS = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}
_KERNELS = (2, 3, 4)


class Head(nn.Module):
    width: int


class Recurrent(Head):
    """Stacked layers, in one direction or both.

    Each direction is a plain layer that meets a row's padding only after its last token, so padding cannot
    reach a real position. Packed sequences give the same numbers but miss the CPU's fused kernel.
    """

    def __init__(self, inputs: int, architecture: "Architecture") -> None:
        super().__init__()
        both, self.size = architecture.head.startswith("bi"), architecture.head_width
        self.width, self.pooling = self.size * (1 + both), architecture.pooling
        cell = _CELLS[architecture.head.removeprefix("bi")]
        sizes = [inputs] + [self.width] * (architecture.head_layers - 1)
        self.forwards = nn.ModuleList(cell(size, self.size, batch_first=True) for size in sizes)
        self.backwards = nn.ModuleList(cell(size, self.size, batch_first=True) for size in sizes if both)
        self.dropout = nn.Dropout(architecture.dropout)

    def states(self, states: Tensor, mask: Tensor) -> Tensor:
        positions = torch.arange(mask.shape[1], device=mask.device)
        mirrored = torch.where(mask, mask.sum(1, keepdim=True) - 1 - positions, positions)

        def reverse(rows: Tensor) -> Tensor:
            return _at(rows, mirrored)

        for layer, ahead in enumerate(self.forwards):
            states = self.dropout(states)
            behind = [reverse(run_layer(self.backwards[layer], reverse(states)))] if self.backwards else []
            states = torch.cat([run_layer(ahead, states), *behind], dim=2)
        return states

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        states = self.states(states, mask)
        if self.pooling == "max":
            return states.masked_fill(~mask.unsqueeze(2), -1.0).amax(1)
        return torch.cat([_last(states, mask)[:, : self.size], states[:, 0, self.size :]], dim=1)


class TextCNN(Head):
    def __init__(self, inputs: int, architecture: "Architecture") -> None:
        super().__init__()
        self.width = len(_KERNELS) * architecture.head_width
        self.filters = nn.ModuleList(nn.Conv1d(inputs, architecture.head_width, size) for size in _KERNELS)
        self.dropout = nn.Dropout(architecture.dropout)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        real = mask.unsqueeze(1)
        channels = states.transpose(1, 2) * real
        found = [
            (filters(nn.functional.pad(channels, (0, size - 1))).relu() * real).amax(2)
            for filters, size in zip(self.filters, _KERNELS, strict=True)
        ]
        pooled: Tensor = self.dropout(torch.cat(found, dim=1))
        return pooled


class Pooler(Head):
    """The mean of the states, or the state of the summary token. `dense` adds a hidden layer."""

    def __init__(self, inputs: int, architecture: "Architecture", *, summary_last: bool) -> None:
        super().__init__()
        self.pooling, self.summary_last = architecture.pooling, summary_last
        self.width, self.hidden = inputs, nn.Sequential()
        if architecture.head == "dense":
            self.width = architecture.head_width
            self.hidden.extend([nn.Linear(inputs, self.width), nn.Tanh(), nn.Dropout(architecture.dropout)])

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        if self.pooling == "summary":
            pooled = _last(states, mask) if self.summary_last else states[:, 0]
        else:
            pooled = (states * mask.unsqueeze(2)).sum(1) / mask.sum(1, keepdim=True)
        vectors: Tensor = self.hidden(pooled)
        return vectors


def new_head(inputs: int, architecture: "Architecture", *, summary_last: bool = False) -> Head:
    if architecture.head in ("linear", "dense"):
        return Pooler(inputs, architecture, summary_last=summary_last)
    return (TextCNN if architecture.head == "textcnn" else Recurrent)(inputs, architecture)


def _at(states: Tensor, positions: Tensor) -> Tensor:
    """Of each row, the states at its own positions. Whole vectors are copied, which `gather` would not do."""
    starts = torch.arange(states.shape[0], device=states.device).unsqueeze(1) * states.shape[1]
    return nn.functional.embedding(starts + positions, states.flatten(0, 1))


def _last(states: Tensor, mask: Tensor) -> Tensor:
    return _at(states, mask.sum(1, keepdim=True) - 1)[:, 0]
