"""An ONNX graph in double precision, with the steps that learners are made of. It needs the extra `onnx`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

import fairgenml
from fairgenml._errors import InputError
from fairgenml._types import Array, Json
from fairgenml.data._preparation import LARGEST, Preparation
from fairgenml.learners._log_odds import SQUEEZE
from fairgenml.learners._trees import Tree

_ML = "ai.onnx.ml"
_OPSETS = {"": 20, _ML: 5}  # the first that can split text, and the first in which trees add up in double precision
_IR_VERSION = 10  # the lowest for these operator sets, so that older runtimes open the file
_MOST_BYTES = 2**31 - 1  # of a protocol buffer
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
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def input(self, name: str, shape: list[str | int], dtype: Any, description: str = "") -> Tensor:
        self.inputs.append(helper.make_tensor_value_info(name, _onnx_type(dtype), shape, description))
        return Tensor(self, name)

    def output(self, value: Tensor, name: str, shape: list[str | int], dtype: Any, description: str = "") -> None:
        self.nodes.append(helper.make_node("Identity", [value.name], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, _onnx_type(dtype), shape, description))

    def serialise(self, metadata: dict[str, str]) -> bytes:
        """The content of an ONNX file."""
        model = helper.make_model(
            helper.make_graph(self.nodes, "fairgenml", self.inputs, self.outputs, self.constants),
            opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="fairgenml",
            producer_version=fairgenml.__version__,
        )
        helper.set_model_props(model, metadata)
        if model.ByteSize() > _MOST_BYTES:
            raise InputError(
                "The model is beyond ONNX's limit of 2 GB. Fit again without forests, or with ensemble_size=1."
            )
        return model.SerializeToString()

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

    def cast(self, values: Tensor, dtype: Any) -> Tensor:
        return self.add("Cast", values, to=_onnx_type(dtype))

    def look_up(self, texts: Tensor, keys: list[str], values: list[float], default: float) -> Tensor:
        table: Json = {"keys_strings": keys, "values_floats": values, "default_float": default}
        return self.cast(self.add("LabelEncoder", texts, domain=_ML, **table), float)

    def columns(self, table: Tensor, positions: Sequence[int] | Array) -> Tensor:
        return self.add("Gather", table, np.asarray(positions, np.int64), axis=1)

    def spread(self, table: Tensor, places: Sequence[int], width: int) -> Tensor:
        """A wider table, with 0 in the other columns."""
        positions = np.full(width, len(places))
        positions[places] = np.arange(len(places))
        return self.columns(self.add("Pad", table, [0, 0, 0, 1]), positions)

    def rounded(self, values: Tensor) -> Tensor:
        """To single precision, in which all learners get their input."""
        return self.cast(self.cast(values, np.float32), float)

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
            codes = self.columns(matrix, steps.indicator_sources)
            parts.append(self.cast(self.add("Equal", codes, steps.indicator_codes.T.astype(float)), float))
        if len(steps.places):
            values = self.columns(matrix, steps.sources)
            if len(steps.looked_up):
                codes = self.filled(self.columns(values, steps.looked_up), steps.sizes.T) + steps.starts.T
                found = self.add("Gather", steps.table, self.cast(codes, np.int64))
                positions = np.arange(len(steps.sources))
                positions[steps.looked_up] = len(positions) + np.arange(len(steps.looked_up))
                values = self.columns(self.add("Concat", values, found, axis=1), positions)
            scaled = (self.filled(values, steps.fills.T) - steps.centres.T) / steps.spreads.T
            parts.append(self.rounded(self.clip(scaled, -LARGEST, LARGEST)))
        order = np.argsort(np.append(steps.indicator_places, steps.places))
        return self.columns(self.add("Concat", *parts, axis=1), order)

    def sum_of_trees(self, table: Tensor, trees: Sequence[Tree]) -> Tensor:
        trees = [tree if len(tree.features) else _with_a_split(tree) for tree in trees]
        splits = np.cumsum([0, *(len(tree.features) for tree in trees[:-1])])  # the number of each tree's first
        # onnxruntime 1.23 takes a root whose children have one number for a leaf, though one may be a split.
        unused = sum(len(tree.features) for tree in trees)
        leaves = unused + np.cumsum([0, *(len(tree.leaves) for tree in trees[:-1])])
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
            domain=_ML,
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
        array = array.astype({"U": object, "i": np.int64}.get(array.dtype.kind, array.dtype))
        self.constants.append(numpy_helper.from_array(array, f"{_PREFIX}constant.{len(self.constants)}"))
        return self.constants[-1].name


def _onnx_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _with_a_split(leaf: Tree) -> Tree:
    """ONNX has no tree of one leaf."""
    zero = np.zeros(1, int)
    return Tree(zero, np.zeros(1), {}, zero > 0, zero - 1, zero - 2, leaf.leaves.repeat(2))


def _joined(parts: Any) -> Array:
    return np.concatenate(list(parts))
