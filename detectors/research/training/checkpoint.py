"""Checkpoints, from which an interrupted run goes on."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from detectors.models.network import Network
from upstander.core.errors import UpstanderError


@dataclass
class Progress:
    step: int = 0
    loss: float = 0.0  # a moving average
    best_loss: float = float("inf")  # on dev
    best_step: int = 0


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    run: str  # a digest of the recipe and its examples
    network: Network
    optimizer: torch.optim.Optimizer

    def save(self, progress: Progress) -> None:
        tensors = {}
        for name, weight in self.network.stored_weights().items():
            tensors[f"weight:{name}"] = weight.detach()
            tensors |= {f"{key}:{name}": value for key, value in self.optimizer.state.get(weight, {}).items()}
        self._write(tensors, self.path, {"run": self.run, "progress": json.dumps(vars(progress))})

    def keep_as_best(self) -> None:
        self._write({name: w.detach() for name, w in self.network.stored_weights().items()}, self._best, {})

    def return_to_best(self) -> None:
        self.network.load_state_dict(load_file(self._best), strict=False)

    def restore(self) -> Progress:
        if not self.path.exists():
            return Progress()
        with safe_open(self.path, "pt") as file:
            metadata = file.metadata()
        if metadata["run"] != self.run:
            raise UpstanderError(
                f"{self.path} is from another recipe or other data; delete it or change --out"
            )
        weights = self.network.stored_weights()
        for label, tensor in load_file(self.path).items():
            key, _, name = label.partition(":")
            if key == "weight":
                weights[name].data.copy_(tensor)
            else:
                self.optimizer.state[weights[name]][key] = tensor.to(weights[name].device)
        return Progress(**json.loads(metadata["progress"]))

    @property
    def _best(self) -> Path:
        return self.path.with_suffix(".best.safetensors")

    def _write(self, tensors: dict[str, torch.Tensor], path: Path, metadata: dict[str, str]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        save_file(tensors, partial := path.with_suffix(".partial"), metadata)
        partial.replace(path)
