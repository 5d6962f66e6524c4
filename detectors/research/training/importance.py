"""Choosing which heads and neurons to prune: those whose loss would least change the model's answers."""

from collections.abc import Mapping, Sequence
from functools import partial

import torch
from torch import Tensor

from detectors.models.batching import by_length
from detectors.models.hardware import quickest_precision
from detectors.models.outputs import OUTPUTS
from detectors.models.plain import PlainModel
from detectors.models.pruning import Block, blocks_of, narrowed, prune

_TEXTS, _BATCH_TOKENS = 1000, 512
_FEATURES = 0.1  # how much a feature counts, against a logit that is in doubt
_NEURONS = 32  # they are kept in multiples of this, which matrix products prefer


def prune_model(model: PlainModel, texts: Sequence[str], keep: float) -> None:
    """Keep about this share of the encoder's multiplications, in place."""
    encoder = model.network.encoder
    blocks = [*blocks_of(encoder)]
    importance, means = _measured(model, blocks, texts[:_TEXTS])
    masks = _chosen(blocks, importance, keep)
    with torch.no_grad():
        for block in blocks:
            mean = means[block.name]
            left = mean * masks[block.name].repeat_interleave(block.unit).to(mean.device)
            block.output.bias.add_(block.output(mean) - block.output(left))
    prune(encoder, masks)
    model.description = model.description.model_copy(update={"kept": narrowed(model.description.kept, masks)})


def _measured(
    model: PlainModel, blocks: Sequence[Block], texts: Sequence[str]
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Each unit's Fisher information, were it replaced by its mean; and each channel's mean.

    A random direction among the outputs stands in for the gradient of a loss, so no labels are needed.
    """
    rows, seen = model.tokens(texts), dict[str, Tensor]()

    def note(name: str, _: object, inputs: tuple[Tensor]) -> None:
        seen[name] = inputs[0].requires_grad_()

    hooks = [block.output.register_forward_pre_hook(partial(note, block.name)) for block in blocks]
    importance = {block.name: torch.zeros(block.units) for block in blocks}
    sums = {block.name: torch.zeros(block.units * block.unit, device=model.device) for block in blocks}
    count = 0
    torch.manual_seed(0)
    model.network.eval()
    for batch in by_length([len(row) for row in rows], _BATCH_TOKENS):
        tokens, mask = model.padded([rows[i] for i in batch])
        # cuDNN has no backward pass for an LSTM that is not training.
        with quickest_precision(model.device), torch.backends.cudnn.flags(enabled=False):
            results = model.network(tokens, mask).float()
        chances = results.detach().sigmoid()
        spread = (chances * (1 - chances)).sqrt()
        spread[:, model.description.architecture.learnt : OUTPUTS], spread[:, OUTPUTS:] = 0, _FEATURES
        change = (results * spread * torch.randn_like(results)).sum()
        count += int(mask.sum())
        for block, gradient in zip(
            blocks, torch.autograd.grad(change, [seen[b.name] for b in blocks]), strict=True
        ):
            values = seen[block.name].detach().float()
            sums[block.name] += values[mask].sum(0)
            effects = ((values - sums[block.name] / count) * gradient).sum(1)
            importance[block.name] += effects.unflatten(1, (-1, block.unit)).sum(2).square().sum(0).cpu()
    for hook in hooks:
        hook.remove()
    return importance, {name: total / count for name, total in sums.items()}


def _chosen(blocks: Sequence[Block], importance: Mapping[str, Tensor], keep: float) -> dict[str, Tensor]:
    """The units that matter most for what they cost, and at least one head or group of neurons a block."""
    costs = torch.cat([torch.full((block.units,), _cost(block)) for block in blocks])
    worth = torch.cat([importance[block.name] for block in blocks]) / costs
    order = worth.argsort(descending=True)
    affordable = torch.zeros(len(order), dtype=torch.bool)
    affordable[order] = costs[order].cumsum(0) <= keep * costs.sum()
    masks = {}
    for block, wanted in zip(blocks, affordable.split([block.units for block in blocks]), strict=True):
        step = _NEURONS if block.unit == 1 else 1
        count = max(1, round(int(wanted.sum()) / step)) * step
        masks[block.name] = importance[block.name].argsort(descending=True).argsort() < count
    return masks


def _cost(block: Block) -> float:
    return float(block.unit * (len(block.inputs) + 1))
