"""Role models that read one post at a time, as the paper's does. Users may serve their own."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel
from safetensors.numpy import load_file
from scipy.special import expit

from detectors.engines.loading import load_model
from detectors.models.description import WEIGHTS_FILE, read_description
from detectors.models.model import Model
from detectors.models.outputs import ABUSE, Floats
from detectors.roles.cascade import CascadeScores
from detectors.roles.names import Names
from detectors.text.characters import plain, visible
from detectors.text.preparation import prepare
from upstander.core.incident import Role
from upstander.core.settings import Settings

CASCADE_ROLES = (Role.HARASSER, Role.ASSISTANT, Role.VICTIM, Role.DEFENDER)
# Each classifier's two classes.
PARTS = {
    "outer": (CASCADE_ROLES[:2], CASCADE_ROLES[2:]),
    "bullying": ((Role.HARASSER,), (Role.ASSISTANT,)),
    "defending": ((Role.VICTIM,), (Role.DEFENDER,)),
}
_WEIGHT = 0.3  # of what it says, against the cascade that reads the whole thread
_MOST_GRAMS = 96


class TextRolesDescription(BaseModel):
    format: Literal[1] = 1
    version: str
    language: str
    text_cascade: bool = False  # a model folder for each of PARTS; else small classifiers over `encoder`


@dataclass(frozen=True)
class TextRoleModel:
    language: str
    log_odds: Callable[[list[str]], list[Floats]]  # of each of PARTS' second class, for prepared texts

    @classmethod
    def load(cls, folder: Path, settings: Settings) -> Self:
        description = read_description(folder, TextRolesDescription)
        if description.text_cascade:
            parts = [load_model(folder / part, settings) for part in PARTS]
            return cls(description.language, lambda texts: [part.logits(texts)[:, ABUSE] for part in parts])
        encoder, weights = load_model(folder / "encoder", settings), load_file(folder / WEIGHTS_FILE)
        return cls(description.language, lambda texts: _over_encoder(encoder, weights, texts))

    def predict(self, texts: Sequence[str]) -> Floats:
        """A probability for each of CASCADE_ROLES, supposing that the post's author has one of them."""
        return combined(*map(expit, self.log_odds([prepare(text, self.language) for text in texts])))


def combined(defends: Floats, assists: Floats, is_defender: Floats) -> Floats:
    """From the chance of each of PARTS' second class, that of each of CASCADE_ROLES."""
    bullies = 1 - defends
    return np.column_stack(
        [bullies * (1 - assists), bullies * assists, defends * (1 - is_defender), defends * is_defender]
    )


def nameless(text: str, names: Names) -> str:
    """Without participants' names, so that a model cannot judge by one."""
    return names.take_from(plain(visible(text)))[0]


def with_text_roles(found: CascadeScores, models: Mapping[str, TextRoleModel]) -> CascadeScores:
    """Let a user's models help to say which side each person is on, and whether an attacker leads."""
    if not models:
        return found
    talk = found.attacks.talk
    names, scores = Names(talk.posts), np.zeros((len(talk.posts), len(CASCADE_ROLES)))
    for language, model in models.items():
        if read := [i for i in talk.notable if talk.posts[i].language == language]:
            scores[read] = model.predict([nameless(talk.posts[i].text, names) for i in read]).round(4)
    harasser, assistant, victim, defender = map(talk.by_author, scores.T)
    weight = _WEIGHT * (harasser + assistant + victim + defender > 0)
    part = found.attacking + found.defending
    attacks = (harasser + assistant) / (harasser + assistant + victim + defender).clip(1e-9)
    attacking = found.attacking + weight * (part.clip(max=1) * attacks - found.attacking)
    leading = found.leading + weight * (harasser / (harasser + assistant).clip(1e-9) - found.leading)
    return replace(found, attacking=attacking, defending=(part - attacking).clip(0, 1), leading=leading)


def _over_encoder(encoder: Model, weights: Mapping[str, Floats], texts: list[str]) -> list[Floats]:
    """Each part is one hidden layer over the encoder's features and the post's hashed tokens and pairs."""
    features, rows = encoder.features(texts), encoder.tokens(texts)
    grams = [
        [*dict.fromkeys(g for pair in pairwise(row) for g in (pair[0], pair))][:_MOST_GRAMS] for row in rows
    ]
    results = []
    for part in PARTS:
        own = {name.removeprefix(f"cascade.{part}."): w.astype(np.float32) for name, w in weights.items()}
        table = own["grams.weight"]
        buckets = (
            [1 + zlib.crc32(repr(gram).encode()) % (len(table) - 1) for gram in some] for some in grams
        )
        bags = np.array([table[some].sum(0) / np.sqrt(len(some)) for some in buckets])
        hidden = np.tanh((features @ own["vector.weight"].T + own["vector.bias"]) / 4 + bags)
        logits = hidden @ own["output.2.weight"].T + own["output.2.bias"]
        results.append(logits[:, 1] - logits[:, 0])
    return results
