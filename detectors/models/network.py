"""The classifier: a transformer encoder, a Bi-LSTM that ignores padding, and a linear layer."""

import torch
from torch import Tensor, nn

from detectors.models.description import OUTPUTS, Architecture


class BiLSTM(nn.Module):
    """Stacked bidirectional LSTM over right-padded rows.

    Each direction is a plain LSTM that meets a row's padding only after its last token, so padding cannot
    reach a real position. Packed sequences give the same numbers but miss the CPU's fused kernel.
    """

    def __init__(self, inputs: int, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        sizes = [inputs] + [2 * width] * (layers - 1)
        self.forwards = nn.ModuleList(nn.LSTM(size, width, batch_first=True) for size in sizes)
        self.backwards = nn.ModuleList(nn.LSTM(size, width, batch_first=True) for size in sizes)
        self.dropout = nn.Dropout(dropout)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        positions = torch.arange(mask.shape[1], device=mask.device)
        mirrored = torch.where(mask, mask.sum(1, keepdim=True) - 1 - positions, positions).unsqueeze(2)

        def reverse(rows: Tensor) -> Tensor:
            return rows.gather(1, mirrored.expand_as(rows))

        for ahead, behind in zip(self.forwards, self.backwards, strict=True):
            states = self.dropout(states)
            states = torch.cat([ahead(states)[0], reverse(behind(reverse(states))[0])], dim=2)
        return states


class Network(nn.Module):
    def __init__(self, encoder: nn.Module, encoder_width: int, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.encoder = encoder
        self.bilstm = None
        self.width = encoder_width
        if architecture.head == "bilstm":
            self.bilstm = BiLSTM(
                encoder_width, architecture.head_width, architecture.head_layers, architecture.dropout
            )
            self.width = 2 * architecture.head_width
        self.output = nn.Linear(self.width, len(OUTPUTS))

    def features(self, tokens: Tensor, mask: Tensor) -> Tensor:
        """One vector a row."""
        states: Tensor = self.encoder(input_ids=tokens, attention_mask=mask.long()).last_hidden_state
        if self.bilstm is None:
            return (states * mask.unsqueeze(2)).sum(1) / mask.sum(1, keepdim=True)
        states = self.bilstm.forward(states, mask)
        if self.architecture.pooling == "max":
            return states.masked_fill(~mask.unsqueeze(2), -1.0).amax(1)
        half = self.width // 2
        last = states[torch.arange(len(states), device=states.device), mask.sum(1) - 1]
        return torch.cat([last[:, :half], states[:, 0, half:]], dim=1)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        logits: Tensor = self.output(self.features(tokens, mask))
        return logits

    def stored_weights(self) -> dict[str, nn.Parameter]:
        """What training changes, which is all that a model folder or a checkpoint needs to hold."""
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}
