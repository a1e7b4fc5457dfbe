"""XGBoost's gradient-boosted trees. They need the extra `xgboost`."""

from __future__ import annotations

import json
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import logit

from fairgenml._errors import require_extra, require_openmp
from fairgenml._types import Array, Json
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.learners._base import FittedLearner, Learner, Range, Shape, Space, TrainingSet
from fairgenml.learners._lightgbm import boosting_cost, column_share
from fairgenml.learners._log_odds import Contributions
from fairgenml.learners._trees import LeafParts, Tree

if TYPE_CHECKING:
    from fairgenml.learners._graph import Graph, Tensor

_LEAST_HESSIAN = FEWEST_PEOPLE / 4  # a row adds a quarter at most, so that no leaf tells of fewer people
_DEFAULTS = {"n_estimators": 100, "learning_rate": 0.3, "max_depth": 6}  # XGBClassifier shows them as None


class XGBoost(Learner):
    """It learns from imputed and encoded columns."""

    name = "xgboost"
    extra = "xgboost"
    preprocessing = ("imputer", "encoder")
    baseline_classes = ("XGBClassifier",)
    obeys_monotone = takes_weights = True

    def space(self, shape: Shape) -> Space:
        return {
            "n_estimators": Range(20, 600, log=True),
            "learning_rate": Range(0.02, 0.5, log=True),
            "max_depth": Range(2, 10),
            "min_child_weight": Range(_LEAST_HESSIAN, 50.0, log=True),
            "colsample_bytree": Range(min(0.3, column_share(shape) / 2), 1.0),
            "reg_lambda": Range(0.01, 100.0, log=True),
        }

    def starts(self, shape: Shape) -> list[Json]:
        shares = {"colsample_bytree": column_share(shape), "reg_lambda": 1.0, "min_child_weight": _LEAST_HESSIAN}
        return [{"n_estimators": 60, "learning_rate": 0.2, "max_depth": 4, **shares}]

    def cost(self, params: Json, shape: Shape) -> float:
        leaves = min(2 ** params["max_depth"], shape.rows)
        return boosting_cost(params["n_estimators"], leaves, shape.rows, shape.width * params["colsample_bytree"])

    def fit(self, training: TrainingSet, params: Json) -> FittedLearner:
        import xgboost

        preparation, dense, y = training.prepare()
        settings = {name: value for name, value in params.items() if name != "n_estimators"}
        settings |= {"objective": "binary:logistic", "tree_method": "hist", "nthread": 1, "seed": training.seed}
        if directions := training.directions(preparation):
            settings["monotone_constraints"] = tuple(directions)
        binned = xgboost.QuantileDMatrix(dense, y, weight=training.weights, nthread=1)
        booster = xgboost.Booster(settings, [binned])
        for iteration in range(params["n_estimators"]):
            training.check_deadline()
            booster.update(binned, iteration)
        return FittedXGBoost(booster.copy(), preparation)

    def adopted(self, settings: Json, shape: Shape) -> Json:
        return _DEFAULTS | settings

    def has_parts(self, params: Json, monotone: bool) -> bool:
        return not monotone


class FittedXGBoost(FittedLearner):
    """An XGBoost booster, stored as XGBoost's UBJSON."""

    kind = "xgboost"
    has_exact_contributions = True

    def trees(self) -> list[Tree]:
        """The first is one leaf, with the margin that boosting began from."""
        stored = self._as_json()
        start = logit(float(np.float32(stored["learner"]["learner_model_param"]["base_score"].strip("[]"))))
        return [Tree.constant(start), *map(Tree.from_xgboost, _trees_in(stored))]

    def dump(self) -> bytes:
        return bytes(self.estimator.save_raw("ubj"))

    @staticmethod
    def parse(content: bytes) -> Any:
        return import_xgboost("This model").Booster(model_file=bytearray(content))

    def _predict(self, prepared: Array) -> Array:
        return self.estimator.inplace_predict(prepared)

    def _parts(self, prepared: Array) -> Array:
        import xgboost

        stored = self._as_json()
        nodes = self.estimator.predict(xgboost.DMatrix(prepared), pred_leaf=True).reshape(len(prepared), -1).astype(int)
        leaf_numbers = (np.cumsum(_is_leaf(tree)) - 1 for tree in _trees_in(stored))
        reached = [numbers[own] for numbers, own in zip(leaf_numbers, nodes.T, strict=True)]
        return self._leaf_parts(stored).of_rows(np.column_stack([np.zeros(len(prepared), int), *reached]))

    def _weighted(self, weights: Array) -> Any:
        stored = self._as_json()
        for tree, leaves in zip(_trees_in(stored), self._leaf_parts(stored).weighted(weights)[1:], strict=True):
            values = np.array(tree["split_conditions"], float)
            values[_is_leaf(tree)] = leaves
            tree["split_conditions"] = values.tolist()
        return self.parse(json.dumps(stored).encode())

    def _leaf_parts(self, stored: Json) -> LeafParts:
        sizes = [np.array(tree["sum_hessian"])[_is_leaf(tree)] for tree in _trees_in(stored)]
        return LeafParts(self.trees(), np.concatenate([[1.0], *sizes]), self.estimator.num_features())

    def _shapley(self, prepared: Array, reference: Array) -> Contributions:
        import xgboost

        rows = xgboost.DMatrix(prepared)
        return Contributions.from_library(self.estimator.predict(rows, pred_contribs=True, validate_features=False))

    def _export(self, graph: Graph, prepared: Tensor) -> Tensor:
        return graph.expit(graph.sum_of_trees(prepared, self.trees()))

    def _as_json(self) -> Json:
        return json.loads(self.estimator.save_raw("json"))


def import_xgboost(needed_by: str) -> ModuleType:
    """The library, or an error that says how to get it."""
    require_extra("xgboost", needed_by)
    require_openmp("xgboost")
    import xgboost

    return xgboost


def _trees_in(stored: Json) -> list[Json]:
    return stored["learner"]["gradient_booster"]["model"]["trees"]


def _is_leaf(tree: Json) -> Array:
    return np.less(tree["left_children"], 0)
