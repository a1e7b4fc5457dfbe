"""scikit-learn's random forest and extremely randomised trees."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fairgenml._types import Array, Json
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.learners._base import Choice, FittedLearner, Learner, Range, Shape, Space, TrainingSet
from fairgenml.learners._lightgbm import predict_lightgbm
from fairgenml.learners._log_odds import Contributions
from fairgenml.learners._sklearn import FittedSklearn
from fairgenml.learners._trees import Tree, lightgbm_booster

if TYPE_CHECKING:
    from fairgenml.learners._graph import Graph, Tensor

_TREES_A_STEP = 25  # between two looks at the deadline
_ROWS_AT_THE_ROOT = 2**30  # LightGBM counts rows in whole numbers, and a forest's are weighted


class RandomForest(Learner):
    """A random forest, grown a few trees at a time so that it can stop at the deadline."""

    name = "random_forest"
    preprocessing = ("imputer", "encoder")
    slow_imports = ("sklearn.ensemble",)
    _class_name = "RandomForestClassifier"
    baseline_classes = (_class_name,)
    obeys_monotone = takes_weights = True
    _split_cost = 3e-9

    def space(self, shape: Shape) -> Space:
        return {
            "n_estimators": Range(20, 400, log=True),
            "max_features": Range(min(0.05, self._usual_features(shape)), 0.8, log=True),
            "min_samples_leaf": Range(FEWEST_PEOPLE, int(np.clip(shape.rows // 40, 10, 100)), log=True),
            "max_samples": Range(min(0.2, self._usual_samples(shape)), 1.0, log=True),
            "criterion": Choice(("gini", "entropy")),
        }

    def starts(self, shape: Shape) -> list[Json]:
        return [
            {
                "n_estimators": 40 if shape.rows > 3_000 else 80,
                "max_features": self._usual_features(shape),
                "min_samples_leaf": FEWEST_PEOPLE,
                "max_samples": self._usual_samples(shape),
                "criterion": "gini",
            }
        ]

    def cost(self, params: Json, shape: Shape) -> float:
        drawn = max(shape.rows * params["max_samples"], 2)
        # A column of numbers costs far more to split than a one-hot indicator.
        tried = (shape.width + 5 * shape.columns) * params["max_features"]
        splitting = self._split_cost * drawn * math.log2(drawn) * tried
        return params["n_estimators"] * (1.1e-3 + splitting + 6e-8 * shape.rows)

    def fit(self, training: TrainingSet, params: Json) -> FittedLearner:
        from sklearn import ensemble

        preparation, dense, y = training.prepare()
        forest = getattr(ensemble, self._class_name)(bootstrap=True, warm_start=True, random_state=training.seed)
        forest.set_params(monotonic_cst=training.directions(preparation), **params)
        for grown in range(0, params["n_estimators"], _TREES_A_STEP):
            training.check_deadline()
            forest.set_params(n_estimators=min(grown + _TREES_A_STEP, params["n_estimators"]))
            forest.fit(dense, y, training.weights)
        return FittedForest(forest, preparation)

    def adopted(self, settings: Json, shape: Shape) -> Json:
        """scikit-learn takes each of these as a count or as a share, and the space has only one of the two."""
        tried = settings.get("max_features", 1.0)
        tried = {"sqrt": round(math.sqrt(shape.width)), "log2": round(math.log2(shape.width))}.get(tried, tried)
        drawn, leaf = settings.get("max_samples", 1.0), settings["min_samples_leaf"]
        return settings | {
            "max_features": round(tried / shape.width, 3) if isinstance(tried, int) else tried,
            "max_samples": round(drawn / shape.rows, 3) if isinstance(drawn, int) else drawn,
            "min_samples_leaf": leaf if isinstance(leaf, int) else math.ceil(leaf * shape.rows),
        }

    @staticmethod
    def _usual_features(shape: Shape) -> float:
        return round(min(0.8, 1.5 / math.sqrt(shape.width)), 3)

    @staticmethod
    def _usual_samples(shape: Shape) -> float:
        return float(f"{min(1.0, 4_000 / shape.rows):.2g}")


class ExtraTrees(RandomForest):
    """Extremely randomised trees, with the random forest's hyperparameters."""

    name = "extra_trees"
    _class_name = "ExtraTreesClassifier"
    baseline_classes = (_class_name,)
    _split_cost = 2e-9


class FittedForest(FittedSklearn):
    """Either kind of forest. LightGBM works out its exact contributions, from a copy of its trees."""

    has_exact_contributions = True

    def trees(self) -> list[Tree]:
        """Their sum is the score."""
        trees = [Tree.from_sklearn(each.tree_) for each in self.estimator.estimators_]
        return [tree._replace(leaves=tree.leaves / len(trees)) for tree in trees]

    def _predict(self, prepared: Array) -> Array:
        """As the forest does, without the milliseconds of its checks, and always adding in one order."""
        rows, members = np.asarray(prepared, np.float32), self.estimator.estimators_
        if rows.shape[1] != self.estimator.n_features_in_:  # a tree would read outside the row
            raise ValueError("a forest has other columns than its preprocessing gives")
        total = np.zeros(len(rows))
        for member, shares in zip(members, self._shares, strict=True):
            total += shares.take(member.tree_.apply(rows))
        return total / len(members)

    def _shapley(self, prepared: Array, reference: Array) -> Contributions:
        return Contributions.from_library(predict_lightgbm(self._booster, np.asarray(prepared), pred_contrib=True))

    def _link(self, margin: Array) -> Array:
        return margin

    def _export(self, graph: Graph, prepared: Tensor) -> Tensor:
        return graph.sum_of_trees(prepared, self.trees())

    @cached_property
    def _shares(self) -> list[Array]:
        """For each tree, each node's share of the positive class."""
        return [np.ascontiguousarray(each.tree_.value[:, 0, 1]) for each in self.estimator.estimators_]

    @cached_property
    def _booster(self) -> Any:
        texts = []
        for tree, member in zip(self.trees(), self.estimator.estimators_, strict=True):
            weights, split = member.tree_.weighted_n_node_samples, member.tree_.children_left >= 0
            sizes = np.maximum(np.rint(weights / weights[0] * _ROWS_AT_THE_ROOT), 1).astype(int)
            texts.append(tree.to_lightgbm(sizes[split], sizes[~split]))
        return lightgbm_booster(texts, self.estimator.n_features_in_)
