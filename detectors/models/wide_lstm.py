"""An LSTM layer as a few large matrix products.

In bf16 on a CPU, PyTorch's own kernel trains the paper's 768-wide layers several times more slowly.
"""

from typing import Any

import torch
from torch import Tensor, nn

_WIDE = 256


def run_layer(layer: nn.Module, states: Tensor) -> Tensor:
    """A batch-first recurrent layer's outputs."""
    if isinstance(layer, nn.LSTM) and layer.hidden_size >= _WIDE and torch.is_autocast_enabled("cpu"):
        return unrolled(layer, states)
    outputs: Tensor = layer(states)[0]
    return outputs


def unrolled(layer: nn.LSTM, states: Tensor) -> Tensor:
    entering, recurring, *biases = layer.parameters()
    # Contiguous, or outside training PyTorch would copy the weights for every position.
    gates = nn.functional.linear(states.transpose(0, 1).contiguous(), entering, biases[0] + biases[1])
    outputs: Tensor = _Recurrence.apply(gates, recurring.to(gates.dtype))
    return outputs.transpose(0, 1)


class _Recurrence(torch.autograd.Function):
    """Autograd would form the weights' gradient at every position. This forms it once."""

    @staticmethod
    def forward(context: Any, entering: Tensor, weights: Tensor) -> Tensor:
        gates = entering.to(torch.float32, copy=True)
        cells = gates.new_zeros(len(gates) + 1, gates.shape[1], weights.shape[1])
        outputs = torch.zeros_like(cells, dtype=weights.dtype)
        for t, now in enumerate(gates):
            admit, keep, news, emit = now.add_((weights @ outputs[t].T).T).chunk(4, 1)
            cells[t + 1] = keep.sigmoid_() * cells[t] + admit.sigmoid_() * news.tanh_()
            outputs[t + 1] = emit.sigmoid_() * cells[t + 1].tanh()
        context.save_for_backward(gates, cells, outputs, weights)
        return outputs[1:]

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        gates, cells, outputs, weights = context.saved_tensors
        by_gates, transposed = torch.empty_like(gates, dtype=weights.dtype), weights.T.contiguous()
        by_output = by_cell = torch.zeros_like(cells[0])
        for t in reversed(range(len(gates))):
            admit, keep, news, emit = gates[t].chunk(4, 1)
            shown, by_output = cells[t + 1].tanh(), by_output + gradients[0][t]
            by_cell = by_cell + by_output * emit * (1 - shown**2)
            parts = [
                by_cell * news * admit * (1 - admit),
                by_cell * cells[t] * keep * (1 - keep),
                by_cell * admit * (1 - news**2),
                by_output * shown * emit * (1 - emit),
            ]
            by_gates[t] = torch.cat(parts, 1)
            by_output, by_cell = (transposed @ by_gates[t].T).T.float(), by_cell * keep
        return by_gates, by_gates.flatten(0, 1).T @ outputs[:-1].flatten(0, 1)
