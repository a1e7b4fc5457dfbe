"""Fitted scikit-learn classifiers, stored with skops: any at all, and those of which more is known."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from fairgenml._types import Array
from fairgenml.data._preparation import Preparation
from fairgenml.learners._layout import Layout
from fairgenml.learners._skops import dump_estimator, load_estimator
from fairgenml.learners.fitted._arrays import FittedLinear
from fairgenml.learners.fitted._base import Explained, FittedLearner
from fairgenml.learners.fitted._boosters import FittedLightGBM, FittedXGBoost, predict_lightgbm
from fairgenml.learners.fitted._contributions import Contributions
from fairgenml.learners.fitted._neighbours import Electorate
from fairgenml.learners.fitted._trees import Tree, lightgbm_booster

if TYPE_CHECKING:
    from fairgenml.learners.fitted._graph import Graph, Tensor

_ROWS_AT_THE_ROOT = 2**30  # LightGBM counts rows in whole numbers, and a forest's are weighted
_UNUSUAL_LIGHTGBM = re.compile(r"^(average_output|is_linear=1|\[zero_as_missing: 1\])$", re.MULTILINE)


class FittedSklearn(FittedLearner):
    """Any scikit-learn classifier. One of a known family is explained and exported as that family is."""

    kind = "sklearn"

    @staticmethod
    def of(estimator: Any, preparation: Preparation | None, layout: Layout | None = None) -> FittedSklearn:
        name = class_name(estimator)
        if name in ("sklearn.RandomForestClassifier", "sklearn.ExtraTreesClassifier"):
            return FittedForest(estimator, preparation, layout)
        if name == "sklearn.KNeighborsClassifier" and estimator.weights in ("uniform", "distance"):
            euclidean = estimator.effective_metric_ == "euclidean"
            return (FittedNeighbours if euclidean else FittedSklearn)(estimator, preparation, layout)
        return FittedSklearn(estimator, preparation, layout)

    @property
    def explained(self) -> Explained:
        return self._twin.explained if self._twin else super().explained

    def contributions(self, matrix: Array, reference: Array) -> Contributions:
        return self._twin.contributions(matrix, reference) if self._twin else super().contributions(matrix, reference)

    def export(self, graph: Graph, matrix: Tensor) -> Tensor:
        return self._twin.export(graph, matrix) if self._twin else super().export(graph, matrix)

    def dump(self) -> bytes:
        return dump_estimator(self.estimator)

    @classmethod
    def load(cls, content: bytes, preparation: Preparation | None, trusted: Collection[str]) -> FittedSklearn:
        return cls.of(load_estimator(content, trusted), preparation)

    def _predict(self, prepared: Array) -> Array:
        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(prepared)[:, 1]
        return expit(self.estimator.decision_function(prepared))

    @cached_property
    def _twin(self) -> FittedLearner | None:
        """The same function as a learner of ours, unless a setting makes it another."""
        own, steps = self.estimator, (self.preparation, self.layout and self.layout._replace(named=False))
        match class_name(own):
            case "sklearn.LogisticRegression" if getattr(own, "multi_class", None) != "multinomial":
                return FittedLinear(np.append(own.intercept_, own.coef_[0]).astype(float), *steps)
            case "lightgbm.LGBMClassifier":
                text = own.booster_.model_to_string()  # which has each setting under one name, whatever alias gave it
                usual = "\nobjective=binary sigmoid:1\n" in text and not _UNUSUAL_LIGHTGBM.search(text)
                return FittedLightGBM(own.booster_, *steps) if usual else None
            case "xgboost.XGBClassifier" if own.objective == "binary:logistic" and own.booster in (None, "gbtree"):
                usual = own.feature_types is None and np.isnan(own.missing) and not own.early_stopping_rounds
                return FittedXGBoost(own.get_booster(), *steps) if usual else None
        return None


class FittedForest(FittedSklearn):
    """A random forest, or extremely randomised trees. LightGBM works out its exact contributions."""

    explained = Explained(exact=True, by_reference=False)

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
        return [np.ascontiguousarray(each.tree_.value[:, 0, 1]) for each in self.estimator.estimators_]

    @cached_property
    def _booster(self) -> Any:
        texts = []
        for tree, member in zip(self.trees(), self.estimator.estimators_, strict=True):
            weights, split = member.tree_.weighted_n_node_samples, member.tree_.children_left >= 0
            sizes = np.maximum(np.rint(weights / weights[0] * _ROWS_AT_THE_ROOT), 1).astype(int)
            texts.append(tree.to_lightgbm(sizes[split], sizes[~split]))
        return lightgbm_booster(texts, self.estimator.n_features_in_)


class FittedNeighbours(FittedSklearn):
    """k-nearest neighbours by Euclidean distance, of which scikit-learn only keeps the rows."""

    def _predict(self, prepared: Array) -> Array:
        return self._electorate.vote(np.asarray(prepared))

    @cached_property
    def _electorate(self) -> Electorate:
        own = self.estimator
        return Electorate(np.asfortranarray(own._fit_X), own._y == 1, own.n_neighbors, own.weights == "distance")


def class_name(estimator: Any) -> str:
    """With its package, so that a user's subclass is not taken for it."""
    return f"{type(estimator).__module__.partition('.')[0]}.{type(estimator).__name__}"
