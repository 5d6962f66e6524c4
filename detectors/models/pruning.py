"""Leaving attention heads and feed-forward neurons out of a BERT encoder, which makes it cheaper to run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from upstander.core.errors import UpstanderError

_FAMILY = ("bert", "roberta", "xlm-roberta")


@dataclass(frozen=True)
class Block:
    """A layer's attention or feed-forward part. Its units are heads or neurons, each `unit` channels wide."""

    name: str
    inputs: tuple[Any, ...]
    output: Any
    unit: int

    @property
    def units(self) -> int:
        return int(self.output.weight.shape[1]) // self.unit


def blocks_of(encoder: Any) -> Iterator[Block]:
    if encoder.config.model_type not in _FAMILY:
        raise UpstanderError(f"Only encoders of these types can be pruned: {', '.join(_FAMILY)}")
    for number, layer in enumerate(encoder.encoder.layer):
        heads = layer.attention.self
        projections = (heads.query, heads.key, heads.value)
        yield Block(f"heads_{number}", projections, layer.attention.output.dense, heads.attention_head_size)
        yield Block(f"neurons_{number}", (layer.intermediate.dense,), layer.output.dense, 1)


def prune(encoder: Any, masks: Mapping[str, Tensor]) -> None:
    """Keep only the units that each block's mask selects, in place, in the encoder and in any adapter."""
    for block in blocks_of(encoder):
        channels = masks[block.name].repeat_interleave(block.unit).nonzero().flatten()
        for projection in block.inputs:
            for layer in _linear_layers(projection, without="lora_A"):
                layer.weight, layer.out_features = _selected(layer.weight, 0, channels), len(channels)
                if layer.bias is not None:
                    layer.bias = _selected(layer.bias, 0, channels)
        for layer in _linear_layers(block.output, without="lora_B"):
            layer.weight, layer.in_features = _selected(layer.weight, 1, channels), len(channels)
        block.output.bias.requires_grad = True  # it stands in for the mean of what was left out


def restore(encoder: Any, kept: Mapping[str, str]) -> None:
    """Prune a whole encoder as a model's description says."""
    try:
        masks = {block.name: _unpacked(kept[block.name])[: block.units] for block in blocks_of(encoder)}
    except (KeyError, ValueError) as error:
        raise UpstanderError(f"`kept` in model.json does not describe this encoder: {error}") from error
    prune(encoder, masks)


def narrowed(kept: Mapping[str, str], masks: Mapping[str, Tensor]) -> dict[str, str]:
    """What is kept of the whole encoder, after `masks` have selected among the units that were `kept`."""
    described = {}
    for name, mask in masks.items():
        whole = _unpacked(kept[name]) if kept else torch.ones(len(mask), dtype=torch.bool)
        described[name] = np.packbits(whole.masked_scatter(whole, mask).numpy()).tobytes().hex()
    return described


def _unpacked(digits: str) -> Tensor:
    return torch.from_numpy(np.unpackbits(np.frombuffer(bytes.fromhex(digits), np.uint8))).bool()


def _linear_layers(module: nn.Module, without: str) -> list[nn.Linear]:
    return [m for name, m in module.named_modules() if isinstance(m, nn.Linear) and without not in name]


def _selected(weight: Tensor, dimension: int, channels: Tensor) -> nn.Parameter:
    return nn.Parameter(weight.data.index_select(dimension, channels.to(weight.device)), weight.requires_grad)
