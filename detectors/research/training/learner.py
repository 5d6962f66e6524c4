"""From examples to a trained model, for every architecture."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import torch

from detectors.models import encoders
from detectors.models.description import Description
from detectors.models.hardware import quickest_precision
from detectors.models.network import Vote
from detectors.models.outputs import ABUSE
from detectors.models.plain import PlainModel
from detectors.research.training import vocabulary, vote
from detectors.research.training.classical import fit_classical
from detectors.research.training.examples import Example
from detectors.research.training.importance import prune_model
from detectors.research.training.loop import fit
from detectors.research.training.recipe import Pruning, Recipe
from detectors.research.training.remembered import remembered_run
from detectors.research.training.vectors import word_vectors
from upstander.core.errors import UpstanderError


@dataclass(frozen=True)
class Learner:
    recipe: Recipe
    work: Path  # for checkpoints
    device: torch.device
    start: Path | None = None  # a model folder to go on from

    def learn(self, examples: Sequence[Example], dev: Sequence[Example] = ()) -> PlainModel:
        architecture = self.recipe.architecture
        if architecture.two_classes and {example.label for example in examples} != {0, 1}:
            raise UpstanderError(f"{self.recipe.name} needs examples of both classes to learn from")
        if self.start and (architecture.classical or architecture.vote):
            raise UpstanderError(f"{self.recipe.name} is trained afresh each time; leave out --start-from")
        if architecture.words and architecture.classical:
            network, tokenizer = fit_classical(self.recipe, examples, architecture.words)
            return PlainModel(self._description(None), network, tokenizer, self.device)
        if architecture.vote:
            return self._vote(examples, dev)
        model = self._started(self.start, examples) if self.start else self._untrained(examples)
        if self.recipe.pruning:
            return self._pruned(model, examples, dev, self.recipe.pruning)
        weights = model.network.stored_weights().values() if self.recipe.keep_start else ()
        starts = [(weight, weight.detach().clone()) for weight in weights]
        fit(model, examples, dev, self.recipe, self.work / "training.safetensors")
        for weight, start in starts:
            weight.data.lerp_(start, self.recipe.keep_start)
        return model

    def _pruned(
        self, model: PlainModel, examples: Sequence[Example], dev: Sequence[Example], pruning: Pruning
    ) -> PlainModel:
        """The last round has twice the examples of any other."""
        shuffled = Random(self.recipe.seed).sample(examples, len(examples))
        size = len(examples) // (pruning.rounds + 1)
        for number in range(pruning.rounds):
            some = shuffled[number * size :][: size if number < pruning.rounds - 1 else None]
            prune_model(model, [example.text for example in some], pruning.keep ** (1 / pruning.rounds))
            fit(model, some, dev, self.recipe, self.work / f"round-{number}" / "training.safetensors")
        return model

    def _vote(self, examples: Sequence[Example], dev: Sequence[Example]) -> PlainModel:
        def voter(name: str, sample: Sequence[Example]) -> PlainModel:
            model = self._untrained(examples)
            fit(model, sample, dev, self.recipe, self.work / name / "training.safetensors")
            return model

        samples = vote.biased_samples(examples, self.recipe.vote_bias, self.recipe.seed)
        a, b = voter("a", samples[0]), voter("b", samples[1])
        texts = [example.text for example in examples]
        with quickest_precision(self.device):
            by_a, by_b = (
                remembered_run(model, texts, self.work / name)[:, ABUSE] > 0
                for name, model in (("a", a), ("b", b))
            )
        disputed = [example for example, differs in zip(examples, by_a != by_b, strict=True) if differs]
        c = voter("c", vote.balanced_sample(disputed, self.recipe.seed))
        network = Vote(model.network for model in (a, b, c))
        return PlainModel(a.description, network, a.stored_tokenizer, self.device)

    def _started(self, folder: Path, examples: Sequence[Example]) -> PlainModel:
        """The recipe may extend the adapter to more layers, where it starts as no change."""
        model, wanted = PlainModel.load(folder, self.device, for_training=True), self.recipe.architecture
        stored = allowed = model.description.architecture
        if stored.adapter_layers < wanted.adapter_layers and not model.description.kept:
            allowed = stored.model_copy(update={"adapter_layers": wanted.adapter_layers})
        if (model.description.language, allowed) != (self.recipe.language, wanted):
            raise UpstanderError(
                f"The recipe's language and architecture must be those in {folder}/model.json"
            )
        if stored == wanted:
            return model
        extended = self._untrained(examples)
        extended.network.load_state_dict(model.network.stored_weights(), strict=False)
        return extended

    def _untrained(self, examples: Sequence[Example]) -> PlainModel:
        torch.manual_seed(self.recipe.seed)
        architecture, texts = self.recipe.architecture, [example.text for example in examples]
        if architecture.encoder:
            tokenizer, embeddings = encoders.pretrained_tokenizer(architecture.encoder), None
        elif architecture.words:
            tokenizer, embeddings = word_vectors(self.recipe, texts, architecture.words)
        elif architecture.xlnet and self.recipe.vocabulary_from:
            tokenizer, embeddings = vocabulary.inherit(self.recipe.vocabulary_from, texts, architecture.xlnet)
        else:
            raise UpstanderError("A recipe for a new XLNet needs vocabulary_from, the name of a BERT encoder")
        encoder = encoders.build(architecture, tokenizer)
        if embeddings is not None:
            (encoder if architecture.words else encoder.get_input_embeddings()).weight.data.copy_(embeddings)
        description = self._description(encoders.digest(encoder) if architecture.encoder else None)
        network = encoders.assemble(encoder, architecture)
        if not architecture.two_classes:
            network.output.bias.data.copy_(_prior_log_odds(examples)[: architecture.learnt])
        return PlainModel(description, network, tokenizer, self.device)

    def _description(self, digest: str | None) -> Description:
        recipe = self.recipe
        return Description(
            version=recipe.name,
            language=recipe.language,
            architecture=recipe.architecture,
            encoder_digest=digest,
        )


def _prior_log_odds(examples: Sequence[Example]) -> torch.Tensor:
    """Starting from how rare each signal is, training need not spend its first steps on learning that."""
    targets = torch.tensor([example.targets for example in examples])
    weights = torch.tensor([example.weights for example in examples])
    return (((targets * weights).sum(0) + 1) / (weights.sum(0) + 2)).logit()
