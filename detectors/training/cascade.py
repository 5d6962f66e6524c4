"""Fitting the cascade's three classifiers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.utils.data import WeightedRandomSampler

from detectors.models.model import Floats
from detectors.roles.cascade import CASCADE_ROLES, Cascade
from upstander.incident import Role

HIDDEN = 32
_STEPS, _BATCH = 150, 128


def fit_cascade(features: Floats, roles: Sequence[Role], known: Sequence[bool]) -> Cascade:
    """`known` is false for posts that show bullying, but not whether their author leads it or follows."""
    torch.manual_seed(0)
    inputs = torch.tensor(features, dtype=torch.float32)
    index = torch.tensor([CASCADE_ROLES.index(role) for role in roles])
    side, part = index // 2, index % 2
    bullying = (side == 0) & torch.tensor(known)
    cascade = Cascade(inputs.shape[1], HIDDEN)
    _fit(cascade.outer, inputs, side)
    _fit(cascade.bullying, inputs[bullying], part[bullying])
    _fit(cascade.defending, inputs[side == 1], part[side == 1])
    return cascade.eval()


def _fit(classifier: nn.Module, inputs: Tensor, labels: Tensor) -> None:
    """Weighted sampling shows both classes equally often, however rare one is."""
    weights = (1 / torch.bincount(labels))[labels].tolist()
    optimizer = torch.optim.AdamW(classifier.parameters(), 3e-3, weight_decay=0.05)
    for batch in torch.tensor(list(WeightedRandomSampler(weights, _STEPS * _BATCH))).split(_BATCH):
        optimizer.zero_grad()
        cross_entropy(classifier(inputs[batch]), labels[batch]).backward()
        optimizer.step()
