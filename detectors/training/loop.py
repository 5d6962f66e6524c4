"""The optimisation loop."""

import hashlib
import logging
import time
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from tqdm import tqdm

from detectors.models.batching import by_length, pad
from detectors.models.hardware import bf16_pays
from detectors.models.model import Model
from detectors.models.network import Network
from detectors.training.checkpoint import Checkpoint
from detectors.training.examples import Example
from detectors.training.recipe import Rates, Recipe
from upstander.errors import UpstanderError

log = logging.getLogger(__name__)
CHECKPOINT_SECONDS = 60.0
_WARM_UP, _COOL_DOWN = 0.04, 0.7  # shares of the run
_PIECES = 2  # batches of different lengths in one step, so that no step sees only short or only long posts


def fit(model: Model, examples: Sequence[Example], recipe: Recipe, checkpoint_path: Path) -> None:
    """Train the model in place, going on from the checkpoint if there is one."""
    network, device = model.network, model.device
    examples = Random(recipe.seed).sample(examples, len(examples))
    rows = model.tokens([example.text for example in examples])
    batches = list(by_length([len(row) for row in rows], recipe.batch_tokens // _PIECES))
    Random(recipe.seed).shuffle(batches)
    steps = [batches[i : i + _PIECES] for i in range(0, len(batches), _PIECES)]
    targets = torch.tensor([example.targets for example in examples], device=device)
    # Every post weighs the same, however many share its step.
    weights = torch.tensor([example.weights for example in examples], device=device) * len(steps) / len(rows)

    trained = list(network.stored_weights().values())
    optimizer = torch.optim.AdamW(
        _groups(network, recipe.rates), recipe.learning_rate, weight_decay=0.01, fused=True
    )
    run = hashlib.sha256(repr((recipe, examples)).encode()).hexdigest()
    checkpoint = Checkpoint(checkpoint_path, run, network, optimizer)
    progress = checkpoint.restore()
    bf16 = bf16_pays(device)
    log.info(
        "Training on %s in %s: %d examples, %d tokens, from step %d of %d",
        *(device, "bf16" if bf16 else "fp32", len(rows), sum(map(len, rows)), progress.step, len(steps)),
    )

    network.train()
    if recipe.architecture.adapter_rank:
        network.encoder.eval()  # its dropout costs a CPU much time, and a small adapter needs none
    saved = time.monotonic()
    with tqdm(desc=f"Training {recipe.name}", total=len(steps), initial=progress.step, unit="step") as bar:
        while progress.step < len(steps):
            torch.manual_seed(recipe.seed + progress.step)  # a resumed run repeats an unbroken one
            done = (progress.step + 0.5) / len(steps)
            rate = recipe.learning_rate * min(done / _WARM_UP, 1.0, (1 - done) / _COOL_DOWN)
            for group in optimizer.param_groups:
                group["lr"] = rate * group["multiple"]
            total = 0.0
            for batch in steps[progress.step]:
                with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
                    logits = network(*pad([rows[i] for i in batch], device))
                loss = binary_cross_entropy_with_logits(
                    logits.float(), targets[batch], weights[batch], reduction="sum"
                )
                loss.backward()
                total += loss.item()
            if not torch.nn.utils.clip_grad_norm_(trained, 2.0).isfinite():
                raise UpstanderError(f"Training diverged at step {progress.step}; lower learning_rate")
            optimizer.step()
            optimizer.zero_grad()

            progress.step += 1
            progress.loss += (total - progress.loss) / min(progress.step, 100)
            if progress.loss < progress.best_loss or progress.step <= 100:
                progress.best_loss, progress.best_step = progress.loss, progress.step
            bar.set_postfix(loss=f"{progress.loss:.3f}", refresh=False)
            bar.update()
            if recipe.patience and progress.step - progress.best_step >= recipe.patience:
                break
            if time.monotonic() - saved >= CHECKPOINT_SECONDS:
                checkpoint.save(progress)
                saved = time.monotonic()
    checkpoint.save(progress)
    network.eval()


def _groups(network: Network, rates: Rates) -> list[dict[str, Any]]:
    multiples = {"word_embedding": rates.embeddings, "encoder.": rates.encoder, "output.": rates.output}
    return [
        {"params": [weight], "multiple": next((m for part, m in multiples.items() if part in name), 1.0)}
        for name, weight in network.stored_weights().items()
    ]
