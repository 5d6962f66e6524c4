"""The optimisation loop."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from tqdm import tqdm

from detectors.models.hardware import bf16_pays, quickest_precision
from detectors.models.network import Classifier, Network
from detectors.models.outputs import ABUSE, OUTPUTS, Floats
from detectors.models.plain import PlainModel
from detectors.research.training.checkpoint import Checkpoint
from detectors.research.training.examples import Example
from detectors.research.training.recipe import Recipe
from detectors.research.training.remembered import WHOLE_DIGEST, digest_of
from detectors.research.training.steps import balancing_weights, plan_steps
from upstander.core.errors import UpstanderError

log = logging.getLogger(__name__)
CHECKPOINT_SECONDS = 60.0  # or as many for each second that saving takes
_WARM_UP, _COOL_DOWN = 0.04, 0.7  # shares of the run
_IMITATION = 4.0
_OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adamw": partial(torch.optim.AdamW, weight_decay=0.01),
    "adam": torch.optim.Adam,
    "sgd": torch.optim.SGD,
}


def fit(
    model: PlainModel, examples: Sequence[Example], dev: Sequence[Example], recipe: Recipe, path: Path
) -> None:
    """Train the model in place, going on from the checkpoint at `path` if there is one."""
    network, device = model.network, model.device
    assert isinstance(network, Classifier)
    rows = model.tokens([example.text for example in examples])
    steps = plan_steps(examples, [len(row) for row in rows], recipe)
    targets = torch.tensor([example.targets for example in examples], device=device)
    share = len(steps) / (len(rows) * recipe.epochs)  # of an average step, for one example
    weights = _weights(examples, recipe).to(device) * share
    dev_rows = model.tokens([example.text for example in dev]) if recipe.patience else []

    optimizer = _optimizer(network, recipe)
    run = digest_of((recipe, examples, model.description.kept), WHOLE_DIGEST)
    checkpoint = Checkpoint(path, run, network, optimizer)
    progress = checkpoint.restore()
    bf16 = bf16_pays(device)
    if bf16 and device.type == "cpu" and recipe.architecture.encoder:
        # The fused kernel is slower there.
        network.encoder.set_attn_implementation("eager")  # type: ignore[operator]
    log.info(
        "Training on %s in %s: %d examples, %d tokens, from step %d of %d",
        *(device, "bf16" if bf16 else "fp32", len(rows), sum(map(len, rows)), progress.step, len(steps)),
    )

    def learn() -> float:
        torch.manual_seed(recipe.seed + progress.step)  # a resumed run repeats an unbroken one
        network.train()
        if recipe.architecture.partly_pretrained:
            network.encoder.eval()  # its dropout is slow on a CPU, and frozen weights limit overfitting
        for group in optimizer.param_groups:
            group["lr"] = _rate(recipe, (progress.step + 0.5) / len(steps)) * group["multiple"]
        total = 0.0
        for batch in steps[progress.step]:
            with quickest_precision(device):
                results = network(*model.padded([rows[i] for i in batch])).float()
            logits, features = results[:, :OUTPUTS], results[:, OUTPUTS:]
            loss = binary_cross_entropy_with_logits(logits, targets[batch], weights[batch], reduction="sum")
            loss = loss + share * _imitation(features, [examples[i].features for i in batch])
            loss.backward()
            total += loss.item()
        if not torch.nn.utils.clip_grad_norm_(network.stored_weights().values(), 2.0).isfinite():
            raise UpstanderError(f"Training diverged at step {progress.step}; lower learning_rate")
        optimizer.step()
        optimizer.zero_grad()
        return total

    def check() -> None:
        network.eval()
        with quickest_precision(device):
            logits = torch.from_numpy(model.engine(dev_rows)[:, ABUSE])
        labels = torch.tensor([example.label for example in dev], dtype=logits.dtype)
        if (loss := binary_cross_entropy_with_logits(logits, labels).item()) < progress.best_loss:
            progress.best_loss, progress.best_step = loss, progress.step
            checkpoint.keep_as_best()

    due = time.monotonic() + CHECKPOINT_SECONDS
    bar = tqdm(
        desc=f"Training {recipe.name}", total=len(steps), initial=progress.step, unit="step", disable=None
    )
    with bar, _frozen_in_bf16(network) if bf16 else nullcontext():
        while progress.step < min(len(steps), progress.best_step + (recipe.patience or len(steps))):
            progress.loss += (learn() - progress.loss) / min(progress.step + 1, 100)
            progress.step += 1
            bar.set_postfix(loss=f"{progress.loss:.3f}", refresh=False)
            bar.update()
            if recipe.patience and (progress.step % recipe.check_steps == 0 or progress.step == len(steps)):
                check()
            if (now := time.monotonic()) >= due:
                checkpoint.save(progress)
                due = now + CHECKPOINT_SECONDS * max(1.0, time.monotonic() - now)
    checkpoint.save(progress)
    if progress.best_step:
        log.info("Keeping step %d, where the loss on dev was %.4f", progress.best_step, progress.best_loss)
        checkpoint.return_to_best()
    network.eval()


@contextmanager
def _frozen_in_bf16(network: Network) -> Iterator[None]:
    """Autocast would convert the frozen weights again for every batch, which takes a fifth of the time."""
    layers = [module for module in network.modules() if isinstance(module, torch.nn.Linear)]
    frozen = [(w, w.data) for layer in layers for w in layer.parameters() if not w.requires_grad]
    for weight, full in frozen:
        weight.data = full.bfloat16()
    for module in network.modules():
        if hasattr(module, "cast_input_dtype_enabled"):  # LoRA would convert its inputs to fp32 and back
            module.cast_input_dtype_enabled = False  # type: ignore[assignment]
    try:
        yield
    finally:
        for weight, full in frozen:
            weight.data = full


def _imitation(features: torch.Tensor, taught: Sequence[Floats | None]) -> torch.Tensor:
    """How far a student's features are from its teacher's, where it has a teacher of the same width."""
    wanted = {i: row for i, row in enumerate(taught) if row is not None and len(row) == features.shape[1]}
    theirs = torch.from_numpy(np.array([*wanted.values()])).to(features).view(-1, features.shape[1])
    return _IMITATION * (features[[*wanted]] - theirs).square().mean(1).sum()


def _weights(examples: Sequence[Example], recipe: Recipe) -> torch.Tensor:
    weights = torch.tensor([example.weights for example in examples])
    weights[:, recipe.architecture.learnt :] = 0
    if recipe.balance == "loss":
        weights[:, ABUSE] *= torch.tensor(balancing_weights(examples))
    return weights


def _rate(recipe: Recipe, done: float) -> float:
    share = 1.0 if recipe.schedule == "constant" else min(done / _WARM_UP, 1.0, (1 - done) / _COOL_DOWN)
    return recipe.learning_rate * share


def _optimizer(network: Network, recipe: Recipe) -> torch.optim.Optimizer:
    rates = recipe.rates
    multiples = dict.fromkeys(("word_embedding", "bigrams.table"), rates.embeddings)
    multiples |= {"encoder.": rates.encoder, "output.": rates.output}
    groups: dict[float, list[torch.Tensor]] = {}
    for name, weight in network.stored_weights().items():
        groups.setdefault(next((m for part, m in multiples.items() if part in name), 1.0), []).append(weight)
    return _OPTIMIZERS[recipe.optimizer](
        [{"params": weights, "multiple": m} for m, weights in groups.items()],
        recipe.learning_rate,
        fused=True,
    )
