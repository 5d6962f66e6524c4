"""Classifiers over TF-IDF. scikit-learn fits them, but saves only pickles, so they are kept as tensors."""

from collections.abc import Mapping

import torch
from torch import Tensor

from detectors.models.network import Network, widened

LINEAR = frozenset({"idf", "coefficients", "intercept"})
# The trees' nodes are numbered together. A leaf is its own child on both sides.
FOREST = frozenset({"idf", "roots", "word", "threshold", "branches", "share"})
_SUREST = 1e-3


class Classical(Network):
    """Naive Bayes, a linear SVM and logistic regression decide by a weighted sum; a forest by its trees."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor)

    def stored_weights(self) -> dict[str, Tensor]:
        return dict(self.named_buffers())

    def features(self, tokens: Tensor, mask: Tensor) -> Tensor:
        stored = self.stored_weights()
        idf = stored["idf"]
        counts = idf.new_zeros(len(tokens), len(idf)).scatter_add(1, tokens, mask.to(idf.dtype))
        tfidf = torch.nn.functional.normalize(counts * idf)
        if "roots" not in stored:
            return (tfidf @ stored["coefficients"] + stored["intercept"]).unsqueeze(1)
        values, nodes = tfidf.float(), stored["roots"].expand(len(tokens), -1)
        while True:
            right = values.gather(1, stored["word"][nodes]) > stored["threshold"][nodes]
            above, nodes = nodes, stored["branches"][nodes, right.long()]
            if torch.equal(above, nodes):
                return stored["share"][nodes].mean(1, keepdim=True).logit(_SUREST)

    def logits(self, features: Tensor) -> Tensor:
        return widened(features)
