"""An ONNX graph in double precision, with the steps that learners are made of. It needs the extra `onnx`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from fairgenml._types import Array
from fairgenml.data._preparation import LARGEST, Preparation
from fairgenml.learners._log_odds import SQUEEZE
from fairgenml.learners.fitted._trees import Tree

ML = "ai.onnx.ml"
OPSETS = {"": 20, ML: 5}  # the first that can split text, and the first in which trees add up in double precision
_AT_MOST, _MEMBER = 0, 6  # TreeEnsemble's BRANCH_LEQ and BRANCH_MEMBER
_PREFIX = "fairgenml/"  # keeps the names of interim values apart from those of a user's columns


@dataclass(frozen=True)
class Tensor:
    """A value in a graph. Arithmetic on it adds nodes."""

    graph: Graph
    name: str

    def __add__(self, other: Any) -> Tensor:
        return self._with("Add", other)

    def __sub__(self, other: Any) -> Tensor:
        return self._with("Sub", other)

    def __mul__(self, other: Any) -> Tensor:
        return self._with("Mul", other)

    def __truediv__(self, other: Any) -> Tensor:
        return self._with("Div", other)

    def __matmul__(self, other: Any) -> Tensor:
        return self._with("MatMul", other)

    def __rsub__(self, other: float) -> Tensor:
        return self.graph.add("Sub", float(other), self)

    def _with(self, operator: str, other: Any) -> Tensor:
        return self.graph.add(operator, self, other if isinstance(other, Tensor) else np.asarray(other, float))


class Graph:
    """Nodes and constants in the order that they were added. A table is rows by columns, and a score is one column."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *inputs: Any, outputs: int = 1, domain: str = "", **attributes: Any) -> Tensor:
        """A node's first output. An input that is no `Tensor` becomes a constant."""
        names = [each.name if isinstance(each, Tensor) else self._constant(each) for each in inputs]
        results = [f"{_PREFIX}{operator}.{len(self.nodes)}.{number}" for number in range(outputs)]
        given = {
            name: numpy_helper.from_array(each) if isinstance(each, np.ndarray) else each
            for name, each in attributes.items()
        }
        self.nodes.append(helper.make_node(operator, names, results, domain=domain, **given))
        return Tensor(self, results[0])

    def name(self, value: Tensor, name: str) -> None:
        self.nodes.append(helper.make_node("Identity", [value.name], [name]))

    def columns(self, table: Tensor, positions: Sequence[int] | Array) -> Tensor:
        return self.add("Gather", table, np.asarray(positions, np.int64), axis=1)

    def spread(self, table: Tensor, places: Sequence[int], width: int) -> Tensor:
        """A wider table, with 0 in the other columns."""
        positions = np.full(width, len(places))
        positions[places] = np.arange(len(places))
        return self.columns(self.add("Pad", table, [0, 0, 0, 1]), positions)

    def rounded(self, values: Tensor) -> Tensor:
        """To single precision, in which all learners get their input."""
        return self.add("Cast", self.add("Cast", values, to=TensorProto.FLOAT), to=TensorProto.DOUBLE)

    def filled(self, values: Tensor, fills: Array | float) -> Tensor:
        return self.add("Where", self.add("IsNaN", values), np.asarray(fills, float), values)

    def clip(self, values: Tensor, low: float, high: float) -> Tensor:
        return self.add("Min", self.add("Max", values, float(low)), float(high))

    def expit(self, values: Tensor) -> Tensor:
        return self.add("Div", 1.0, self.add("Exp", self.add("Neg", self.clip(values, -700, 700))) + 1)

    def log_odds(self, scores: Tensor) -> Tensor:
        squeezed = self.clip(scores, 0, 1) * (1 - 2 * SQUEEZE) + SQUEEZE
        return self.add("Log", squeezed / (1 - squeezed))

    def prepare(self, matrix: Tensor, preparation: Preparation) -> Tensor:
        """As `Preparation.apply`."""
        steps, parts = preparation.steps, []
        if len(steps.indicator_places):
            equal = self.add(
                "Equal", self.columns(matrix, steps.indicator_sources), steps.indicator_codes.T.astype(float)
            )
            parts.append(self.add("Cast", equal, to=TensorProto.DOUBLE))
        if len(steps.places):
            values = self.columns(matrix, steps.sources)
            if len(steps.looked_up):
                codes = self.filled(self.columns(values, steps.looked_up), steps.sizes.T) + steps.starts.T
                found = self.add("Gather", steps.table, self.add("Cast", codes, to=TensorProto.INT64))
                positions = np.arange(len(steps.sources))
                positions[steps.looked_up] = len(positions) + np.arange(len(steps.looked_up))
                values = self.columns(self.add("Concat", values, found, axis=1), positions)
            scaled = (self.filled(values, steps.fills.T) - steps.centres.T) / steps.spreads.T
            parts.append(self.rounded(self.clip(scaled, -LARGEST, LARGEST)))
        order = np.argsort(np.append(steps.indicator_places, steps.places))
        return self.columns(self.add("Concat", *parts, axis=1), order)

    def sum_of_trees(self, table: Tensor, trees: Sequence[Tree]) -> Tensor:
        trees = [tree if len(tree.features) else _with_a_split(tree) for tree in trees]
        splits, leaves = (np.cumsum([0, *(len(tree[part]) for tree in trees)])[:-1] for part in (0, -1))
        # onnxruntime 1.23 takes a root whose children have one number for a leaf, though one may be a split.
        unused = sum(len(tree.features) for tree in trees)
        leaves = leaves + unused
        attributes: dict[str, Any] = {}
        for name, side in (("true", [tree.left for tree in trees]), ("false", [tree.right for tree in trees])):
            numbers = (
                np.where(each < 0, ~each + leaf, each + split)
                for each, split, leaf in zip(side, splits, leaves, strict=True)
            )
            attributes[f"nodes_{name}nodeids"] = _joined(numbers).tolist()
            attributes[f"nodes_{name}leafs"] = (_joined(side) < 0).astype(int).tolist()
        sets = [np.append(codes, np.nan) for tree in trees for codes in tree.categories.values()]
        by_set = _joined(np.isin(np.arange(len(tree.features)), list(tree.categories)) for tree in trees)
        weights = _joined([np.zeros(unused), *(tree.leaves for tree in trees)])
        if sets:
            attributes["membership_values"] = _joined(sets)
        return self.add(
            "TreeEnsemble",
            table,
            domain=ML,
            n_targets=1,
            tree_roots=splits.tolist(),
            nodes_featureids=_joined(tree.features for tree in trees).tolist(),
            nodes_splits=_joined(tree.thresholds for tree in trees),
            nodes_modes=np.where(by_set, _MEMBER, _AT_MOST).astype(np.uint8),
            nodes_missing_value_tracks_true=_joined(tree.missing_left for tree in trees).astype(int).tolist(),
            leaf_targetids=[0] * len(weights),
            leaf_weights=weights,
            **attributes,
        )

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(
            object if array.dtype.kind == "U" else np.int64 if array.dtype.kind == "i" else array.dtype
        )
        self.constants.append(numpy_helper.from_array(array, f"{_PREFIX}constant.{len(self.constants)}"))
        return self.constants[-1].name


def _with_a_split(leaf: Tree) -> Tree:
    """ONNX has no tree of one leaf."""
    zero = np.zeros(1, int)
    return Tree(zero, np.zeros(1), {}, zero > 0, zero - 1, zero - 2, leaf.leaves.repeat(2))


def _joined(parts: Any) -> Array:
    return np.concatenate(list(parts))
