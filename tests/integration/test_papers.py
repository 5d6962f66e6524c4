"""The papers' systems, each on a small untrained model of its architecture, and `upstander reproduce`."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from typer.testing import CliRunner

from detectors import examples as bundled
from detectors.detector import Detector
from detectors.incidents.builder import IncidentBuilder
from detectors.models.description import Calibration, Referral
from detectors.models.network import Vote
from detectors.models.plain import PlainModel
from detectors.models.stages import Stages
from detectors.models.words import words_of
from detectors.research.reproduction import cascade, published, study
from detectors.research.reproduction.protocols import reshuffled
from detectors.research.reproduction.tables import tables
from detectors.research.training import vote
from detectors.research.training.classical import estimator
from detectors.research.training.classifier import train_classifier
from detectors.research.training.examples import Example, build_examples
from detectors.research.training.learner import Learner
from detectors.research.training.presets import load_recipe, parse_changes
from detectors.research.training.steps import plan_steps
from detectors.scan import scan
from detectors.text.preparation import prepare
from tests.support.workshop import examples, write
from upstander.cli.main import app
from upstander.core.errors import UpstanderError
from upstander.core.post import Post
from upstander.core.settings import Settings

CPU, PLAIN = torch.device("cpu"), Settings(device="cpu", engine="plain")
ROWS = examples("zh", 2400)
TEXTS = ["", "你好", "你这个人说话怎么这么难听" * 9]
# The encoders that are not BERTs.
KINDS = ("xlnet", "albert", "ernie", "electra", "distilbert")


def small(workshop, preset):
    """Changes that shrink a preset's encoder and head, and keep their kinds."""
    architecture = load_recipe(preset).architecture
    changes = {"head_width": 8, "frozen_layers": min(1, architecture.frozen_layers)}
    if architecture.words:
        return {"architecture": changes | {"words": {"width": 16}}, "epochs": 1}
    kind = next((name for name in KINDS if name in architecture.encoder), "bert")
    return {"architecture": changes | {"encoder": str(workshop / kind), "layers": 2}, "epochs": 1}


def upstander(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def save_table(path, rows, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, **options).writerows(rows)


@pytest.fixture(scope="module")
def cold(tmp_path_factory):
    """In its authors' layout."""
    folder = tmp_path_factory.mktemp("cold")
    for split, rows in (("train", ROWS[::2]), ("dev", ROWS[1::4]), ("test", ROWS[3::4] + ROWS[:2])):
        cells = [[i, split, "race", row["label"], row["text"]] for i, row in enumerate(rows)]
        save_table(folder / f"COLDataset/{split}.csv", [["", "split", "topic", "label", "TEXT"], *cells])
    return folder


def test_the_proposed_network_is_as_published():
    recipe = load_recipe("zh-paper")
    head = recipe.architecture
    assert (head.encoder, head.layers, head.window) == ("hfl/chinese-xlnet-base", 12, 64)
    assert (head.head, head.head_layers, head.head_width, head.pooling) == ("bilstm", 4, 768, "final")
    assert (recipe.batch_posts, recipe.optimizer, recipe.learning_rate) == (128, "adamw", 5e-5)
    assert (recipe.patience, recipe.schedule, head.dropout, head.outputs) == (
        1000,
        "constant",
        0.1,
        "classes",
    )


def test_every_row_of_every_table_is_a_preset():
    for table in tables().values():
        assert [load_recipe(preset, table.changes).name for preset in table.rows] == list(table.rows)
    assert len(tables()["ablation"].rows) == 1 + 4 * 6


@pytest.mark.parametrize(
    "preset",
    [p for name in ("neural", "pretrained", "proposed-bert") for p in tables()[name].rows]
    + ["zh-paper", "zh-xlnet-textcnn", "zh-xlnet-lstm-1", "zh-xlnet-gru-6", "zh-xlnet-bigru-2"],
)
def test_preset_trains_and_its_folder_scores_a_post_the_same_in_any_batch(preset, workshop, tmp_path):
    write(tmp_path / "zh/cold.train.jsonl", ROWS[::6])
    write(tmp_path / "zh/cold.dev.jsonl", ROWS[1::12])
    train_classifier(load_recipe(preset, small(workshop, preset)), tmp_path, tmp_path / "model", [], PLAIN)
    model = PlainModel.load(tmp_path / "model", CPU)
    together = model.network(*model.padded(model.tokens(TEXTS))).detach().numpy()
    assert np.allclose(together, np.concatenate([model.engine(model.tokens([t])) for t in TEXTS]), atol=1e-4)
    assert np.ptp(together[:, 0]) > 0


@pytest.mark.parametrize("head", ["nb", "svm", "lr", "rf"])
def test_stored_classical_model_is_scikit_learns(head, tmp_path):
    write(tmp_path / "zh/cold.train.jsonl", ROWS[::2])
    recipe = load_recipe(f"zh-{head}", {"dev": ""})
    train_classifier(recipe, tmp_path, tmp_path / "model", [], PLAIN)
    model, unseen = PlainModel.load(tmp_path / "model", CPU), [prepare(r["text"], "zh") for r in ROWS[1::2]]
    taught, known = build_examples(recipe, tmp_path, None), model.stored_tokenizer.get_vocab()
    tfidf = TfidfVectorizer(
        analyzer=lambda text: words_of(text, "zh"), vocabulary=sorted(known, key=known.get)[4:]
    )
    theirs = estimator(head, 0).fit(tfidf.fit_transform(e.text for e in taught), [e.label for e in taught])
    ours = model.raw_logits(unseen)[:, 0]
    if head == "svm":
        assert np.allclose(ours, theirs.decision_function(tfidf.transform(unseen)), atol=1e-4)
    else:
        assert np.allclose(
            1 / (1 + np.exp(-ours)), theirs.predict_proba(tfidf.transform(unseen))[:, 1], atol=2e-3
        )


def test_given_word_vectors_are_used_and_wrong_ones_are_named(tmp_path):
    (path := tmp_path / "vectors.txt").write_text("2 3\n你好 1 2 3\n世界 4 5 6\n", "utf-8")
    taught = [Example.of_class("你好", 0), Example.of_class("滚", 1)]
    changes = {"vectors": path, "learning_rate": 1e-9, "epochs": 1, "patience": ""}
    with pytest.raises(UpstanderError, match=r"words\.width=3"):
        Learner(load_recipe("zh-gru", changes), tmp_path, CPU).learn(taught)
    recipe = load_recipe("zh-gru", changes, *parse_changes(["architecture.words.width=3"]))
    model = Learner(recipe, tmp_path, CPU).learn(taught)
    assert model.network.encoder.weight[model.tokenizer.token_to_id("你好")].tolist() == pytest.approx(
        [1, 2, 3]
    )
    path.write_text("你好 1 2 3\n", "utf-8")
    with pytest.raises(UpstanderError, match="cannot be read as word2vec"):
        Learner(recipe, tmp_path, CPU).learn(taught)


def test_training_stops_when_the_dev_loss_has_not_fallen_and_keeps_the_best_step(tmp_path):
    taught = [Example.of_class(text, label) for text, label in (("你好", 0), ("废物", 1))] * 2
    contrary = [Example.of_class(example.text, 1 - example.label) for example in taught]
    changes = {"check_steps": 1, "architecture": {"words": {"width": 8}, "dropout": 0}}
    stopped, once = (
        Learner(load_recipe("zh-gru", changes, {"epochs": epochs, "patience": 3}), tmp_path / name, CPU)
        .learn(taught, contrary)
        .raw_logits(["你好", "废物"])
        for name, epochs in (("long", 2000), ("short", 1))
    )
    assert np.allclose(stopped, once)


def test_weighted_sampling_draws_the_classes_evenly():
    taught = [Example.of_class("a", int(i < 50)) for i in range(1000)]
    steps = plan_steps(taught, [3] * 1000, load_recipe("en-cascade"))
    assert {sum(map(len, step)) for step in steps} == {8}
    assert np.mean([taught[i].label for step in steps for piece in step for i in piece]) == pytest.approx(
        0.5, abs=0.03
    )


@given(st.lists(st.floats(-9, 9, width=32), min_size=3, max_size=3))
def test_the_third_voter_decides_only_when_the_first_two_differ(odds):
    a, b, c = (value > 0 for value in odds)
    assert (Vote([]).logits(torch.tensor([odds]))[0, 0] > 0) == (a if a == b else c)


def test_the_voters_samples_are_biased_and_balanced():
    taught = [Example.of_class(str(i), int(i < 40)) for i in range(140)]
    shares = [np.mean([e.label for e in sample]) for sample in vote.biased_samples(taught, 0.8, 0)]
    assert shares == [0.8, 0.2]
    assert np.mean([e.label for e in vote.balanced_sample(taught, 0)]) == 0.5


@given(
    st.lists(st.lists(st.sampled_from("abcdefghijklmnop"), max_size=9), min_size=3, max_size=3),
    st.integers(0, 9),
)
def test_reshuffling_puts_each_text_in_exactly_one_split(texts, seed):
    official = {
        s: [{"text": t} for t in some] for s, some in zip(("train", "dev", "test"), texts, strict=True)
    }
    dealt = [row["text"] for rows in reshuffled(official, seed).values() for row in rows]
    assert sorted(dealt) == sorted({text for some in texts for text in some})


def test_reproduce_reads_published_cold_resumes_and_leaves_a_model_that_the_detector_serves(
    cold, tmp_path, monkeypatch
):
    command = ("reproduce", "classical", "--data", cold, "--out", tmp_path, "--repeats", 2, "--only", "zh-rf")
    trained, stop_at = [], 2

    def train(recipe, *others):
        if len(trained) == stop_at:
            raise KeyboardInterrupt
        trained.append(recipe.seed)
        return train_classifier(recipe, *others)

    monkeypatch.setattr(study, "train_classifier", train)
    assert CliRunner().invoke(app, list(map(str, command))).exit_code
    stop_at = None
    printed = upstander(*command)
    assert trained == [0, 1, 0, 1]
    assert "| System | Paper | Ours, reshuffled | Ours, official |" in printed and "| 0.848 | 0." in printed
    assert "±" in printed and (tmp_path / "classical.md").read_text() == printed
    assert (tmp_path / "classical.png").stat().st_size > 1000

    shutil.copytree(next((tmp_path / "models").iterdir()), tmp_path / "served/zh-compact")
    detector = Detector(Settings(models=tmp_path / "served", compact_only=True))
    forest = detector.stages("zh").first  # it has seen too little to flag much
    eager = forest.description.abuse.model_copy(update={"threshold": 1e-4})
    forest.description = forest.description.model_copy(update={"abuse": eager})
    verdicts = detector.score_texts(["我知道你家在哪，今晚就去弄死你", "今天天气不错，" * 300])
    assert verdicts[0].model.startswith("zh-rf-") and verdicts[0].threat
    assert verdicts[1].flagged and not verdicts[1].threat


def test_the_end_of_a_long_post_is_read_whichever_model_has_the_shorter_window(tmp_path, compact):
    taught = [Example.of_class(text, label) for text, label in (("今天天气不错", 0), ("弄死你", 1))] * 20
    wide, narrow = (
        Learner(load_recipe("zh-svm", {"architecture": {"window": window}}), tmp_path, CPU).learn(taught)
        for window in (512, 8)
    )
    bundled, threat = compact.stages("zh").first, "我知道你家在哪，今晚就去弄死你"
    short, long = (prepare("今天天气不错，" * times + threat, "zh") for times in (3, 40))
    wide.description = wide.description.model_copy(update={"abuse": Calibration(threshold=0.01)})
    assert Stages(wide, None, bundled).judge([long])[0].verdict.threat

    bundled = replace(
        bundled, description=bundled.description.model_copy(update={"referral": Referral(weight=1.0)})
    )
    assert Stages(bundled, narrow, bundled, refer_all=True).judge([short])[0].verdict.flagged


def test_a_system_whose_encoder_cannot_be_fetched_is_listed_as_not_run(cold, tmp_path):
    missing = f"architecture.encoder={tmp_path / 'absent'}"
    with pytest.raises(UpstanderError, match="No system"):
        upstander("reproduce", "proposed", "--data", cold, "--out", tmp_path, "--set", missing)
    assert "| `zh-paper` | 0.9043 | not run" in (tmp_path / "proposed.md").read_text()


def test_vote_reads_published_olid_and_serves_as_a_second_stage(workshop, tmp_path):
    rows, names = examples("en", 2400), ("NOT", "OFF")
    train = [[i, f'"{row["text"]}"', names[row["label"]], "NULL", "NULL"] for i, row in enumerate(rows)]
    header = ["id", "tweet", "subtask_a", "subtask_b", "subtask_c"]
    save_table(tmp_path / "olid-training-v1.0.tsv", [header, *train], delimiter="\t")
    save_table(
        tmp_path / "testset-levela.tsv", [header[:2], *(row[:2] for row in train[::9])], delimiter="\t"
    )
    save_table(tmp_path / "labels-levela.csv", [row[:3:2] for row in train[::-1]])
    assert published.olid(tmp_path)["test"] == [row | {"text": f'"{row["text"]}"'} for row in rows[::9]]

    sets = [f"architecture.encoder={workshop / 'distilbert'}", "architecture.layers=1", "learning_rate=3e-3"]
    out = tmp_path / "out"
    printed = upstander("reproduce", "vote", "--data", tmp_path, "--out", out, *(f"--set={s}" for s in sets))
    assert printed.count("| OLID |") == 4 and "Not tested on ASKfm" in printed
    shutil.copytree(next((out / "models").iterdir()), tmp_path / "served/en-base")
    detector = Detector(Settings(models=tmp_path / "served", second_opinions="all", cache=tmp_path / "cache"))
    assert "+en-vote-" in detector.score_texts(["you are a moron"])[0].model
    assert not isinstance(detector.stages("en").second, PlainModel)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace("TEXT", "words"), "no column is named TEXT"),
        (
            lambda text: text.replace(",race,1,", ",race,yes,", 1),
            r"train\.csv, row \d+: the label must be 0 or 1",
        ),
        (lambda text: text + '9,train,race,0,"open', "unexpected end of data"),
        (lambda text: text.replace("label", "score"), "no column is named label"),
        (lambda text: text + "9,train,race,0,#NAME?", "TEXT holds a spreadsheet's error"),
        (lambda text: text + "9,train,race,0,", "TEXT is empty"),
        (lambda text: text.partition("\n")[0], "has no rows"),
    ],
)
def test_damaged_cold_is_named(cold, tmp_path, damage, message):
    path = shutil.copytree(cold / "COLDataset", tmp_path / "COLDataset") / "train.csv"
    path.write_text(damage(path.read_text("utf-8")), "utf-8")
    with pytest.raises(UpstanderError, match=message):
        published.cold(tmp_path)


def test_cold_saved_from_a_spreadsheet_reads_the_same(cold, tmp_path):
    for path in (cold / "COLDataset").iterdir():
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = csv.reader(file)
        with (tmp_path / path.name).open("w", encoding="gb18030", newline="") as file:
            cells = [[*row[:3], f"{row[3]}.0", row[4]] for row in rows]
            csv.writer(file, delimiter=";").writerows([["COLD"], [], header, *cells])
    assert published.cold(tmp_path, "gb18030") == published.cold(cold)
    with pytest.raises(UpstanderError, match="--encoding"):
        published.cold(tmp_path)


def test_cascade_is_cross_validated_and_its_trained_folder_gives_roles(
    workshop, tmp_path, monkeypatch, compact
):
    lines = [
        {"id": i, "text": text, "role": role} for i, (text, role) in enumerate(bundled.role_lines("en")[::5])
    ]
    write(tmp_path / "en/roleplay.train.jsonl", lines[::2])
    write(tmp_path / "en/roleplay.dev.jsonl", lines[1::2])
    sets = [f"--set=architecture.encoder={workshop / 'bert'}", "--set=epochs=1", "--data", tmp_path]
    monkeypatch.setattr(cascade, "FOLDS", 2)
    printed = upstander("reproduce", "cascade-small", "--out", tmp_path / "out", *sets)
    confusion = [line.split(" | ") for line in printed.splitlines() if line.startswith("| victim")]
    assert len(confusion) == 2
    for cells in confusion:
        called = [int(cell.strip(" |")) for cell in cells[4:]]
        assert sum(called) == int(cells[1]) and float(cells[3]) == round(1 - called[2] / sum(called), 3)

    upstander("train", "en-cascade-small", "--out", tmp_path / "served/en-roles", *sets)
    assert json.loads((tmp_path / "served/en-roles/model.json").read_text())["text_cascade"]
    threat = Post(id="1", text="i am going to find you and stab you", author_id="a", target_id="b")
    builder = IncidentBuilder(Settings(models=tmp_path / "served", engine="plain"))
    [incident] = scan(compact.score([threat], "Scoring"), builder)
    assert {p.author_id: p.role for p in incident.participants} == {"a": "harasser", "b": "victim"}


def test_a_recipe_can_be_like_a_preset_and_a_bad_change_is_named(tmp_path):
    (path := tmp_path / "mine.toml").write_text(
        'like = "zh-gru"\nname = "mine"\narchitecture.head_layers = 3'
    )
    assert (
        load_recipe(str(path)).architecture
        == load_recipe("zh-gru", {"architecture": {"head_layers": 3}}).architecture
    )
    with pytest.raises(UpstanderError, match="epoch"):
        load_recipe("zh-gru", *parse_changes(["epoch=2"]))
    with pytest.raises(UpstanderError, match="KEY=VALUE"):
        parse_changes(["epochs"])
