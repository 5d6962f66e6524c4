"""model.json: what a model folder holds and how its outputs become decisions."""

from pathlib import Path
from typing import Literal, Self, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from upstander.errors import UpstanderError, explain

DESCRIPTION_FILE = "model.json"
WEIGHTS_FILE = "model.safetensors"
TOKENIZER_FILE = "tokenizer.json"
CARD_FILE = "README.md"

NeuralHead = Literal["bilstm", "bigru", "lstm", "gru", "rnn", "textcnn", "linear", "dense"]
ClassicalHead = Literal["nb", "svm", "lr", "rf"]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class XLNetSizes(Strict):
    vocabulary: int
    width: int
    attention_heads: int


class Words(Strict):
    """Whole words as tokens: the commonest `vocabulary` of them, as vectors or as TF-IDF."""

    vocabulary: int = 100_000
    width: int = 300


class Architecture(Strict):
    """An encoder and a head. The encoder is a pretrained one by name, an XLNet of given sizes, or words."""

    encoder: str | None = None
    xlnet: XLNetSizes | None = None
    words: Words | None = None
    layers: int = 0
    adapter_rank: int = 0  # 0 trains and stores the whole encoder
    adapter_layers: int = 0
    frozen_layers: int = 0  # the lowest, which stay as pretrained, and the embeddings with them
    head: Literal[NeuralHead, ClassicalHead] = "bilstm"
    head_width: int = 64
    head_layers: int = 1
    pooling: Literal["final", "max", "summary"] = "max"
    dropout: float = 0.1
    window: int = Field(128, ge=8)
    outputs: Literal["signals", "classes"] = "signals"  # see OUTPUTS; or the papers' two classes
    vote: bool = False  # three such networks
    punctuation: bool = True

    @property
    def classical(self) -> bool:
        return self.head in get_args(ClassicalHead)

    @property
    def partly_pretrained(self) -> bool:
        """Whether a folder needs the pretrained weights that it was trained over."""
        return bool(self.adapter_rank or self.frozen_layers)

    @property
    def knows_threats(self) -> bool:
        return self.outputs == "signals"

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if [self.encoder, self.xlnet, self.words].count(None) != 2:
            raise ValueError("give one of encoder, xlnet and words")
        if not self.words and self.layers < 1:
            raise ValueError("give the encoder's number of layers")
        if self.adapter_rank and not (self.encoder and 0 < self.adapter_layers <= self.layers):
            raise ValueError("an adapter needs a pretrained encoder, and adapter_layers from 1 to layers")
        if self.frozen_layers and (self.adapter_rank or not self.encoder):
            raise ValueError("frozen_layers needs a pretrained encoder, and no adapter")
        if self.classical and (self.knows_threats or self.vote or not self.words):
            raise ValueError(f'the head {self.head} needs words and outputs = "classes", and cannot vote')
        if self.vote and self.knows_threats:
            raise ValueError('a vote needs outputs = "classes"')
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
