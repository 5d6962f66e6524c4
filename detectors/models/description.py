"""model.json: what a model folder holds and how its outputs become decisions."""

from pathlib import Path
from typing import Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from upstander.errors import UpstanderError, explain

DESCRIPTION_FILE = "model.json"
WEIGHTS_FILE = "model.safetensors"
TOKENIZER_FILE = "tokenizer.json"
CARD_FILE = "README.md"

# `threat` includes urging suicide. `support` and `plea` decide nothing: learning them shapes the vector
# that the role models read.
OUTPUTS = ("abuse", "threat", "support", "plea")
ABUSE, THREAT = 0, 1


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class XLNetSizes(Strict):
    vocabulary: int
    width: int
    attention_heads: int


class Architecture(Strict):
    """An encoder and a head. The encoder is a pretrained one by name, or an XLNet of the given sizes."""

    encoder: str | None = None
    xlnet: XLNetSizes | None = None
    layers: int
    adapter_rank: int = 0  # 0 trains and stores the whole encoder
    adapter_layers: int = 0
    head: Literal["bilstm", "linear"] = "bilstm"
    head_width: int = 64
    head_layers: int = 1
    pooling: Literal["final", "max"] = "max"
    dropout: float = 0.1
    window: int = 128

    @model_validator(mode="after")
    def _one_encoder(self) -> Self:
        if (self.encoder is None) == (self.xlnet is None):
            raise ValueError("give either encoder or xlnet")
        if self.adapter_rank and not (self.encoder and 0 < self.adapter_layers <= self.layers):
            raise ValueError("an adapter needs a pretrained encoder, and adapter_layers from 1 to layers")
        return self


class Calibration(Strict):
    """Platt scaling of one output, and the calibrated score from which it counts."""

    scale: float = 1.0
    shift: float = 0.0
    threshold: float = 0.5


class Referral(Strict):
    """When a first-stage model asks for a second opinion, and how much that opinion weighs."""

    low: float = 0.05
    high: float = 0.98
    threat: float = 0.05
    weight: float = 0.7


class Description(Strict):
    format: Literal[1] = 1
    version: str
    language: str
    architecture: Architecture
    encoder_digest: str | None = None
    abuse: Calibration = Calibration()
    threat: Calibration = Calibration()
    referral: Referral = Referral()


D = TypeVar("D", bound=BaseModel)


def read_description(folder: Path, kind: type[D]) -> D:
    path = folder / DESCRIPTION_FILE
    try:
        return kind.model_validate_json(path.read_bytes())
    except OSError as error:
        raise UpstanderError(
            f"{folder} is not a model folder: {DESCRIPTION_FILE}: {error.strerror}"
        ) from error
    except ValidationError as error:
        raise UpstanderError(f"{path}: {explain(error)}") from error


def write_description(folder: Path, description: BaseModel) -> None:
    (folder / DESCRIPTION_FILE).write_text(description.model_dump_json(indent=2) + "\n", "utf-8")
