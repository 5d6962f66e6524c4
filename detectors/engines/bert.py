"""BERT for scoring on a CPU, over the same weights. Only attention sees a batch's padding.

Rows of unlike length can then share a batch, and each batch must fetch all the weights from memory.
"""

from types import SimpleNamespace
from typing import Any

from torch import Tensor, nn

from detectors.engines.modules import replace_modules


def unpad(network: nn.Module) -> None:
    """Replace any BERT in the network, in place."""
    replace_modules(network, "BertModel", _Bert)


class _Bert(nn.Module):
    def __init__(self, source: Any) -> None:
        super().__init__()
        self.embeddings, self.layers = source.embeddings, nn.ModuleList(map(_Layer, source.encoder.layer))

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> SimpleNamespace:
        flat, parts = attention_mask.flatten(), self.embeddings
        real = flat.nonzero()[:, 0]
        padded = (flat.cumsum(0) - 1).view_as(attention_mask)  # padding repeats its row's last token
        states = parts.word_embeddings(input_ids.flatten()[real]) + parts.token_type_embeddings.weight[0]
        states = parts.LayerNorm(states + parts.position_embeddings(real % attention_mask.shape[1]))
        masked = (attention_mask[:, None, None, :] - 1).to(states.dtype) * 1e4
        for layer in self.layers:
            states = layer(states, real, padded, masked)
        return SimpleNamespace(last_hidden_state=states[padded])


class _Layer(nn.Module):
    def __init__(self, source: Any) -> None:
        super().__init__()
        self.source, self.size = source, source.attention.self.attention_head_size

    def forward(self, states: Tensor, real: Tensor, padded: Tensor, masked: Tensor) -> Tensor:
        attention, inner, output = self.source.attention, self.source.intermediate, self.source.output
        query, key, value = (
            _linear(layer, states)[padded].unflatten(2, (-1, self.size)).transpose(1, 2)
            for layer in (attention.self.query, attention.self.key, attention.self.value)
        )
        attended = (query @ key.transpose(2, 3) * self.size**-0.5 + masked).softmax(3) @ value
        attended = attended.transpose(1, 2).flatten(2).flatten(0, 1)[real]
        states = attention.output.LayerNorm(states + _linear(attention.output.dense, attended))
        changes = _linear(output.dense, inner.intermediate_act_fn(_linear(inner.dense, states)))
        results: Tensor = output.LayerNorm(states + changes)
        return results


def _linear(layer: nn.Linear, values: Tensor) -> Tensor:
    """Called as it is, it would be exported as a Gemm, which is not quantised."""
    return values @ layer.weight.T + layer.bias
