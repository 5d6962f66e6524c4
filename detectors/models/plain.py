"""A model folder in plain PyTorch: what training changes, and what the faster engines are checked against."""

import hashlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from tokenizers import Tokenizer
from torch import Tensor

from detectors.models import classical, pruning
from detectors.models.batching import in_batches, pad
from detectors.models.description import TOKENIZER_FILE, WEIGHTS_FILE, Description, read_description
from detectors.models.model import Model
from detectors.models.network import Network, Vote
from detectors.models.outputs import Floats, Rows
from upstander.core.errors import UpstanderError

_BATCH_TOKENS = 1024


def write_weights(folder: Path, weights: Mapping[str, Tensor]) -> str:
    """Store weights, single precision as half, and return a digest of them for the model's version."""
    tensors = {name: weight.detach().cpu().contiguous() for name, weight in weights.items()}
    data = save({name: t.half() if t.dtype == torch.float32 else t for name, t in tensors.items()})
    folder.mkdir(parents=True, exist_ok=True)
    (folder / WEIGHTS_FILE).write_bytes(data)
    return hashlib.sha256(data).hexdigest()[:8]


def read_weights(folder: Path, expected: Mapping[str, Tensor] | frozenset[str]) -> dict[str, Tensor]:
    """`expected` gives their names and, if it is a mapping, their shapes."""
    path = folder / WEIGHTS_FILE
    try:
        weights = load_file(path)
    except (OSError, SafetensorError) as error:
        raise UpstanderError(f"{path} cannot be read: {error}") from error
    shapes = expected.items() if isinstance(expected, Mapping) else ()
    if set(weights) != set(expected) or any(weights[name].shape != wanted.shape for name, wanted in shapes):
        raise UpstanderError(f"{path} does not hold the weights that its model.json describes")
    return weights


class PlainModel(Model):
    def __init__(
        self, description: Description, network: Network, tokenizer: Tokenizer, device: torch.device
    ) -> None:
        engine = partial(in_batches, partial(map, self._batch), tokens=_BATCH_TOKENS)
        super().__init__(description, tokenizer, engine)
        self.network, self.device = network.to(device).eval(), device
        self.stored_tokenizer = tokenizer

    @classmethod
    def load(cls, folder: Path, device: torch.device, *, for_training: bool = False) -> Self:
        from detectors.models import encoders  # transformers takes seconds to import, and exports do without

        description = read_description(folder, Description)
        architecture = description.architecture
        if architecture.encoder:
            tokenizer = encoders.pretrained_tokenizer(architecture.encoder)
        elif (folder / TOKENIZER_FILE).is_file():
            tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        else:
            raise UpstanderError(f"{folder} has no {TOKENIZER_FILE}")
        if architecture.classical:
            tensors = read_weights(
                folder, classical.FOREST if architecture.head == "rf" else classical.LINEAR
            )
            return cls(description, classical.Classical(tensors), tokenizer, device)

        built = [encoders.build(architecture, tokenizer) for _ in range(3 if architecture.vote else 1)]
        if architecture.partly_pretrained and encoders.digest(built[0]) != description.encoder_digest:
            raise UpstanderError(f"{architecture.encoder} is not the encoder that {folder} was trained on")
        voters = [encoders.assemble(encoder, architecture) for encoder in built]
        if description.kept:
            pruning.restore(voters[0].encoder, description.kept)
        network = Vote(voters) if architecture.vote else voters[0]
        network.load_state_dict(read_weights(folder, network.stored_weights()), strict=False)
        for voter in voters if architecture.adapter_rank and not for_training else ():
            voter.encoder = voter.encoder.merge_and_unload()  # type: ignore[operator]
        return cls(description, network, tokenizer, device)

    def padded(self, rows: Rows) -> list[Tensor]:
        return [torch.from_numpy(array).to(self.device) for array in pad(rows)]

    def _batch(self, rows: Rows) -> Floats:
        with torch.inference_mode():
            results: Floats = self.network(*self.padded(rows)).float().cpu().numpy()
        return results
