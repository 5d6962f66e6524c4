"""XLNet for scoring alone, over the same weights.

The library's forward pass uses einsum, which ONNX Runtime runs slowly and cannot quantise, and makes a tensor
on the CPU, which a CUDA graph cannot record.
"""

from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

from detectors.engines.modules import replace_modules


def streamline(network: nn.Module, window: int) -> None:
    """Replace any XLNet in the network, in place, for rows of at most `window` tokens."""
    replace_modules(network, "XLNetModel", lambda source: _XLNet(source, window))


class _XLNet(nn.Module):
    def __init__(self, source: Any, window: int) -> None:
        super().__init__()
        self.window, self.word_embedding = window, source.word_embedding
        # A row for each distance from query to key, from `window` down.
        distances = source.relative_positional_encoding(window, window)[:, 0].to(source.device)
        self.layers = nn.ModuleList(_Layer(layer, distances) for layer in source.layer)

    def forward(
        self, attention_mask: Tensor, input_ids: Tensor | None = None, inputs_embeds: Tensor | None = None
    ) -> SimpleNamespace:
        states = self.word_embedding(input_ids) if inputs_embeds is None else inputs_embeds
        length = attention_mask.shape[1]
        near = slice(self.window - length, self.window + length)
        hidden = (attention_mask[:, None, :] - 1).to(states.dtype) * 1e4
        for layer in self.layers:
            states = layer(states, near, hidden)
        return SimpleNamespace(last_hidden_state=states)


class _Layer(nn.Module):
    """Heads come before rows, so that all of a head's queries meet the distances in one product."""

    def __init__(self, source: Any, distances: Tensor) -> None:
        super().__init__()
        attention = source.rel_attn
        self.heads, self.size, scale = attention.n_head, attention.d_head, attention.scale
        self.query, self.key, self.value = (
            _fixed(w.flatten(1)) for w in (attention.q * scale, attention.k, attention.v)
        )
        self.query_bias = _fixed(attention.r_w_bias.flatten() * scale)
        self.output = _fixed(attention.o.flatten(1).T)
        self.distance_keys = _fixed(torch.einsum("ph,hnd->ndp", distances, attention.r))
        self.distance_bias = _fixed((attention.r_r_bias - attention.r_w_bias)[:, None] * scale)
        self.norm, self.feed_forward = attention.layer_norm, source.ff

    def forward(self, states: Tensor, near: slice, hidden: Tensor) -> Tensor:
        rows, length = states.shape[:2]
        query, key, value = (
            each.view(-1, self.heads, self.size).transpose(0, 1)
            for each in (states @ self.query + self.query_bias, states @ self.key, states @ self.value)
        )
        shape = (self.heads, rows, length, -1)
        by_content = query.reshape(shape) @ key.reshape(shape).transpose(2, 3)
        by_distance = (query + self.distance_bias) @ self.distance_keys[:, :, near]
        # Read in rows that are one shorter, each query's products line up with its keys.
        shifted = by_distance.view(self.heads, rows, -1)[:, :, length:].reshape(shape)
        attended = (by_content + shifted[..., :length] + hidden).softmax(3) @ value.reshape(shape)
        attended = attended.flatten(1, 2).transpose(0, 1).reshape(rows, length, -1)
        states = self.norm(states + attended @ self.output)
        results: Tensor = self.feed_forward(states)
        return results


def _fixed(tensor: Tensor) -> nn.Parameter:
    return nn.Parameter(tensor.detach().contiguous(), requires_grad=False)
