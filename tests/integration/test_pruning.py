"""Pruning an encoder, and training on labels that a teacher has softened."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers

from detectors.engines.agreement import agrees
from detectors.engines.loading import load_model
from detectors.engines.runtime import OnnxEngine
from detectors.engines.samples import sample_rows
from detectors.models.description import Architecture
from detectors.models.outputs import OUTPUTS
from detectors.models.plain import PlainModel
from detectors.models.pruning import blocks_of
from detectors.research.training import classifier
from detectors.research.training.classifier import save, train_classifier
from detectors.research.training.examples import build_examples
from detectors.research.training.importance import prune_model
from detectors.research.training.recipe import Pruning, Recipe, Source
from tests.support.workshop import PLAIN_TEXTS as TEXTS
from upstander.core.errors import UpstanderError
from upstander.core.settings import Settings
from upstander.core.signals import AIMS, Signal

CPU, PLAIN = torch.device("cpu"), Settings(device="cpu", engine="plain")


def recipe(encoder, adapter_layers=1, **fields):
    sizes = {"layers": 2, "adapter_rank": 2, "adapter_layers": adapter_layers, "head_width": 8}
    usual = {"name": "tiny", "language": "en", "dev": "own.dev.jsonl"}
    usual["sources"] = [Source(file="written", rows=200)]
    return Recipe(architecture=Architecture(encoder=str(encoder), **sizes), **usual | fields)


def multiplications(model):
    return sum(b.units * b.unit * (len(b.inputs) + 1) for b in blocks_of(model.network.encoder))


@pytest.fixture(scope="module")
def start(workshop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("start")
    encoder = shutil.copytree(workshop / "bert", folder / "bert")
    torch.manual_seed(0)
    sizes = {"num_attention_heads": 4, "intermediate_size": 256, "initializer_range": 0.2}
    config = transformers.AutoConfig.from_pretrained(encoder, **sizes)
    transformers.AutoModel.from_config(config).save_pretrained(encoder)
    train_classifier(recipe(encoder), workshop, folder, [], PLAIN)
    return folder


def test_units_that_never_vary_go_first_and_their_bias_stays(start):
    model = PlainModel.load(start, CPU, for_training=True)
    constant = next(block for block in blocks_of(model.network.encoder) if block.name == "neurons_0")
    constant.inputs[0].weight.data[::2], constant.inputs[0].bias.data[::2] = 0, 1
    before = model.run(TEXTS)
    prune_model(model, [f"{text} {n}" for text in TEXTS for n in range(9)], 0.8)
    assert model.description.kept["neurons_0"] == "55" * 32
    assert np.allclose(model.run(TEXTS), before, atol=0.02)


def test_a_model_that_was_pruned_twice_is_the_same_when_it_is_loaded_or_exported(start, tmp_path):
    model = PlainModel.load(start, CPU, for_training=True)
    for _ in range(2):
        prune_model(model, TEXTS, 0.7)
    save(model, "twice", tmp_path)
    rows = sample_rows(model, "train")
    assert np.allclose(PlainModel.load(tmp_path, CPU).engine(rows), model.engine(rows), atol=0.02)
    fast = load_model(tmp_path, Settings(device="cpu", cache=tmp_path / "cache"))
    assert isinstance(fast.engine, OnnxEngine) and agrees(fast.engine(rows), model.engine(rows))

    described = json.loads((tmp_path / "model.json").read_text())
    for damaged in ("zz", "ff", ""):
        described["kept"]["neurons_1"] = damaged
        (tmp_path / "model.json").write_text(json.dumps(described))
        with pytest.raises(UpstanderError, match=r"model\.json"):
            PlainModel.load(tmp_path, CPU)


def test_a_recipe_prunes_to_its_share_and_a_second_run_gives_the_same_model(start, workshop, tmp_path):
    halving = recipe(start / "bert", adapter_layers=2, pruning=Pruning(keep=0.5, rounds=2))
    first = train_classifier(halving, workshop, tmp_path, [], PLAIN, start)
    assert train_classifier(halving, workshop, tmp_path, [], PLAIN, start) == first
    share = multiplications(PlainModel.load(tmp_path, CPU)) / multiplications(PlainModel.load(start, CPU))
    assert 0.4 < share < 0.6
    onward = train_classifier(recipe(start / "bert", 2), workshop, tmp_path / "more", [], PLAIN, tmp_path)
    assert onward.kept == first.kept


def test_an_encoder_of_another_family_is_refused(workshop, tmp_path):
    with pytest.raises(UpstanderError, match="can be pruned"):
        train_classifier(
            recipe(workshop / "distilbert", pruning=Pruning(keep=0.5)), workshop, tmp_path, [], PLAIN
        )


def test_only_rows_that_may_be_grave_are_shown_again(workshop):
    def shown(kind):
        sources = ([Source(file="written", kind=kind, rows=10, grave_passes=n)] for n in (1, 3))
        return [len(build_examples(recipe(workshop / "bert", sources=s), workshop, None)) for s in sources]

    assert (shown("threat"), shown("insult")) == ([10, 30], [10, 10])


def test_an_opening_keeps_the_weight_of_its_aim_when_softened_and_a_teachers_guess_has_none(workshop):
    def weights(**source):
        chosen = recipe(workshop / "bert", sources=[Source(file="written", kind="opening", rows=9, **source)])
        examples = build_examples(chosen, workshop, lambda texts: np.full((len(texts), OUTPUTS), -20.0))
        return {example.weights[Signal.AT_PRIVATE] for example in examples}

    assert weights(softened=0.5) == weights() == {0.6}
    assert weights(labels="teacher") == {0}


def test_several_teachers_give_their_mean_and_no_features(start, workshop, tmp_path, monkeypatch):
    other = shutil.copytree(start, tmp_path / "other")
    model = PlainModel.load(other, CPU, for_training=True)
    model.network.output.bias.data += 2
    save(model, "other", other)

    def listen(recipe, data, teacher):
        taught = teacher(TEXTS)
        assert taught == pytest.approx(PlainModel.load(start, CPU).raw_logits(TEXTS) + raised, abs=0.01)
        raise InterruptedError

    raised = np.arange(OUTPUTS) < model.description.architecture.learnt
    monkeypatch.setattr(classifier, "build_examples", listen)
    with pytest.raises(InterruptedError):
        train_classifier(recipe(start / "bert"), workshop, tmp_path / "student", [start, other], PLAIN)


def test_pieces_of_a_long_post_teach_only_what_it_lacks(workshop, tmp_path):
    rows = [{"text": "you fool " * 10, "hostility": 2, "aim": "you"}, {"text": "hello", "hostility": 0}]
    (tmp_path / "long.jsonl").write_text("".join(json.dumps(row | {"id": "1"}) + "\n" for row in rows))
    chosen = recipe(workshop / "bert", sources=[Source(file="long.jsonl", pieces=30)], decorated=0)
    examples = build_examples(chosen, tmp_path, None)
    assert len(examples) == 4 and not any(target for e in examples for target in e.targets)
    taught = {signal for signal in Signal for example in examples if example.weights[signal]}
    assert Signal.THREAT in taught and taught.isdisjoint({Signal.ABUSE, Signal.HOSTILE, *AIMS})


def test_a_softened_label_moves_towards_the_teacher_and_needs_one(workshop):
    softened = recipe(workshop / "bert", sources=[Source(file="written", kind="threat", softened=0.4)])
    examples = build_examples(softened, workshop, lambda texts: np.zeros((len(texts), OUTPUTS + 3)))
    assert {(e.targets[Signal.THREAT], e.targets[Signal.DISTRESS], len(e.features)) for e in examples} == {
        (0.8, 0.2, 3)
    }
    with pytest.raises(UpstanderError, match="--teacher"):
        build_examples(softened, workshop, None)
