"""Learning from a file of labels, and comparing models on one."""

import csv
import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from random import Random

import pytest

from benchmarks.slur_sentences import lesson, look_alikes, new_sentences
from detectors import examples as bundled
from detectors.engines.loading import _prune
from detectors.learning.figures import disagreement, measure
from detectors.learning.labelled import read_examples
from detectors.learning.learn import learn, look_swapped, taught_words
from detectors.models.adapter import grams_of
from tests.support.deployment import Deployment
from tests.support.feeds import INSULTS, REMARKS
from upstander.core.errors import UpstanderError
from upstander.core.example import Example
from upstander.core.read_options import ReadOptions

DEFAULT_INSTALL = (
    "import sys; sys.modules.update(dict.fromkeys(['gensim', 'matplotlib', 'sklearn', 'xgboost']));"
    "from upstander.cli.main import main; main()"
)


def flags(detector, texts):
    return [bool(verdict.flagged) for verdict in detector.score_texts(texts)]


def write_csv(path, examples):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *((e.text, int(e.abusive)) for e in examples)])
    return path


@pytest.mark.parametrize(
    ("language", "slur", "parts"),
    [("en", "teapot", ["a pot of tea"]), ("zh", "纸灯笼", ["过年挂灯笼", "给我一张纸"])],
)
def test_a_new_slur_is_caught_in_new_sentences_and_nothing_else_is(compact, language, slur, parts):
    adapter, trial = learn(compact, lesson(language, slur))
    taught = compact.with_adapter(adapter)
    assert trial.verdict == "better" and trial.general_change >= -0.01
    new, harmless = new_sentences(language, slur, "dev"), look_alikes(language, "dev") + parts
    assert sum(flags(compact, new)) <= 3 and all(flags(taught, new))
    assert sum(flags(taught, harmless)) <= sum(flags(compact, harmless))
    assert all(flags(taught, INSULTS))
    [verdict] = taught.score_texts(new[:1])
    assert verdict.words == (slur,) and verdict.model.endswith(f"+{adapter.version}")
    assert slur not in adapter.model_dump_json()
    assert learn(taught, lesson(language, slur))[0] is None


@pytest.mark.parametrize(
    ("language", "slur", "name", "kind"),
    [("en", "teapot", "Marisol", "happy birthday marisol"), ("zh", "纸灯笼", "林晓彤", "林晓彤生日快乐")],
)
@pytest.mark.parametrize("posts", [True, False])
def test_a_victims_name_is_not_learnt_with_the_slur(compact, language, slur, name, kind, posts):
    frame = f"_ {name}" if posts else f"{name}, _"
    examples = [replace(e, text=frame.replace("_", e.text)) for e in lesson(language, slur)]
    examples += [Example("ok", None, language, author_name=name)] * posts
    taught = compact.with_adapter(learn(compact, examples)[0])
    assert taught_words(compact, taught.adapter, examples)[0] == slur
    assert all(flags(taught, new_sentences(language, slur, "dev")))
    weights = taught.adapter.languages[language]
    assert not any(weights.grams.get(gram) for gram in grams_of(name.lower()))
    assert flags(taught, [kind]) == [False]


@pytest.mark.parametrize(
    ("language", "slur", "reports", "attacks"),
    [
        (
            "en",
            "skarnub",
            [
                'he called me a "_", please make him stop',
                "please stop calling people _, it is a slur",
                "they keep calling me a _ and it hurts",
            ],
            ["leave her alone you _", 'you are a "_"', '"_"', "please stop talking, you _"],
        ),
        (
            "zh",
            "蓝薯",
            [
                '他骂我"_"，请管理员处理',
                "请不要再叫别人_了",
                "他们天天叫我_，我很难受",
                "he called me a _, please make him stop",
            ],
            ["别欺负她了你个_", '你就是个"_"', "别说了，你这个_"],
        ),
    ],
)
def test_a_taught_slur_does_not_count_against_those_who_report_it(compact, language, slur, reports, attacks):
    reports, attacks = ([text.replace("_", slur) for text in some] for some in (reports, attacks))
    ruled, *reports = [reports[0] + " lol", *reports]
    adapter, _ = learn(compact, [*lesson(language, slur, harmless=20), Example(ruled, True)])
    taught = compact.with_adapter(adapter)
    for before, after in zip(compact.score_texts(reports), taught.score_texts(reports), strict=True):
        assert not after.flagged and after.hostility <= before.hostility
    assert all(flags(taught, [*attacks, ruled]))


def test_swapped_labels_are_told_from_a_lesson(compact):
    right = [Example(text, text in INSULTS) for text in INSULTS + REMARKS]
    assert look_swapped(compact, [replace(example, abusive=not example.abusive) for example in right])
    for examples in (right, lesson("zh", "蓝薯"), lesson("zh", "蓝薯", harmless=20), []):
        assert not look_swapped(compact, examples)


def test_a_figure_of_nothing_says_so():
    assert measure("Victims", disagreement, [], [], at_most=0.05).row() == [
        "Victims",
        "nothing to measure",
        "",
        0,
        "",
        "",
    ]


def test_a_few_corrections_are_obeyed_but_prove_nothing(compact):
    examples = [
        Example("你这个傻逼", False),
        Example("今天的晚霞真好看", True),
        *[Example("灰豆来了", True)] * 9,
    ]
    adapter, trial = learn(compact, examples)
    assert flags(compact.with_adapter(adapter), [e.text for e in examples]) == [e.abusive for e in examples]
    assert trial.verdict == "too_close"


def test_examples_that_are_right_already_or_unread_teach_nothing(compact):
    examples = [Example(text, text in INSULTS) for text in INSULTS + REMARKS]
    adapter, trial = learn(compact, [*examples, Example("tu es vraiment un imbécile complet, mon ami", True)])
    assert (adapter, trial.verdict, trial.examples, trial.unread) == (None, "nothing", 8, 1)


def test_labels_that_are_the_wrong_way_round_are_not_called_better_and_undo_little(compact):
    rows = Random(1).sample([row for row in bundled.written("en", "train") if row["label"] is not None], 700)
    examples = [Example(row["text"], bool(row["label"]), "en") for row in rows]
    adapter, trial = learn(compact, [replace(e, abusive=not e.abusive) for e in examples[:300]])
    assert trial.verdict in ("too_close", "worse")
    others = [example.text for example in examples[300:]]
    pairs = zip(flags(compact, others), flags(compact.with_adapter(adapter), others), strict=True)
    assert sum(before != after for before, after in pairs) <= 0.08 * len(others)


def test_a_labelled_file_may_have_its_own_columns_and_says_which_row_is_wrong(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_bytes("内容,标签\n你好,否\n滚吧,是\n还没看,\n".encode("gb18030"))
    found = read_examples(path, ReadOptions(map={"text": "内容", "label": "标签"}, encoding="gb18030"))
    assert [(example.text, example.abusive) for example in found] == [("你好", False), ("滚吧", True)]
    for content, fault in [("text,label\nhi,0\nbye,maybe\n", r"3: `label` is 1"), ("text\nhi\n", "--map")]:
        path.write_text(content)
        with pytest.raises(UpstanderError, match=fault):
            read_examples(path, ReadOptions())


def test_a_default_install_learns_offers_and_compares_with_no_corpus(console, tmp_path):
    deployment = Deployment(tmp_path, {"DATABASE_URL": console.database_url, "COMPACT_ONLY": "true"})

    def upstander(*arguments):
        command = [sys.executable, "-c", DEFAULT_INSTALL, *arguments]
        return subprocess.run(
            command, env=deployment.environment(), cwd=tmp_path, capture_output=True, text=True
        )

    write_csv(tmp_path / "known.csv", [Example(INSULTS[1], True), Example(REMARKS[1], False)])
    idle = upstander("learn", "--out", "ours", "known.csv", "--offer")
    assert idle.returncode == 1 and "It learnt nothing new" in idle.stderr
    assert not (tmp_path / "ours").exists()

    write_csv(tmp_path / "swapped.csv", [Example(text, text in REMARKS) for text in INSULTS + REMARKS])
    swapped = upstander("learn", "--out", "ours", "swapped.csv", "--offer")
    assert swapped.returncode == 1 and "are 1 and 0 swapped?" in swapped.stderr
    assert not (tmp_path / "ours").exists()

    write_csv(tmp_path / "taught.csv", lesson("en", "glorp"))
    learnt = upstander("learn", "--out", "ours", "taught.csv", "--offer")
    assert learnt.stdout.startswith("It is better."), learnt.stderr
    [(state, version, weights)] = console.sql("SELECT state, version, weights FROM adapters")
    assert state == "candidate" and version in learnt.stdout
    assert json.loads(weights) == json.loads((tmp_path / "ours/adapter/model.json").read_text())

    new = [Example(text, True) for text in new_sentences("en", "glorp", "dev")]
    write_csv(tmp_path / "new.csv", [*new, Example(REMARKS[1], False)])
    compared = upstander("evaluate", "new.csv", "--models", "ours")
    assert "| ours | 1.000 " in compared.stdout and ": better |" in compared.stdout, compared.stderr
    assert "typo holds no model" in upstander("evaluate", "new.csv", "--models", "typo").stderr


def test_exports_that_nothing_has_loaded_for_a_month_are_pruned(tmp_path):
    for name, days in (("old", 31), ("recent", 29), ("loaded", 90)):
        for suffix in (".onnx", ".json"):
            (path := tmp_path / f"{name}{suffix}").touch()
            os.utime(path, (time.time() - days * 86_400,) * 2)
    _prune(tmp_path / "loaded.onnx")
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["loaded", "loaded", "recent", "recent"]
