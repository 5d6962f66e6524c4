"""Fitting the cascade's three classifiers, and the two cues."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy

from detectors.models.outputs import Floats
from detectors.roles.cascade import CASCADE_ROLES, Cascade, Classifier, Cues, Encoded
from upstander.incident import Role

HIDDEN = 16
_STEPS, _BATCH = 80, 256
_CUE_STEPS = 250
_CUE_SHARE = 0.15  # most posts neither defend nor plead


def fit_cascade(posts: Encoded, roles: Sequence[Role], weights: Floats) -> Cascade:
    torch.manual_seed(0)
    side, part = np.divmod([CASCADE_ROLES.index(role) for role in roles], 2)
    cascade = Cascade(posts["vector"].shape[1], HIDDEN)
    _fit(cascade.outer, posts, side, weights)
    for classifier, chosen in ((cascade.bullying, side == 0), (cascade.defending, side == 1)):
        _fit(classifier, posts[chosen], part[chosen], weights[chosen])
    return cascade


def fit_cues(posts: Encoded, roles: Sequence[Role]) -> Cues:
    torch.manual_seed(0)
    cues = Cues(posts["vector"].shape[1], HIDDEN)
    for classifier, role in ((cues.support, Role.DEFENDER), (cues.plea, Role.VICTIM)):
        labels = (np.array(roles) == role).astype(np.int64)
        _fit(classifier, posts, labels, np.ones(len(labels)), _CUE_STEPS, _CUE_SHARE)
    return cues


def _fit(
    classifier: Classifier,
    posts: Encoded,
    labels: NDArray[np.int64],
    weights: Floats,
    steps: int = _STEPS,
    second_class: float = 0.5,
) -> None:
    """Weighted sampling gives each class its set share of every batch, however rare it is."""
    shares = np.array([1 - second_class, second_class])
    chances = torch.tensor(weights * (shares / np.bincount(labels, weights))[labels])
    optimizer = torch.optim.AdamW(classifier.parameters(), 5e-3, weight_decay=0.05, fused=True)
    for batch in torch.multinomial(chances, steps * _BATCH, replacement=True).view(steps, _BATCH).numpy():
        optimizer.zero_grad()
        cross_entropy(classifier(posts[batch]), torch.from_numpy(labels[batch])).backward()
        optimizer.step()
