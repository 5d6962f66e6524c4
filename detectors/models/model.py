"""A trained classifier: loading its folder, saving it, and running it on prepared text."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from tokenizers import Tokenizer
from torch import Tensor

from detectors.models import encoders
from detectors.models.batching import by_length, pad
from detectors.models.description import (
    ABUSE,
    OUTPUTS,
    THREAT,
    TOKENIZER_FILE,
    WEIGHTS_FILE,
    Description,
    read_description,
)
from detectors.models.network import Network
from upstander.errors import UpstanderError

Floats = NDArray[np.floating[Any]]
_BATCH_TOKENS = {"cpu": 1024, "cuda": 16384}


def write_weights(folder: Path, weights: Mapping[str, Tensor]) -> str:
    """Store weights in half precision, and return a digest of them for the model's version."""
    data = save({name: weight.detach().cpu().half().contiguous() for name, weight in weights.items()})
    folder.mkdir(parents=True, exist_ok=True)
    (folder / WEIGHTS_FILE).write_bytes(data)
    return hashlib.sha256(data).hexdigest()[:8]


def read_weights(folder: Path, expected: Mapping[str, Tensor]) -> dict[str, Tensor]:
    path = folder / WEIGHTS_FILE
    try:
        weights = load_file(path)
    except (OSError, SafetensorError) as error:
        raise UpstanderError(f"{path} cannot be read: {error}") from error
    if {k: v.shape for k, v in weights.items()} != {k: v.shape for k, v in expected.items()}:
        raise UpstanderError(f"{path} does not hold the weights that its model.json describes")
    return weights


@dataclass
class Model:
    description: Description
    network: Network
    tokenizer: Tokenizer
    device: torch.device

    def __post_init__(self) -> None:
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.network.to(self.device).eval()

    @classmethod
    def load(cls, folder: Path, device: torch.device, *, for_training: bool = False) -> Self:
        description = read_description(folder, Description)
        architecture = description.architecture
        if architecture.encoder is None:
            if not (folder / TOKENIZER_FILE).is_file():
                raise UpstanderError(f"{folder} has no {TOKENIZER_FILE}")
            encoder, tokenizer = (
                encoders.new_xlnet(architecture),
                Tokenizer.from_file(str(folder / TOKENIZER_FILE)),
            )
        else:
            encoder, tokenizer = encoders.pretrained(architecture.encoder, architecture.layers)
            if architecture.adapter_rank and encoders.digest(encoder) != description.encoder_digest:
                raise UpstanderError(
                    f"{architecture.encoder} is not the encoder that {folder} was trained on"
                )
        network = encoders.assemble(encoder, architecture)
        network.load_state_dict(read_weights(folder, network.stored_weights()), strict=False)
        if architecture.adapter_rank and not for_training:
            network.encoder = network.encoder.merge_and_unload()  # type: ignore[operator]
        return cls(description, network, tokenizer, device)

    def windows(self, text: str) -> list[str]:
        """The text whole if it fits, else overlapping half-size windows, where a short insult stands out."""
        offsets = self.tokenizer.encode(text, add_special_tokens=False).offsets
        room = self.description.architecture.window - 2
        if len(offsets) <= room:
            return [text]
        size = room // 2
        starts = [*range(0, len(offsets) - size, size * 2 // 3), len(offsets) - size]
        # The last words get a window to themselves too: a parting shot is the usual way to end a long post.
        spans = [*((start, start + size) for start in starts), (len(offsets) - size // 3, len(offsets))]
        return [text[offsets[start][0] : offsets[end - 1][1]] for start, end in spans]

    def tokens(self, texts: Sequence[str]) -> list[list[int]]:
        window = self.description.architecture.window
        rows = [encoding.ids for encoding in self.tokenizer.encode_batch(list(texts))]
        return [row if len(row) <= window else [*row[: window - 1], row[-1]] for row in rows]

    def raw_logits(self, texts: Sequence[str]) -> Floats:
        return self._run(self.network, texts, len(OUTPUTS))

    def logits(self, texts: Sequence[str]) -> Floats:
        """Log-odds, a column for each of OUTPUTS, with abuse and threat calibrated."""
        logits = self.raw_logits(texts)
        for column, calibration in ((ABUSE, self.description.abuse), (THREAT, self.description.threat)):
            logits[:, column] = logits[:, column] * calibration.scale + calibration.shift
        return logits

    def features(self, texts: Sequence[str]) -> Floats:
        return self._run(self.network.features, texts, self.network.width)

    def _run(self, function: Callable[[Tensor, Tensor], Tensor], texts: Sequence[str], width: int) -> Floats:
        rows = self.tokens(texts)
        results = np.empty((len(rows), width), dtype=np.float64)
        with torch.inference_mode():
            for batch in by_length([len(row) for row in rows], _BATCH_TOKENS.get(self.device.type, 1024)):
                results[batch] = function(*pad([rows[i] for i in batch], self.device)).cpu().numpy()
        if not np.isfinite(results).all():
            raise UpstanderError(f"The model {self.description.version} gave a score that is not a number")
        return results
