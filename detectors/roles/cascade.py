"""The role cascade: three small classifiers over one frozen compact encoder."""

import torch
from torch import Tensor, nn

from detectors.models.model import Floats
from upstander.incident import Role

CASCADE_ROLES = (Role.HARASSER, Role.ASSISTANT, Role.VICTIM, Role.DEFENDER)


class Cascade(nn.Module):
    """`outer` splits bullying from defending, and the other two split each of those into its two roles."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()

        def classifier() -> nn.Sequential:
            return nn.Sequential(nn.Dropout(0.2), nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, 2))

        self.outer, self.bullying, self.defending = classifier(), classifier(), classifier()

    def forward(self, features: Tensor) -> Tensor:
        side = self.outer(features).softmax(1)
        bullying, defending = self.bullying(features).softmax(1), self.defending(features).softmax(1)
        return torch.cat([side[:, :1] * bullying, side[:, 1:] * defending], dim=1)

    def predict(self, features: Floats) -> Floats:
        """A probability for each of CASCADE_ROLES, supposing that the post's author has one of them."""
        with torch.inference_mode():
            probabilities: Floats = self.eval()(torch.tensor(features, dtype=torch.float32)).numpy()
        return probabilities
