"""The commands that need no services, and settings."""

import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from detectors import examples as bundled
from detectors.scan import scan
from tests.support.deployment import Deployment, json_lines
from tests.support.feeds import INSULTS, REMARKS, Script, thread
from tests.support.workshop import write
from upstander.cli.output import describe
from upstander.core.errors import UpstanderError
from upstander.core.settings import Settings, load_settings

ROOT = Path(__file__).parents[2]


@pytest.fixture
def shell(tmp_path):
    return Deployment(tmp_path, {"COMPACT_ONLY": "true"})


def test_help_does_not_import_torch(shell, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    for arguments in (["--help"], ["train", "--help"]):
        result = shell.run(*arguments)
        assert "Usage: upstander" in result.stdout
        assert "typer" in result.stderr and "torch" not in result.stderr


def test_score_gives_a_line_for_each_post_and_names_the_bad_ones(shell):
    texts = [INSULTS[0], REMARKS[1], "Eres un idiota y nadie te quiere"]
    lines = [json.dumps({"id": i, "text": text}) for i, text in enumerate(texts)]
    result = shell.run("score", "-", input="\n".join([lines[0], '{"id": 7}', *lines[1:]]), check=False)
    rows = json_lines(result.stdout)
    assert [(r["id"], r["language"], r["flagged"]) for r in rows] == [
        ("0", "zh", True),
        ("1", "en", False),
        ("2", "es", None),
    ]
    assert result.returncode == 1
    assert "standard input, line 2: text: Field required" in result.stderr


def test_scan_all_threads_reports_calm_threads_too(shell):
    posts = thread("hostile", attacks=10, remarks=3) + thread("calm", attacks=0, remarks=3)
    hostile, calm = json_lines(
        shell.run("scan", "--all-threads", "-", input="\n".join(map(json.dumps, posts))).stdout
    )
    assert (hostile["thread_ids"], hostile["kinds"]) == (["hostile"], ["bullying"])
    assert hostile["explanation"].startswith("Opened because people joined in attacking")
    assert (calm["reasons"], {person["role"] for person in calm["participants"]}) == ([], {"bystander"})


def test_missing_encoder_stops_scoring_and_names_the_ways_out(shell, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("UPSTANDER_CACHE", str(tmp_path / "no-exports"))
    result = shell.run("score", "-", input='{"id": 1, "text": "hello"}', check=False, COMPACT_ONLY="false")
    assert (result.returncode, result.stdout) == (1, "")
    assert "UPSTANDER_COMPACT_ONLY" in result.stderr and "upstander fetch" in result.stderr
    assert "Traceback" not in result.stderr


def test_evaluate_reports_figures_and_plots_for_a_corpus(shell, tmp_path):
    (tmp_path / "en").mkdir()
    # Two hits, one miss (an innocent text labelled abusive) and no false alarm: an F1 of 0.8.
    labelled = [(INSULTS[1], 1), (INSULTS[3], 1), (REMARKS[1], 1), (REMARKS[3], 0)]
    rows = [json.dumps({"id": i, "text": text, "label": label}) for i, (text, label) in enumerate(labelled)]
    (tmp_path / "en" / "askfm.test.jsonl").write_text("\n".join(rows))
    assert (
        "| ASKfm, any hostility, F1 | 0.800 |"
        in shell.run("evaluate", "--data", tmp_path, "--only", "askfm").stdout
    )

    for language in ("zh", "en"):
        rows = bundled.written_threads(language, learnt=False)
        write(tmp_path / f"threads/{language}/forum.test.jsonl", rows[:120])
        write(tmp_path / f"threads/{language}/written.test.jsonl", rows[120:240])
    report = shell.run("evaluate", "--data", tmp_path, "--only", "posts", "--only", "roles").stdout
    for measure in ("Clear abuse, real Chinese posts", "Bullying, written threads", "Victims, real threads"):
        [(figure, low, high)] = re.findall(rf"\| {measure}, F1 \| (\S+) \| (\S+) to (\S+) ", report)
        assert 0 < float(figure) <= 1 and float(low) <= float(figure) <= float(high)
    assert (tmp_path / "report" / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_wheel_holds_every_file_of_the_packages(tmp_path):
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path, ROOT]
    subprocess.run(build, check=True)
    [wheel] = tmp_path.glob("*.whl")
    packages = ("upstander", "detectors", "storage", "streams", "dashboards")
    files = [
        p
        for name in packages
        for p in (ROOT / name).rglob("*")
        if p.is_file() and "__pycache__" not in p.parts
    ]
    assert {path.relative_to(ROOT).as_posix() for path in files} <= set(zipfile.ZipFile(wheel).namelist())


def test_variables_override_the_file_and_a_misspelt_setting_is_refused(tmp_path, monkeypatch):
    (config := tmp_path / "upstander.toml").write_text("batch_size = 10\npartitions = 2", "utf-8-sig")
    monkeypatch.setenv("UPSTANDER_CONFIG", str(config))
    monkeypatch.setenv("UPSTANDER_PARTITIONS", "9")
    assert (load_settings().batch_size, load_settings().partitions) == (10, 9)
    config.write_text('kafka_pasword = "secret"')
    with pytest.raises(UpstanderError, match="kafka_pasword") as refusal:
        load_settings()
    assert "secret" not in str(refusal.value)


def test_arguments_beat_variables_and_a_misspelt_variable_is_named(monkeypatch, caplog):
    monkeypatch.setenv("UPSTANDER_PARTITIONS", "9")
    monkeypatch.setenv("UPSTANDER_COMPACTONLY", "secret")
    assert (Settings(partitions=2).partitions, load_settings().partitions) == (2, 9)
    assert "UPSTANDER_COMPACTONLY" in caplog.text and "UPSTANDER_COMPACT_ONLY" in caplog.text
    assert "secret" not in caplog.text


def test_the_front_door_loads_torch_only_for_the_detector_and_serving_needs_no_extra():
    program = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "gensim", "matplotlib", "xgboost"]))
from upstander import Post, Settings, Verdict
assert "torch" not in sys.modules
from upstander import Detector
import dashboards.app, streams.worker
assert Detector(Settings(compact_only=True)).score_texts(["you stupid idiot"])[0].flagged
from upstander.cli.main import main
sys.argv = ["upstander", "evaluate", "--data", "."]
main()
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert "`research` extra" in result.stderr.splitlines()[-1]


def test_a_name_cannot_drive_the_terminal(builder):
    script = Script()
    script.say("ana", distress=True, author_name="\x1b[2Jtroll\nforged line")
    shown = describe(next(scan(script.posts, builder)))
    assert "troll" in shown and "\x1b" not in shown and "\nforged" not in shown
