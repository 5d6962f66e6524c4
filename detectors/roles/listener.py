"""A roles folder: an encoder, the cascade over it, and the group-chat model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
import torch
from scipy.special import expit

from detectors.models.description import OUTPUTS, Strict, read_description
from detectors.models.model import Floats, Model, read_weights
from detectors.roles.cascade import Cascade
from detectors.roles.chat import ChatModel
from detectors.roles.remarks import Tone
from detectors.text.preparation import prepare

# A copy of a compact model, so that replacing the first stage cannot change what the cascade reads.
ENCODER_FOLDER = "encoder"


class RolesDescription(Strict):
    format: Literal[1] = 1
    version: str
    language: str
    hidden: int
    chat: ChatModel | None = None


@dataclass(frozen=True)
class Listener:
    description: RolesDescription
    encoder: Model
    cascade: Cascade

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> Self:
        description = read_description(folder, RolesDescription)
        encoder = Model.load(folder / ENCODER_FOLDER, device)
        cascade = Cascade(encoder.network.width, description.hidden)
        cascade.load_state_dict(read_weights(folder, cascade.state_dict()))
        return cls(description, encoder, cascade)

    def hear(self, texts: list[str]) -> list[Tone]:
        return tones(self.encoder, self.cascade, encode(self.encoder, texts))


def encode(encoder: Model, texts: list[str]) -> Floats:
    return encoder.features([prepare(text, encoder.description.language) for text in texts])


def tones(encoder: Model, cascade: Cascade, features: Floats) -> list[Tone]:
    output = encoder.network.output
    signals = expit(features @ output.weight.detach().cpu().numpy().T + output.bias.detach().cpu().numpy())
    support, plea = (signals[:, OUTPUTS.index(name)] for name in ("support", "plea"))
    # Rounded, so that the batch in which a post was heard cannot tip a decision.
    rows = np.column_stack([cascade.predict(features).clip(1e-4), support, plea]).round(4).tolist()
    return [Tone(tuple(row[:-2]), *row[-2:]) for row in rows]
