"""A roles folder: an encoder, the cascade and cues over it, and the group-chat model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from scipy.special import expit
from torch import nn

from detectors.engines.loading import load_model
from detectors.models.description import Strict, read_description
from detectors.models.model import Model
from detectors.models.outputs import ABUSE, Floats
from detectors.models.plain import read_weights
from detectors.roles.cascade import PARTS, Cascade, Cues, combined, encode
from detectors.roles.chat import ChatModel
from detectors.roles.remarks import Tone
from detectors.text.preparation import prepare
from upstander.settings import Settings

# A copy of a compact model, so that replacing the first stage cannot change what the cascade reads.
ENCODER_FOLDER = "encoder"


class RolesDescription(Strict):
    format: Literal[1] = 1
    version: str
    language: str
    hidden: int
    chat: ChatModel | None = None
    text_cascade: bool = False  # the published one, in a model folder for each of PARTS, is heard instead


@dataclass(frozen=True)
class Listener:
    description: RolesDescription
    encoder: Model
    cascade: Cascade
    cues: Cues
    text_cascade: list[Model]

    @classmethod
    def load(cls, folder: Path, settings: Settings) -> Self:
        description = read_description(folder, RolesDescription)
        encoder = load_model(folder / ENCODER_FOLDER, settings)
        sizes = encoder.width, description.hidden
        cascade, cues = Cascade(*sizes), Cues(*sizes)
        models = stored(cascade, cues)
        models.load_state_dict(read_weights(folder, models.state_dict()))
        parts = [load_model(folder / part, settings) for part in PARTS if description.text_cascade]
        return cls(description, encoder, cascade, cues, parts)

    def hear(self, texts: list[str]) -> list[Tone]:
        posts = encode(self.encoder, texts)
        if not self.text_cascade:
            return tones(self.cascade.predict(posts), self.cues.predict(posts))
        prepared = [prepare(text, self.description.language) for text in texts]
        roles = combined(*(expit(part.logits(prepared)[:, ABUSE]) for part in self.text_cascade))
        return tones(roles, self.cues.predict(posts))


def stored(cascade: Cascade, cues: Cues) -> nn.Module:
    return nn.ModuleDict({"cascade": cascade, "cues": cues})


def tones(roles: Floats, cues: Floats) -> list[Tone]:
    # Rounded, so that the batch in which a post was heard cannot tip a decision.
    rows = np.column_stack([roles.clip(1e-4), cues]).round(4).tolist()
    return [Tone(tuple(row[:-2]), *row[-2:]) for row in rows]
