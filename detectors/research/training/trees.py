"""Boosted trees as an ONNX graph, which answers a small question many times faster than XGBoost does."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import xgboost
from onnx import TensorProto, helper, numpy_helper

from detectors.roles.model import FEATURES, ROWS

_LESS_THAN, _NO_CHILD = 1, -1
_DOMAIN, _OPSET, _IR_VERSION = "ai.onnx.ml", 5, 10


def as_onnx(booster: xgboost.Booster, features: Sequence[str]) -> bytes:
    """The graph gives each row's log-odds."""
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    missing = np.full((1, len(features)), np.nan)
    reached = booster.predict(xgboost.DMatrix(missing), pred_leaf=True).astype(int).ravel()
    start = booster.inplace_predict(missing, predict_type="margin")[0] - sum(
        tree["split_conditions"][leaf] for tree, leaf in zip(trees, reached, strict=True)
    )
    nodes: dict[str, Any] = defaultdict(list)
    leaves: list[float] = []

    def add(tree: Any, node: int, share: float) -> tuple[int, bool]:
        """The place of a node or leaf, and whether it is a leaf."""
        value, left = tree["split_conditions"][node], tree["left_children"][node]
        if left == _NO_CHILD:
            leaves.append(value + share)
            return len(leaves) - 1, True
        below = [add(tree, child, share) for child in (left, tree["right_children"][node])]
        return branch(tree["split_indices"][node], value, tree["default_left"][node], *below), False

    def branch(feature: int, split: float, missing: int, *below: tuple[int, bool]) -> int:
        fields = {"featureids": feature, "splits": split, "missing_value_tracks_true": int(missing)}
        for side, (place, is_leaf) in zip(("true", "false"), below, strict=True):
            fields |= {f"{side}nodeids": place, f"{side}leafs": int(is_leaf)}
        for name, value in fields.items():
            nodes[f"nodes_{name}"].append(value)
        return len(nodes["nodes_splits"]) - 1

    tops = [add(tree, 0, start / len(trees)) for tree in trees]
    # A root must be a branch, even in a tree that has one leaf.
    roots = [branch(0, 0.0, 0, top, top) if top[1] else top[0] for top in tops]
    splits = np.array(nodes.pop("nodes_splits"), np.float32)
    ensemble = helper.make_node(
        *("TreeEnsemble", [ROWS], ["log_odds"]),
        domain=_DOMAIN,
        n_targets=1,
        tree_roots=roots,
        nodes_splits=numpy_helper.from_array(splits),
        nodes_modes=numpy_helper.from_array(np.full(len(splits), _LESS_THAN, np.uint8)),
        leaf_weights=numpy_helper.from_array(np.array(leaves, np.float32)),
        leaf_targetids=[0] * len(leaves),
        **nodes,
    )
    rows, log_odds = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, width])
        for name, width in ((ROWS, len(features)), ("log_odds", 1))
    )
    graph = helper.make_graph([ensemble], "trees", [rows], [log_odds])
    model = helper.make_model(
        graph, opset_imports=[helper.make_opsetid(_DOMAIN, _OPSET)], ir_version=_IR_VERSION
    )
    helper.set_model_props(model, {FEATURES: " ".join(features)})
    return bytes(model.SerializeToString())
