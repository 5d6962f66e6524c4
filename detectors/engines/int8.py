"""Rewriting an ONNX graph to multiply in int8, with a scale for each token.

ONNX Runtime's own dynamic quantisation takes one scale for a whole batch, so a post's score would depend on
its neighbours, and could change on a replay.
"""

from math import prod
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from detectors.engines.runtime import OnnxEngine
from detectors.models.batching import pad
from detectors.models.outputs import Floats, Rows

_FEWEST_WEIGHTS = 768 * 64  # smaller products gain nothing
_WIDE_EMBEDDINGS = 256
_SMOOTHING = 0.7  # how much of a channel's typical size moves into the weights, as an exponent
_GELU_FLOOR, _GELU_ZERO, _CENTRE = -0.2, 16, 128
_TINY = 1e-6
_CONTRIBUTED = "com.microsoft"


def quantise(graph: bytes, samples: Rows) -> bytes | None:
    """None if the graph has no product that is worth it."""
    model = onnx.load_from_string(graph)
    weights = {
        w.name: w for w in model.graph.initializer if len(w.dims) == 2 and prod(w.dims) >= _FEWEST_WEIGHTS
    }

    tables = {name for name, weight in weights.items() if weight.dims[1] >= _WIDE_EMBEDDINGS}

    def is_product(node: Any) -> bool:
        return node.op_type == "MatMul" and node.input[1] in weights

    if not (inputs := list(dict.fromkeys(node.input[0] for node in model.graph.node if is_product(node)))):
        return None
    rewriter = _Rewriter(_observed(model, inputs, samples))
    for node in list(model.graph.node):
        if is_product(node):
            rewriter.multiply(node.input[0], numpy_helper.to_array(weights[node.input[1]]), node.output[0])
        elif node.op_type == "Gather" and node.input[0] in tables:
            rewriter.look_up(numpy_helper.to_array(weights[node.input[0]]), node.input[1], node.output[0])
        else:
            rewriter.nodes.append(node)
    used = {name for node in rewriter.nodes for name in node.input}
    kept = [weight for weight in (*model.graph.initializer, *rewriter.constants) if weight.name in used]
    rewritten = helper.make_graph(rewriter.nodes, "int8", model.graph.input, model.graph.output, kept)
    opsets = [*model.opset_import, helper.make_opsetid(_CONTRIBUTED, 1)]
    return bytes(
        helper.make_model(rewritten, opset_imports=opsets, ir_version=model.ir_version).SerializeToString()
    )


def _observed(model: Any, names: list[str], samples: Rows) -> dict[str, Floats]:
    """Each of these values on the samples, without their padding."""
    model.graph.output.extend(helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, None) for n in names)
    values = OnnxEngine(model.SerializeToString()).values(samples, names)
    del model.graph.output[-len(names) :]
    mask = pad(samples)[1]
    return {n: value[mask] if value.ndim == 3 else value for n, value in zip(names, values, strict=True)}


class _Rewriter:
    def __init__(self, observed: dict[str, Floats]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._observed = observed
        self._rounded: dict[str, tuple[str, str, int, Floats]] = {}

    def multiply(self, value: str, weights: Floats, output: str) -> None:
        if value not in self._rounded:
            self._rounded[value] = self._round(value)
        rounded, token_scales, zero, sizes = self._rounded[value]
        weights = weights * sizes[:, None]
        scales = np.abs(weights).max(0).clip(_TINY) / 127
        operands = (np.round(weights / scales).astype(np.int8), np.float32(1), scales, np.uint8(zero))
        product = self._add("MatMulIntegerToFloat", rounded, *operands, domain=_CONTRIBUTED)
        self.nodes.append(helper.make_node("Mul", [product, token_scales], [output]))

    def look_up(self, table: Floats, places: str, output: str) -> None:
        """Half precision halves the embeddings' memory. In int8 they would be the largest error."""
        rows = self._add("Gather", table.astype(np.float16), places)
        self.nodes.append(helper.make_node("Cast", [rows], [output], to=onnx.TensorProto.FLOAT))

    def _round(self, value: str) -> tuple[str, str, int, Floats]:
        seen = self._observed[value]
        if seen.min() > _GELU_FLOOR:
            zero, sizes = _GELU_ZERO, np.ones(seen.shape[1], np.float32)
        else:
            # A few channels are far larger than the rest, and would leave them only a few steps.
            zero, sizes = _CENTRE, np.sqrt((seen**2).mean(0)).clip(0.01) ** _SMOOTHING
            value = self._add("Mul", value, 1 / sizes)
        above = self._add("Mul", self._add("ReduceMax", value, np.array([-1])), np.float32(1 / (255 - zero)))
        below = self._add("Mul", self._add("ReduceMin", value, np.array([-1])), np.float32(-1 / zero))
        scales = self._add("Max", above, below, np.float32(_TINY))
        steps = self._add("Mul", value, self._add("Reciprocal", scales))
        return self._add("QuantizeLinear", steps, np.float32(1), np.uint8(zero)), scales, zero, sizes

    def _add(self, operation: str, *operands: Any, domain: str | None = None) -> str:
        """A node over named values and constants. Returns its output's name."""
        names = []
        for operand in operands:
            if not isinstance(operand, str):
                self.constants.append(
                    numpy_helper.from_array(np.asarray(operand), f"int8/constant{len(self.constants)}")
                )
            names.append(operand if isinstance(operand, str) else self.constants[-1].name)
        self.nodes.append(helper.make_node(operation, names, [f"int8/{len(self.nodes)}"], domain=domain))
        return str(self.nodes[-1].output[0])
