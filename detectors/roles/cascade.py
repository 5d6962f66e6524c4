"""The role cascade: small classifiers over a frozen compact encoder's vector and the post's own tokens."""

import zlib
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from detectors.models.model import Model
from detectors.models.outputs import Floats
from detectors.text.preparation import prepare
from upstander.incident import Role

CASCADE_ROLES = (Role.HARASSER, Role.ASSISTANT, Role.VICTIM, Role.DEFENDER)
# Each classifier's two classes.
PARTS = {
    "outer": (CASCADE_ROLES[:2], CASCADE_ROLES[2:]),
    "bullying": ((Role.HARASSER,), (Role.ASSISTANT,)),
    "defending": ((Role.VICTIM,), (Role.DEFENDER,)),
}
Encoded = NDArray[Any]  # a record for each post: its `vector`, and its `grams` padded with zeros
_BUCKETS, _MOST_GRAMS = 8192, 96


def encode(encoder: Model, texts: Sequence[str]) -> Encoded:
    """The encoder learnt what is abusive. Tokens and their pairs say more about whose side a post is on."""
    prepared = [prepare(text, encoder.description.language) for text in texts]
    encoded = np.zeros(len(texts), [("vector", "f4", encoder.width), ("grams", "i4", _MOST_GRAMS)])
    encoded["vector"] = encoder.features(prepared)
    for row, tokens in zip(encoded["grams"], encoder.tokens(prepared), strict=True):
        grams = [*dict.fromkeys(gram for pair in pairwise(tokens) for gram in (pair[0], pair))][:_MOST_GRAMS]
        row[: len(grams)] = [1 + zlib.crc32(repr(gram).encode()) % (_BUCKETS - 1) for gram in grams]
    return encoded


class Classifier(nn.Module):
    """A hidden layer and two classes."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.vector = nn.Linear(width, hidden)
        self.grams = nn.EmbeddingBag.from_pretrained(
            torch.zeros(_BUCKETS, hidden), False, mode="sum", padding_idx=0
        )
        self.output = nn.Sequential(nn.Tanh(), nn.Dropout(0.2), nn.Linear(hidden, 2))

    def forward(self, posts: Encoded) -> Tensor:
        vectors, grams = torch.from_numpy(posts["vector"].copy()), torch.from_numpy(posts["grams"].copy())
        bag = self.grams(grams) / (grams > 0).sum(1, keepdim=True).sqrt()
        logits: Tensor = self.output(self.vector(vectors) / 4 + bag)
        return logits


class Cascade(nn.Module):
    """`outer` splits bullying from defending, and the other two split each of those into its two roles."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.outer, self.bullying, self.defending = (Classifier(width, hidden) for _ in range(3))

    def predict(self, posts: Encoded) -> Floats:
        """A probability for each of CASCADE_ROLES, supposing that the post's author has one of them."""
        self.eval()
        with torch.inference_mode():
            return combined(*(self.get_submodule(part)(posts).softmax(1)[:, 1].numpy() for part in PARTS))


def combined(defends: Floats, assists: Floats, is_defender: Floats) -> Floats:
    """From the chance of each of PARTS' second class, that of each of CASCADE_ROLES."""
    bullies = 1 - defends
    return np.column_stack(
        [bullies * (1 - assists), bullies * assists, defends * (1 - is_defender), defends * is_defender]
    )


class Cues(nn.Module):
    """The cascade supposes that everybody has a part. These tell defence and pleas from ordinary talk."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.support, self.plea = Classifier(width, hidden), Classifier(width, hidden)

    def predict(self, posts: Encoded) -> Floats:
        self.eval()
        with torch.inference_mode():
            return torch.stack(
                [model(posts).softmax(1)[:, 1] for model in (self.support, self.plea)], 1
            ).numpy()
