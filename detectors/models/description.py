"""model.json: what a model folder holds and how its outputs become decisions."""

from pathlib import Path
from typing import Literal, Self, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from detectors.models.outputs import ANSWERED, LEARNT
from upstander.core.errors import UpstanderError, explain
from upstander.core.signals import Signal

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
    bigrams: int = Field(0, ge=0)  # for a new XLNet, rows of a hashed table of pairs of tokens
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
    outputs: Literal["policy", "signals", "classes"] = "signals"  # all signals, four, or the papers' classes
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
    def two_classes(self) -> bool:
        return self.outputs == "classes"

    @property
    def learnt(self) -> int:
        return LEARNT[self.outputs]

    @property
    def answered(self) -> int:
        return ANSWERED[self.outputs]

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if [self.encoder, self.xlnet, self.words].count(None) != 2:
            raise ValueError("give one of encoder, xlnet and words")
        if not self.words and self.layers < 1:
            raise ValueError("give the encoder's number of layers")
        if self.adapter_rank and not (self.encoder and 0 < self.adapter_layers <= self.layers):
            raise ValueError("an adapter needs a pretrained encoder, and adapter_layers from 1 to layers")
        if self.bigrams and not self.xlnet:
            raise ValueError("bigrams needs xlnet")
        if self.frozen_layers and (self.adapter_rank or not self.encoder):
            raise ValueError("frozen_layers needs a pretrained encoder, and no adapter")
        if self.classical and (not self.two_classes or self.vote or not self.words):
            raise ValueError(f'the head {self.head} needs words and outputs = "classes", and cannot vote')
        if self.vote and not self.two_classes:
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
    threat: float = 0.05  # the chance of any severe harm, or of distress
    weight: float = 0.7


class Description(Strict):
    format: Literal[1, 2] = 2
    version: str
    language: str
    architecture: Architecture
    encoder_digest: str | None = None
    abuse: Calibration = Calibration()
    threat: Calibration = Calibration()
    others: dict[str, Calibration] = {}  # by the signal's name in lower case
    referral: Referral = Referral()
    kept: dict[str, str] = {}  # of a pruned encoder: for each block, a bit for each unit, in hexadecimal

    def calibrations(self) -> list[Calibration]:
        """One for each Signal."""
        others = (self.others.get(signal.name.lower(), Calibration()) for signal in list(Signal)[2:])
        return [self.abuse, self.threat, *others]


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
