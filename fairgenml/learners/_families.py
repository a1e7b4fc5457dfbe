"""A user's current classifier as one of our learners, so that a search can start from its settings."""

from __future__ import annotations

import math
from typing import Any

from fairgenml._plain import plain
from fairgenml._types import Json
from fairgenml.learners._base import Shape

_FAMILIES = {
    "LGBMClassifier": "lightgbm",
    "HistGradientBoostingClassifier": "lightgbm",
    "XGBClassifier": "xgboost",
    "LogisticRegression": "logistic_regression",
    "RandomForestClassifier": "random_forest",
    "ExtraTreesClassifier": "extra_trees",
    "KNeighborsClassifier": "knn",
}
_WRAPPERS = ("FrozenEstimator", "FixedThresholdClassifier", "TunedThresholdClassifierCV", "CalibratedClassifierCV")
_LIGHTGBM_NAMES = {  # for those of scikit-learn's histogram boosting
    "max_iter": "n_estimators",
    "max_leaf_nodes": "num_leaves",
    "min_samples_leaf": "min_child_samples",
    "l2_regularization": "reg_lambda",
    "max_features": "colsample_bytree",
}
_XGBOOST_DEFAULTS = {"n_estimators": 100, "learning_rate": 0.3, "max_depth": 6}  # its estimator shows them as None


def family_of(estimator: Any) -> str | None:
    return _FAMILIES.get(type(innermost(estimator)).__name__)


def settings_of(estimator: Any, shape: Shape) -> Json:
    """Its hyperparameters under our names. The caller keeps those that it searches, within their ranges."""
    family, own = family_of(estimator), innermost(estimator).get_params(deep=False)
    own = {name: plain(value) for name, value in own.items() if value is not None}
    if family == "xgboost":
        return _XGBOOST_DEFAULTS | own
    if family == "lightgbm":
        own = {_LIGHTGBM_NAMES.get(name, name): value for name, value in own.items()}
        if own.get("max_depth", 0) > 0:
            own["num_leaves"] = min(own.get("num_leaves", math.inf), 2 ** own["max_depth"])
    elif family in ("random_forest", "extra_trees"):
        tried = own.get("max_features", 1.0)
        tried = {"sqrt": round(math.sqrt(shape.width)), "log2": round(math.log2(shape.width))}.get(tried, tried)
        drawn, leaf = own.get("max_samples", 1.0), own["min_samples_leaf"]
        own["max_features"] = round(tried / shape.width, 3) if isinstance(tried, int) else tried
        own["max_samples"] = round(drawn / shape.rows, 3) if isinstance(drawn, int) else drawn
        own["min_samples_leaf"] = leaf if isinstance(leaf, int) else math.ceil(leaf * shape.rows)
    return own


def innermost(estimator: Any) -> Any:
    if type(estimator).__name__ in _WRAPPERS:
        return innermost(estimator.estimator)
    return innermost(estimator.steps[-1][1]) if hasattr(estimator, "steps") else estimator
