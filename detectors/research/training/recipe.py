"""A recipe: the architecture, data and schedule that make one model."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from detectors.models.description import Architecture, Strict
from upstander.core.read_options import ReadOptions

WRITTEN = "written"


def _not_a_test_split(file: str) -> str:
    if ".test." in file:
        raise ValueError("test splits are for reporting, not for training or calibration")
    return file


Corpus = Annotated[str, AfterValidator(_not_a_test_split)]


class Source(Strict):
    """One corpus in the mix: files under the data folder, or "written" for the bundled examples."""

    file: Corpus
    labels: Literal["own", "bundled", "rude", "teacher", "no-threat", "roles"] = "own"  # see docs/training.md
    kind: str | None = None  # if given, only the rows of this kind, such as "veiled"
    containing: tuple[str, ...] = ()  # if given, only rows with one of these words
    rows: int | None = None  # a seeded sample of this many
    longest: int | None = None  # characters; longer rows are left out
    pieces: PositiveInt | None = None  # characters; if given, only pieces of the rows that are much longer
    passes: float = 1.0
    harmless: float = 1.0  # the share of harmless rows that each pass shows
    quoted: float = 0.0  # the share of abusive rows shown as a quotation
    disguised: float = 0.0  # the share of rows shown in disguise
    padded: float = 0.0  # the share of abusive rows shown inside other text
    softened: float = Field(0, ge=0, le=1)  # the share of each label that is a teacher's opinion
    grave_passes: PositiveInt = 1  # for a row that may be severe, violent or in distress
    reading: ReadOptions | None = None  # in place of the recipe's
    weight: float = 1.0
    positive_weight: float = 1.0

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.pieces and self.labels not in ("own", "bundled"):
            raise ValueError('pieces needs labels = "own" or "bundled"')
        return self

    @property
    def has_labels(self) -> bool:
        return self.labels not in ("teacher", "no-threat")


class Rates(Strict):
    """Multiples of the learning rate for parts of the network. The Bi-LSTM takes the rate itself."""

    embeddings: float = 1.0
    encoder: float = 1.0
    output: float = 1.0


class Pruning(Strict):
    keep: float = Field(gt=0, lt=1)  # the share of the encoder's multiplications
    rounds: PositiveInt = 6  # each takes out a little, and is followed by training


class Recipe(Strict):
    name: str
    language: Literal["zh", "en"]
    architecture: Architecture
    vocabulary_from: str | None = None  # the pretrained encoder whose tokens and embeddings a new XLNet takes
    vectors: Path | None = None  # word2vec's file; without one, vectors are trained on the sources
    sources: list[Source]
    dev: Corpus | None = None
    rude_dev: Corpus | None = None  # its `label` says whether a post is rude, and sets the threshold of a jab
    learning_rate: float = Field(1e-3, gt=0)
    rates: Rates = Rates()
    optimizer: Literal["adamw", "adam", "sgd"] = "adamw"
    schedule: Literal["decay", "constant"] = "decay"
    epochs: PositiveInt = 1
    batch_tokens: PositiveInt = 1024
    batch_posts: PositiveInt | None = None  # if given, a step is this many posts drawn at random
    patience: PositiveInt | None = None  # stop when the loss on `dev` has not fallen for this many steps
    check_steps: PositiveInt = 100  # how often that loss is measured
    decorated: float = 0.04  # the share of rows that get an emoji or emoticon
    balance: Literal["none", "sampling", "loss"] = "none"  # of the two classes
    vote_bias: float = Field(0.8, gt=0.5, lt=1)  # the share of its own class in a biased voter's sample
    keep_start: float = Field(0, ge=0, lt=1)  # the share of the starting weights that is averaged back in
    pruning: Pruning | None = None
    seed: int = 0
    reading: ReadOptions = ReadOptions()  # for the sources and `dev`

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.dev is None and (self.patience or not self.architecture.two_classes):
            raise ValueError("dev is needed, to calibrate on or to stop early")
        if self.is_cascade and (not self.architecture.two_classes or self.patience):
            raise ValueError('labels = "roles" needs outputs = "classes", and no patience')
        if self.pruning and (self.keep_start or self.architecture.vote or not self.architecture.encoder):
            raise ValueError("pruning needs one pretrained encoder, and no keep_start")
        return self

    @property
    def is_cascade(self) -> bool:
        return any(source.labels == "roles" for source in self.sources)
