"""Networks: from right-padded tokens to a vector a row, and from that to a logit for each Signal."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from detectors.models.heads import new_head
from detectors.models.outputs import OUTPUTS

if TYPE_CHECKING:  # the GPU tests run without pydantic
    from detectors.models.description import Architecture

_BIGRAM_WIDTH, _BIGRAM_DROPOUT = 24, 0.4
_SPREAD = 1_000_003  # stored tables depend on it


class Network(nn.Module):
    def features(self, tokens: Tensor, mask: Tensor) -> Tensor:
        raise NotImplementedError

    def logits(self, features: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        """Each row's logits, followed by its features."""
        features = self.features(tokens, mask)
        return torch.cat([self.logits(features), features], dim=1)

    def stored_weights(self) -> dict[str, Tensor]:
        """What training changes, which is all that a model folder or a checkpoint needs to hold."""
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}


def widened(logits: Tensor) -> Tensor:
    """The first signals' logits, with zeros for the rest. Those mean nothing, and `Architecture` says so."""
    return torch.cat([logits, *[torch.zeros_like(logits[:, :1])] * (OUTPUTS - logits.shape[1])], dim=1)


class Bigrams(nn.Module):
    """A vector for each token with the one before it, which gives a small encoder room for words."""

    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        self.table, self.widen = (
            nn.Embedding(rows, _BIGRAM_WIDTH),
            nn.Linear(_BIGRAM_WIDTH, width, bias=False),
        )
        nn.init.zeros_(self.table.weight)
        self.dropout = nn.Dropout1d(_BIGRAM_DROPOUT)  # or it would learn rare harms by heart

    def forward(self, tokens: Tensor) -> Tensor:
        before = torch.cat([tokens[:, :1], tokens[:, :-1]], dim=1)
        pairs = self.table((before * _SPREAD + tokens) % self.table.num_embeddings)
        vectors: Tensor = self.widen(self.dropout(pairs))
        return vectors


class Classifier(Network):
    """An encoder (a transformer, or word vectors), a head and a linear layer."""

    def __init__(self, encoder: nn.Module, encoder_width: int, architecture: "Architecture") -> None:
        super().__init__()
        self.architecture = architecture
        self.encoder = encoder
        self.bigrams = Bigrams(architecture.bigrams, encoder_width) if architecture.bigrams else None
        xlnet = getattr(getattr(encoder, "config", None), "model_type", None) == "xlnet"
        head = new_head(encoder_width, architecture, summary_last=xlnet)
        self.add_module(architecture.head, head)  # stored weights are named after the kind of head
        self.output = nn.Linear(head.width, 2 if architecture.two_classes else architecture.learnt)

    def features(self, tokens: Tensor, mask: Tensor) -> Tensor:
        if self.architecture.words:
            states = self.encoder(tokens)
        elif self.bigrams:
            embedded = self.encoder.get_submodule("word_embedding")(tokens) + self.bigrams(tokens)
            states = self.encoder(inputs_embeds=embedded, attention_mask=mask.long()).last_hidden_state
        else:
            states = self.encoder(input_ids=tokens, attention_mask=mask.long()).last_hidden_state
        vectors: Tensor = self.get_submodule(self.architecture.head)(states, mask)
        return vectors

    def logits(self, features: Tensor) -> Tensor:
        logits: Tensor = self.output(features)
        # Cross-entropy over two classes is binary cross-entropy on their difference.
        return widened(logits[:, 1:] - logits[:, :1] if self.architecture.two_classes else logits)


class Vote(Network):
    """If the first two agree that is the answer, and otherwise the third's is: so it is the median's."""

    def __init__(self, voters: Iterable[Network]) -> None:
        super().__init__()
        self.voters = nn.ModuleList(voters)

    def features(self, tokens: Tensor, mask: Tensor) -> Tensor:
        return torch.cat([voter(tokens, mask)[:, :1] for voter in self.voters], dim=1)

    def logits(self, features: Tensor) -> Tensor:
        a, b, c = features[:, :1], features[:, 1:2], features[:, 2:]
        return widened(torch.maximum(torch.minimum(a, b), torch.minimum(torch.maximum(a, b), c)))
