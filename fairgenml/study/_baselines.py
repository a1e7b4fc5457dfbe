"""The methods to compare with: plain LightGBM, and fairlearn's two around it."""

from __future__ import annotations

import json
from difflib import get_close_matches
from typing import Any

import numpy as np

from fairgenml._errors import notice
from fairgenml._types import Array, Json
from fairgenml.study._outcome import Outcome, Selection, Split

CONSTRAINTS = {"dp": "demographic_parity", "eo": "equalized_odds"}


def apply_baseline(setup: Json, split: Split, seed: int) -> Outcome:
    from fairlearn import postprocessing, reductions
    from lightgbm import LGBMClassifier

    data, X_test = split.encoded(setup.get("use_sensitive", False))
    X, y = data.matrix, data.y.astype(int)
    categorical = [position for position, column in enumerate(data.columns) if column.categories]
    defaults = {"random_state": seed, "n_jobs": 1, "verbosity": -1, "categorical_column": categorical}
    learner: Any = LGBMClassifier(**defaults | setup.get("params", {}))
    groups, test_groups = (
        np.array([json.dumps(row) for row in part.s.astype(object).to_numpy().tolist()])
        for part in (split.train, split.test)
    )
    constraint = setup.get("constraint", "dp")
    if setup["method"] == "lightgbm":
        predictions, scores = learner.fit(X, y).predict(X_test), learner.predict_proba(X_test)[:, 1]
    elif setup["method"] == "threshold_optimizer":
        groups, test_groups = _with_both_labels(groups, y, test_groups)
        optimizer = postprocessing.ThresholdOptimizer(
            estimator=learner, constraints=CONSTRAINTS[constraint], predict_method="predict_proba"
        ).fit(X, y, sensitive_features=groups)
        predictions = optimizer.predict(X_test, sensitive_features=test_groups, random_state=seed)
        scores = optimizer.estimator_.predict_proba(X_test)[:, 1]
    else:
        moment = reductions.DemographicParity if constraint == "dp" else reductions.EqualizedOdds
        reduction = reductions.ExponentiatedGradient(learner, moment(difference_bound=setup.get("bound", 0.01)))
        predictions = reduction.fit(X, y, sensitive_features=groups).predict(X_test, random_state=seed)
        members = ((reduction.predictors_[index], weight) for index, weight in reduction.weights_.items() if weight)
        scores = np.sum([weight * _positive_probability(member, X_test) for member, weight in members], axis=0)
    return Outcome(predictions, scores, "lightgbm", Selection.of_all(data))


def unknown_params(params: Json) -> dict[str, str]:
    """Those that LightGBM would pass over in silence, each with the reason."""
    if not params:
        return {}
    from lightgbm import LGBMClassifier
    from lightgbm.basic import _ConfigAliases

    known = {*LGBMClassifier().get_params()}.union(*_ConfigAliases._get_all_param_aliases().values())
    return {
        name: f"LightGBM has no such parameter, and its nearest is {get_close_matches(name, sorted(known), 1, 0)[0]}"
        for name in params
        if name not in known
    }


def _with_both_labels(groups: Array, y: Array, test_groups: Array) -> tuple[Array, Array]:
    """ThresholdOptimizer fails on a group with one label, and refuses everyone in a group that it has not seen."""
    usable = np.intersect1d(groups[y == 0], groups[y == 1])
    others = np.setdiff1d(np.union1d(groups, test_groups), usable)
    if not len(others) or not len(usable):
        return groups, test_groups
    largest = max(usable, key=lambda group: np.count_nonzero(groups == group))
    notice(
        f"threshold_optimizer needs both labels among a group's training rows, so {len(others):,} group(s) get the "
        "largest group's threshold."
    )
    return np.where(np.isin(groups, others), largest, groups), np.where(
        np.isin(test_groups, others), largest, test_groups
    )


def _positive_probability(member: Any, X: Array) -> Array:
    """A member of fairlearn's mixture may have seen one class only."""
    return member.predict_proba(X) @ member.classes_
