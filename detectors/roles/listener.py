"""A roles folder: an encoder, the cascade and cues over it, and the group-chat model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
import torch
from torch import nn

from detectors.models.description import Strict, read_description
from detectors.models.model import Model, read_weights
from detectors.roles.cascade import Cascade, Cues, Encoded, encode
from detectors.roles.chat import ChatModel
from detectors.roles.remarks import Tone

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
    cues: Cues

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> Self:
        description = read_description(folder, RolesDescription)
        encoder = Model.load(folder / ENCODER_FOLDER, device)
        sizes = encoder.network.width, description.hidden
        cascade, cues = Cascade(*sizes), Cues(*sizes)
        models = stored(cascade, cues)
        models.load_state_dict(read_weights(folder, models.state_dict()))
        return cls(description, encoder, cascade, cues)

    def hear(self, texts: list[str]) -> list[Tone]:
        return tones(self.cascade, self.cues, encode(self.encoder, texts))


def stored(cascade: Cascade, cues: Cues) -> nn.Module:
    return nn.ModuleDict({"cascade": cascade, "cues": cues})


def tones(cascade: Cascade, cues: Cues, posts: Encoded) -> list[Tone]:
    # Rounded, so that the batch in which a post was heard cannot tip a decision.
    rows = np.column_stack([cascade.predict(posts).clip(1e-4), cues.predict(posts)]).round(4).tolist()
    return [Tone(tuple(row[:-2]), *row[-2:]) for row in rows]
