"""Fitted LightGBM and XGBoost boosters, which give their own exact contributions."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import expit, logit

from fairgenml._errors import require_extra, require_openmp
from fairgenml._types import Array, Json
from fairgenml.data._preparation import Preparation
from fairgenml.learners._layout import Layout
from fairgenml.learners.fitted._base import Explained, FittedLearner
from fairgenml.learners.fitted._contributions import Contributions
from fairgenml.learners.fitted._leaf_masks import LeafMasks
from fairgenml.learners.fitted._parts import LeafParts
from fairgenml.learners.fitted._trees import Tree, lightgbm_blocks

if TYPE_CHECKING:
    from fairgenml.learners.fitted._graph import Graph, Tensor

_ROWS_FOR_THREADS = 32  # on fewer, waking the other threads takes longer than the work
_ROWS_FOR_MASKS = 30_000  # on fewer, making the masks takes longer than they save
_MASKS: WeakKeyDictionary[Any, LeafMasks | None] = WeakKeyDictionary()  # by booster, and so in no pickle


def predict_lightgbm(booster: Any, matrix: Array, **options: bool) -> Array:
    return booster.predict(matrix, **options, **{"num_threads": 1} if len(matrix) < _ROWS_FOR_THREADS else {})


def sum_of_trees(booster: Any, matrix: Array) -> Array:
    """LightGBM's raw score. Many rows get the same numbers faster from leaf masks, which are kept with the booster."""
    if len(matrix) >= _ROWS_FOR_MASKS and booster not in _MASKS:
        _MASKS[booster] = LeafMasks.of(FittedLightGBM(booster).trees(), booster.num_model_per_iteration())
    if len(matrix) >= _ROWS_FOR_MASKS and (masks := _MASKS[booster]):
        return masks.sums(matrix).squeeze()
    return predict_lightgbm(booster, matrix, raw_score=True)


class FittedLightGBM(FittedLearner):
    """A LightGBM booster, stored in LightGBM's text format."""

    kind = "lightgbm"
    explained = Explained(exact=True, by_reference=False)

    def trees(self) -> list[Tree]:
        return list(map(Tree.from_lightgbm, lightgbm_blocks(self.estimator.model_to_string())))

    def dump(self) -> bytes:
        """Without each column's least and greatest value, which are single people's and which no prediction needs."""
        infos = f"\nfeature_infos={' '.join(['none'] * self.estimator.num_feature())}"
        return re.sub(r"\nfeature_infos=.*", infos, self.estimator.model_to_string(), count=1).encode()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.dump(), self.preparation, self.layout)

    @classmethod
    def load(cls, content: bytes, preparation: Preparation | None, trusted: Collection[str]) -> Self:
        require_openmp("lightgbm")
        import lightgbm

        return cls(lightgbm.Booster(model_str=content.decode()), preparation)

    def _predict(self, prepared: Array) -> Array:
        return expit(sum_of_trees(self.estimator, prepared))

    def _parts(self, prepared: Array) -> Array:
        reached = predict_lightgbm(self.estimator, prepared, pred_leaf=True).reshape(len(prepared), -1)
        return self._leaf_parts(self.estimator.model_to_string()).of_rows(reached)

    def _weighted(self, weights: Array) -> Any:
        text = self.dump().decode()
        leaves = iter(self._leaf_parts(text).weighted(weights))
        text = re.sub(r"(?<=\nleaf_value=).*", lambda _: " ".join(map(repr, next(leaves).tolist())), text)
        # Neither the trees' lengths nor their inner nodes' values hold any more, and LightGBM needs neither.
        return self.load(re.sub(r"\n(tree_sizes|internal_value)=.*", "", text).encode(), None, ()).estimator

    def _leaf_parts(self, text: str) -> LeafParts:
        sizes = " ".join(each or "1" for each in re.findall(r"\nleaf_count=(.*)", text))
        trees = list(map(Tree.from_lightgbm, lightgbm_blocks(text)))
        return LeafParts(trees, np.array(sizes.split(), float), self.estimator.num_feature())

    def _shapley(self, prepared: Array, reference: Array) -> Contributions:
        return Contributions.from_library(predict_lightgbm(self.estimator, prepared, pred_contrib=True))

    def _export(self, graph: Graph, prepared: Tensor) -> Tensor:
        return graph.expit(graph.sum_of_trees(prepared, self.trees()))


def _unpickled(content: bytes, preparation: Preparation | None, layout: Layout | None) -> FittedLightGBM:
    return replace(FittedLightGBM.load(content, preparation, ()), layout=layout)


def _trees_in(stored: Json) -> list[Json]:
    return stored["learner"]["gradient_booster"]["model"]["trees"]


class FittedXGBoost(FittedLearner):
    """An XGBoost booster, stored as XGBoost's UBJSON."""

    kind = "xgboost"
    explained = Explained(exact=True, by_reference=False)

    def trees(self) -> list[Tree]:
        """The first is one leaf, with the margin that boosting began from."""
        stored = json.loads(self.estimator.save_raw("json"))
        start = logit(float(np.float32(stored["learner"]["learner_model_param"]["base_score"].strip("[]"))))
        trees = map(Tree.from_xgboost, _trees_in(stored))
        return [Tree.from_lightgbm(f"0\nleaf_value={start}"), *trees]

    def dump(self) -> bytes:
        return bytes(self.estimator.save_raw("ubj"))

    @classmethod
    def load(cls, content: bytes, preparation: Preparation | None, trusted: Collection[str]) -> Self:
        require_extra("xgboost", "This model")
        require_openmp("xgboost")
        import xgboost

        return cls(xgboost.Booster(model_file=bytearray(content)), preparation)

    def _predict(self, prepared: Array) -> Array:
        return self.estimator.inplace_predict(prepared)

    def _parts(self, prepared: Array) -> Array:
        import xgboost

        stored, parts = self._leaf_parts()
        nodes = self.estimator.predict(xgboost.DMatrix(prepared), pred_leaf=True).reshape(len(prepared), -1).astype(int)
        numbers = (np.cumsum(np.less(tree["left_children"], 0)) - 1 for tree in _trees_in(stored))
        reached = [number[own] for number, own in zip(numbers, nodes.T, strict=True)]
        return parts.of_rows(np.column_stack([np.zeros(len(prepared), int), *reached]))

    def _weighted(self, weights: Array) -> Any:
        stored, parts = self._leaf_parts()
        for tree, leaves in zip(_trees_in(stored), parts.weighted(weights)[1:], strict=True):
            values = np.array(tree["split_conditions"], float)
            values[np.less(tree["left_children"], 0)] = leaves
            tree["split_conditions"] = values.tolist()
        return self.load(json.dumps(stored).encode(), None, ()).estimator

    def _leaf_parts(self) -> tuple[Json, LeafParts]:
        stored = json.loads(self.estimator.save_raw("json"))
        sizes = [np.array(tree["sum_hessian"])[np.less(tree["left_children"], 0)] for tree in _trees_in(stored)]
        return stored, LeafParts(self.trees(), np.concatenate([[1.0], *sizes]), self.estimator.num_features())

    def _shapley(self, prepared: Array, reference: Array) -> Contributions:
        import xgboost

        rows = xgboost.DMatrix(prepared)
        return Contributions.from_library(self.estimator.predict(rows, pred_contribs=True, validate_features=False))

    def _export(self, graph: Graph, prepared: Tensor) -> Tensor:
        return graph.expit(graph.sum_of_trees(prepared, self.trees()))
