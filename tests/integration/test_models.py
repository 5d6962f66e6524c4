"""The networks, their folders and their training."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from detectors.models.catalogue import BUNDLED, NAMES
from detectors.models.description import Architecture, XLNetSizes
from detectors.models.heads import Recurrent
from detectors.models.network import Bigrams
from detectors.models.plain import PlainModel
from detectors.models.wide_lstm import unrolled
from detectors.research.training import loop
from detectors.research.training.checkpoint import Checkpoint
from detectors.research.training.classifier import train_classifier
from detectors.research.training.examples import build_examples
from detectors.research.training.presets import load_recipe, presets
from detectors.research.training.recipe import Recipe, Source
from tests.support.workshop import PLAIN_TEXTS as TEXTS
from tests.support.workshop import examples
from upstander.core.errors import UpstanderError
from upstander.core.settings import Settings
from upstander.core.signals import Signal

CPU, PLAIN = torch.device("cpu"), Settings(device="cpu", engine="plain")
TINY_XLNET = {
    "layers": 1,
    "xlnet": XLNetSizes(vocabulary=1500, width=32, attention_heads=2),
    "head_width": 16,
}


def recipe(architecture, **fields):
    defaults = {"name": "tiny", "language": "en", "dev": "own.dev.jsonl", "learning_rate": 5e-3}
    defaults["rates"] = load_recipe("en-compact").rates
    return Recipe(
        architecture=architecture, **{"sources": [Source(file="written", rows=300)]} | defaults | fields
    )


def test_a_pair_of_tokens_has_the_same_vector_wherever_it_stands_and_whatever_follows():
    bigrams = Bigrams(101, 8).eval()
    torch.nn.init.normal_(bigrams.table.weight)
    first, second = bigrams(torch.tensor([[2, 7, 9, 3], [2, 9, 7, 9]]))
    assert torch.allclose(first[2], second[3]) and not torch.allclose(first[2], second[1])


def test_bilstm_equals_pytorchs_on_packed_sequences():
    ours = Recurrent(6, Architecture(encoder="any", layers=1, head_width=5, head_layers=2, dropout=0))
    theirs = torch.nn.LSTM(6, 5, 2, batch_first=True, bidirectional=True)
    for layer in range(2):
        for stack, suffix in ((ours.forwards, ""), (ours.backwards, "_reverse")):
            for name, weight in stack[layer].named_parameters():
                getattr(theirs, f"{name[:-1]}{layer}{suffix}").data.copy_(weight)
    states, lengths = torch.randn(3, 7, 6), torch.tensor([7, 4, 1])
    mask = torch.arange(7) < lengths[:, None]
    expected, _ = pad_packed_sequence(theirs(pack_padded_sequence(states, lengths, True))[0], True)
    assert torch.allclose(ours.states(states, mask)[mask], expected[mask], atol=1e-6)


def test_unrolled_lstm_has_pytorchs_outputs_and_gradients():
    torch.manual_seed(0)
    layer, states = torch.nn.LSTM(6, 5, batch_first=True), torch.randn(3, 7, 6, requires_grad=True)
    ours, theirs = (
        (outputs, *torch.autograd.grad(outputs.sin().sum(), [states, *layer.parameters()]))
        for outputs in (unrolled(layer, states), layer(states)[0])
    )
    torch.testing.assert_close(ours, theirs)


def test_papers_recipe_trains_on_a_small_xlnet_and_ignores_its_batch(workshop, tmp_path):
    paper = load_recipe("zh-paper")
    small = paper.architecture.model_copy(
        update={"encoder": str(workshop / "xlnet"), "layers": 2, "head_width": 8}
    )
    train_classifier(recipe(small, patience=paper.patience), workshop, tmp_path, [], PLAIN)
    model = PlainModel.load(tmp_path, CPU)
    assert len(model.network.bilstm.forwards) == 4
    assert np.allclose(
        model.logits(TEXTS), np.concatenate([model.logits([text]) for text in TEXTS]), atol=1e-4
    )


def test_adapter_teaches_a_compact_model_and_refuses_another_encoder(workshop, tmp_path):
    encoder = shutil.copytree(workshop / "bert", tmp_path / "bert")
    adapter = Architecture(encoder=str(encoder), layers=2, adapter_rank=2, adapter_layers=1, head_width=8)
    train_classifier(recipe(adapter), workshop, tmp_path / "base", [], PLAIN)
    assert (tmp_path / "base/model.safetensors").stat().st_size < (
        encoder / "model.safetensors"
    ).stat().st_size / 20

    sources = [
        Source(file="written", rows=5000, passes=4, disguised=0.1),
        Source(file="plain.train.jsonl", labels="teacher"),
    ]
    student = recipe(
        Architecture(**TINY_XLNET), sources=sources, vocabulary_from=str(encoder), batch_tokens=512
    )
    with pytest.raises(UpstanderError, match="--teacher"):
        train_classifier(student, workshop, tmp_path / "compact", [], PLAIN)
    train_classifier(student, workshop, tmp_path / "compact", [tmp_path / "base"], PLAIN)
    taught = examples("en", 1500)
    logits = PlainModel.load(tmp_path / "compact", CPU).logits([row["text"].lower() for row in taught])[:, 0]
    assert np.mean((logits > 0) == [row["label"] for row in taught]) > 0.7

    transformers.AutoModel.from_config(transformers.AutoConfig.from_pretrained(encoder)).save_pretrained(
        encoder
    )
    with pytest.raises(UpstanderError, match="not the encoder"):
        PlainModel.load(tmp_path / "base", CPU)


def test_everyday_text_teaches_only_what_is_not_a_threat(workshop):
    everyday = Source(file="plain.train.jsonl", labels="no-threat", containing=["hi"])
    [calm] = build_examples(recipe(Architecture(**TINY_XLNET), sources=[everyday]), workshop, None)
    assert np.flatnonzero(calm.weights).tolist() == [Signal.SEVERE_THREAT] and not any(calm.targets)


def test_interrupted_training_goes_on_to_the_same_weights(workshop, tmp_path, monkeypatch):
    tiny = recipe(Architecture(**TINY_XLNET), vocabulary_from=str(workshop / "bert"), batch_tokens=512)
    unbroken = train_classifier(tiny, workshop, tmp_path / "a", [], PLAIN)
    save, steps = Checkpoint.save, []

    def save_and_stop(checkpoint, progress):
        save(checkpoint, progress)
        steps.append(progress.step)
        if progress.step == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(Checkpoint, "save", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        train_classifier(tiny, workshop, tmp_path / "b", [], PLAIN)
    assert train_classifier(tiny, workshop, tmp_path / "b", [], PLAIN) == unbroken
    assert steps[:5] == [1, 2, 3, 4, 5]
    with pytest.raises(UpstanderError, match="another recipe"):
        train_classifier(tiny.model_copy(update={"seed": 1}), workshop, tmp_path / "b", [], PLAIN)


def test_starting_weights_can_be_averaged_back_in(workshop, tmp_path):
    tiny = recipe(Architecture(**TINY_XLNET), vocabulary_from=str(workshop / "bert"))
    train_classifier(tiny, workshop, tmp_path / "start", [], PLAIN)
    for name, share in (("end", 0), ("halfway", 0.5)):
        onward = tiny.model_copy(update={"keep_start": share})
        train_classifier(onward, workshop, tmp_path / name, [], PLAIN, tmp_path / "start")
    start, end, halfway = (
        PlainModel.load(tmp_path / n, CPU).network.output.weight for n in ("start", "end", "halfway")
    )
    assert torch.allclose(halfway, (start + end) / 2, atol=2e-3) and not torch.allclose(start, end, atol=1e-2)


def test_presets_load_and_no_recipe_may_use_a_test_split():
    assert {load_recipe(name).name for name in presets()} == set(presets())
    with pytest.raises(ValueError, match="test splits"):
        Source(file="zh/sccd.test.jsonl")


def test_bundled_models_have_cards_and_fit_in_40_megabytes():
    assert sum(path.stat().st_size for path in BUNDLED.rglob("*") if path.is_file()) < 40_000_000
    for name in NAMES:
        version = json.loads((BUNDLED / name / "model.json").read_text())["version"]
        assert version in (BUNDLED / name / "README.md").read_text()


def test_damaged_folder_is_named(tmp_path):
    folder = shutil.copytree(BUNDLED / "en-compact", tmp_path / "model")
    shutil.copy(BUNDLED / "zh-compact" / "model.safetensors", folder)
    with pytest.raises(UpstanderError, match="does not hold the weights"):
        PlainModel.load(folder, CPU)
    with pytest.raises(UpstanderError, match="not a model folder"):
        PlainModel.load(tmp_path, CPU)
