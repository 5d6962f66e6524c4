"""Rewriting an ONNX graph to multiply in int8, with scales that are fixed or are a token's own.

ONNX Runtime's own dynamic quantisation takes one scale for a whole batch, so a post's score would depend on
its neighbours, and could change on a replay.
"""

from collections import Counter
from math import prod
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from detectors.engines.runtime import OnnxEngine
from detectors.models.batching import pad
from detectors.models.outputs import Floats, Rows

_FEWEST_WEIGHTS = 128 * 128  # smaller products gain nothing
_WIDE_EMBEDDINGS = 256
_SMOOTHING = 0.7  # how much of a channel's size moves into the weights, as an exponent
_HEADROOM = 1.1  # over the largest value in the samples; anything larger is clipped
_NARROW, _NARROW_HEADROOM = 256, 1.3  # channels in a compact model, which has no outliers
_GELU_FLOOR, _GELU_ZERO, _CENTRE = -0.2, 16, 128
_TINY = 1e-6
_LAST = np.array([-1])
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
    biases = _biases(model.graph, {node.output[0] for node in model.graph.node if is_product(node)})
    for node in list(model.graph.node):
        if is_product(node):
            bias, output = biases.get(node.output[0], ("", node.output[0]))
            rewriter.multiply(node.input[0], numpy_helper.to_array(weights[node.input[1]]), bias, output)
        elif not biases.keys().isdisjoint(node.input):
            continue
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


def _biases(graph: Any, products: set[str]) -> dict[str, tuple[str, str]]:
    """For each product whose only use is to have a stored vector added, that vector's name and the sum's."""
    vectors = {weight.name for weight in graph.initializer if len(weight.dims) == 1 and weight.dims[0] > 1}
    uses = Counter(name for node in graph.node for name in node.input)
    return {
        product: (bias, node.output[0])
        for node in graph.node
        if node.op_type == "Add"
        for bias, product in (node.input, node.input[::-1])
        if bias in vectors and product in products and uses[product] == 1
    }


def _largest(weights: Floats) -> Floats:
    """For each column, the largest weight, or sum of a pair of neighbouring ones.

    Without VNNI, x86 adds each pair of products in 16 bits. They fit if no pair of weights sums to over 128.
    """
    pairs = np.add.reduceat(weights, range(0, len(weights), 2))
    return np.asarray(np.maximum(np.abs(weights).max(0), np.abs(pairs).max(0)))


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
        self._narrow = all(seen.shape[1] <= _NARROW for seen in observed.values())
        self._rounded: dict[str, tuple[str, str | None, int, Floats]] = {}

    def multiply(self, value: str, weights: Floats, bias: str, output: str) -> None:
        if value not in self._rounded:
            self._rounded[value] = self._round(value)
        rounded, token_scales, zero, steps = self._rounded[value]
        weights = weights * steps[:, None]
        scales = _largest(weights).clip(_TINY**2) / 127
        operands = (np.round(weights / scales).astype(np.int8), np.float32(1), scales, np.uint8(zero))
        if token_scales is None:
            result = self._add("MatMulIntegerToFloat", rounded, *operands, "", bias, domain=_CONTRIBUTED)
        else:
            result = self._add("MatMulIntegerToFloat", rounded, *operands, domain=_CONTRIBUTED)
            result = self._add("Mul", result, token_scales)
            result = self._add("Add", result, bias) if bias else result
        self.nodes.append(helper.make_node("Identity", [result], [output]))

    def look_up(self, table: Floats, places: str, output: str) -> None:
        """Half precision halves the embeddings' memory. In int8 they would be the largest error."""
        rows = self._add("Gather", table.astype(np.float16), places)
        self.nodes.append(helper.make_node("Cast", [rows], [output], to=onnx.TensorProto.FLOAT))

    def _round(self, value: str) -> tuple[str, str | None, int, Floats]:
        """The rounded value's name, that of any scales for its tokens, its zero and each channel's step."""
        seen = self._observed[value]
        if self._narrow:  # one step serves, and finer ones would cost as much as the product
            zero = _GELU_ZERO if seen.min() > _GELU_FLOOR else _CENTRE
            step = np.float32(max(seen.max() / (255 - zero), -seen.min() / zero, _TINY) * _NARROW_HEADROOM)
            rounded = self._add("QuantizeLinear", value, step, np.uint8(zero))
            return rounded, None, zero, np.full(seen.shape[1], step)
        if seen.min() > _GELU_FLOOR:  # a few tokens have far larger activations than the rest
            zero, steps = _GELU_ZERO, np.ones(seen.shape[1], np.float32)
            above = self._add("Mul", self._add("ReduceMax", value, _LAST), np.float32(1 / (255 - zero)))
            below = self._add("Mul", self._add("ReduceMin", value, _LAST), np.float32(-1 / zero))
            scales = self._add("Max", above, below, np.float32(_TINY))
            scaled = self._add("Mul", value, self._add("Reciprocal", scales))
        else:  # a few channels are far larger than the rest, and would leave them only a few steps
            zero, scales, sizes = _CENTRE, None, np.abs(seen).max(0).clip(0.01) ** _SMOOTHING
            steps = sizes * np.abs(seen / sizes).max() * _HEADROOM / 127
            scaled = self._add("Mul", value, 1 / steps)
        return self._add("QuantizeLinear", scaled, np.float32(1), np.uint8(zero)), scales, zero, steps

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
