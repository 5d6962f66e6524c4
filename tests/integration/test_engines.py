"""The fast engines: that they are right, and that a wrong one never serves."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from onnx import TensorProto, helper

from detectors.engines import export, int8
from detectors.engines.agreement import agrees
from detectors.engines.cuda import ShapedEngine
from detectors.engines.loading import load_model
from detectors.engines.runtime import OnnxEngine, session_of
from detectors.engines.samples import sample_rows
from detectors.models import encoders, hardware
from detectors.models.catalogue import BUNDLED
from detectors.models.description import Architecture, Description
from detectors.models.plain import PlainModel
from detectors.research.training.classifier import save
from detectors.text.preparation import prepare
from upstander.core.errors import UpstanderError
from upstander.core.settings import Settings

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def wide(workshop, tmp_path_factory):
    """An untrained model that is just wide enough for int8."""
    folder = tmp_path_factory.mktemp("wide")
    encoder = shutil.copytree(workshop / "bert", folder / "bert")
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(encoder, hidden_size=256, intermediate_size=512)
    transformers.AutoModel.from_config(config).save_pretrained(encoder)
    architecture = Architecture(encoder=str(encoder), layers=1)
    network = encoders.assemble(encoders.pretrained(str(encoder), 1), architecture)
    network.output.weight.data *= 10
    description = Description(version="wide", language="en", architecture=architecture)
    save(PlainModel(description, network, encoders.pretrained_tokenizer(str(encoder)), CPU), "wide", folder)
    return folder


@pytest.mark.parametrize("name", ["zh-compact", "zh-base", "en-compact", "en-base"])
def test_bundled_models_are_exported_and_agree_with_fp32_on_rows_that_the_check_never_saw(name):
    fast, plain = load_model(BUNDLED / name, Settings(device="cpu")), PlainModel.load(BUNDLED / name, CPU)
    cases = (Path(__file__).parents[1] / "samples/reading.jsonl").read_text().splitlines()
    rows = plain.tokens([prepare(json.loads(case)["text"], name[:2]) for case in cases[::2]])
    assert isinstance(fast.engine, OnnxEngine)
    assert agrees(fast.engine(rows), plain.engine(rows))
    assert fast.tokens(["Hello 你好"]) == plain.tokens(["Hello 你好"])


@pytest.mark.parametrize("narrow", [True, False])
def test_int8_gives_a_row_the_same_result_in_any_batch(wide, narrow):
    model = PlainModel.load(BUNDLED / "zh-compact" if narrow else wide, CPU)
    rows = sample_rows(model, "dev")
    engine = OnnxEngine(int8.quantise(export._traced(model), rows))
    assert np.allclose(engine(rows), np.concatenate([engine([row]) for row in rows]), atol=1e-4)


@pytest.mark.parametrize("name", ["zh-compact", "zh-base"])
def test_bundled_models_stay_right_in_int8_or_they_would_quietly_run_slowly(name):
    model = PlainModel.load(BUNDLED / name, CPU)
    rows = sample_rows(model, "dev")
    expected = model.engine(rows)
    rounded = OnnxEngine(int8.quantise(export._traced(model), sample_rows(model, "train")))
    assert agrees(rounded(rows), expected)


@pytest.mark.parametrize("channels", [256, 257])
def test_int8_sums_do_not_overflow_when_every_value_and_weight_is_at_its_largest(channels):
    rewriter = int8._Rewriter({"x": np.ones((1, channels), np.float32)})
    rewriter.multiply("x", np.tile(np.float32([1, -1]), (channels, 32)), "", "y")
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "xy")
    graph = helper.make_graph(rewriter.nodes, "sum", [x], [y], rewriter.constants)
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
    session = session_of(helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString())
    (sums,) = session.run(None, {"x": np.ones((4, channels), np.float32)})
    assert np.allclose(sums, np.tile([channels, -channels], 32), rtol=0.02)


def test_int8_that_is_quick_but_wrong_on_this_processor_is_refused(wide, tmp_path, monkeypatch):
    multiply = int8._Rewriter.multiply
    monkeypatch.setattr(
        int8._Rewriter, "multiply", lambda self, x, weights, *y: multiply(self, x, 30 * weights, *y)
    )
    monkeypatch.setattr(export, "_WORTHWHILE_SPEED_UP", 0)
    assert export.export(wide, tmp_path / "graph.onnx") == "fp32"
    model = PlainModel.load(wide, CPU)
    rows = sample_rows(model, "train")
    assert np.allclose(OnnxEngine(tmp_path / "graph.onnx")(rows), model.engine(rows), atol=1e-3)


def test_without_a_usable_cache_the_plain_model_serves_and_a_bad_folder_is_still_named(tmp_path, caplog):
    (blocked := tmp_path / "file").touch()
    settings = Settings(device="cpu", cache=blocked)
    assert isinstance(load_model(BUNDLED / "en-compact", settings), PlainModel)
    assert "plain PyTorch" in caplog.text
    folder = shutil.copytree(BUNDLED / "en-compact", tmp_path / "model")
    (folder / "tokenizer.json").unlink()
    with pytest.raises(UpstanderError, match=r"has no tokenizer\.json"):
        load_model(folder, settings)


def test_a_cached_model_scores_without_transformers_or_telemetry(compact):
    compact.check()
    program = """
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
from detectors.detector import Detector
from upstander.core.settings import Settings
assert Detector(Settings(compact_only=True, device="cpu")).score_texts(["you stupid idiot"])[0].flagged
assert "transformers" not in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_gpu_tests_and_benchmark_need_none_of_our_other_dependencies():
    program = """
import sys
sys.modules.update(dict.fromkeys(["pydantic", "jieba", "onnx", "onnxruntime", "scipy", "sklearn", "pytest"]))
import tests.integration.test_gpu, benchmarks.gpu
assert "upstander.core.settings" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_gpu_that_is_available_but_cannot_run_a_kernel_gives_way_to_the_cpu(monkeypatch, caplog):
    def too_old(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", too_old)
    monkeypatch.setattr(hardware, "_works", hardware._works.__wrapped__)
    assert hardware.choose_device("auto") == CPU and "no kernel image" in caplog.text
    with pytest.raises(UpstanderError, match="cannot run on this GPU"):
        hardware.choose_device("cuda")


def test_a_graph_that_cannot_be_captured_leaves_the_scores_right(wide, monkeypatch):
    def refuse(*_):
        raise RuntimeError("capture failed")

    monkeypatch.setattr(ShapedEngine, "_record", refuse)
    model = PlainModel.load(wide, CPU)
    rows = sample_rows(model, "dev")[:8]
    assert agrees(ShapedEngine(model.network, 128, graphs=True)(rows), model.engine(rows))
