"""The peers, each set up as its own manual advises, around one LightGBM that is tuned inside the training rows."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import DemographicParity, EqualizedOdds, ExponentiatedGradient
from lightgbm import LGBMClassifier
from oxonfair import DataDict, FairPredictor, group_metrics
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split
from sklearn.preprocessing import OrdinalEncoder

from fairgenml.datasets import Dataset

_CANDIDATES = [
    {"num_leaves": [31], "learning_rate": [0.1]},
    {"num_leaves": [16], "learning_rate": [0.1]},
    {"num_leaves": [6], "learning_rate": [0.05]},
]
_FEWEST_ROWS = 100  # a smaller intersection seldom has the 30 held-out rows that a scored gap needs

logging.getLogger("oxonfair").setLevel(logging.ERROR)


@dataclass(frozen=True)
class Problem:
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    X_test: np.ndarray
    test_groups: np.ndarray
    learner: LGBMClassifier
    groups_are_inputs: bool

    @classmethod
    def of(cls, train: Dataset, test: Dataset, groups_are_inputs: bool) -> Problem:
        text = list(train.X.select_dtypes(exclude="number"))
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan).fit(train.X[text])
        X, X_test = (
            np.hstack([encoder.transform(part.X[text]), part.X.drop(columns=text)]) if text else part.X.to_numpy(float)
            for part in (train, test)
        )
        plain = LGBMClassifier(categorical_column=list(range(len(text))), verbosity=-1, random_state=0)
        shuffled = StratifiedKFold(3, shuffle=True, random_state=0)  # bank's rows are in order of time
        search = GridSearchCV(plain, _CANDIDATES, scoring="neg_log_loss", cv=shuffled, refit=False)
        best = search.fit(X, train.y).best_params_
        groups, test_groups = _intersections(train, test)
        return cls(X, train.y.to_numpy(), groups, X_test, test_groups, plain.set_params(**best), groups_are_inputs)


def _intersections(train: Dataset, test: Dataset) -> list[np.ndarray]:
    """The peers fail on a group that has one label only, so such groups and the smallest join the largest."""
    names = [pd.Series(list(map(str, part.s.itertuples(index=False, name=None)))) for part in (train, test)]
    counts = pd.crosstab(names[0], train.y.to_numpy())
    kept = counts[(counts.sum(axis=1) >= _FEWEST_ROWS) & (counts.min(axis=1) >= 5)].sum(axis=1)
    return [kept.sort_values(ascending=False).index.get_indexer(each).clip(0) for each in names]


def lightgbm(problem: Problem, metric: str, bound: float) -> np.ndarray:
    return clone(problem.learner).fit(problem.X, problem.y).predict(problem.X_test)


def exponentiated_gradient(problem: Problem, metric: str, bound: float) -> np.ndarray:
    """fairlearn bounds each group's distance from the overall rate, so half the bound limits highest minus lowest."""
    moment = {"dp": DemographicParity, "eo": EqualizedOdds}[metric](difference_bound=bound / 2)
    reduction = ExponentiatedGradient(problem.learner, moment)
    return reduction.fit(problem.X, problem.y, sensitive_features=problem.groups).predict(
        problem.X_test, random_state=0
    )


def threshold_optimizer(problem: Problem, metric: str, bound: float) -> np.ndarray:
    """It relaxes demographic parity by `tol`; equalized odds it can only aim to meet exactly."""
    learner, (X, y, groups) = _fit_and_hold_out(problem)
    goal = {"constraints": "demographic_parity", "tol": bound} if metric == "dp" else {"constraints": "equalized_odds"}
    optimizer = ThresholdOptimizer(estimator=learner, prefit=True, predict_method="predict_proba", **goal)
    optimizer.fit(X, y, sensitive_features=groups)
    return optimizer.predict(problem.X_test, sensitive_features=problem.test_groups, random_state=0)


def oxonfair(problem: Problem, metric: str, bound: float) -> np.ndarray:
    """Where the task withholds the attribute, a second LightGBM infers it."""
    learner, (X, y, groups) = _fit_and_hold_out(problem)
    gap = {"dp": group_metrics.pos_pred_rate.max_diff, "eo": group_metrics.equalized_odds_max}[metric]
    if problem.groups_are_inputs:
        band = _bands(problem)
        X, X_test = np.column_stack([X, band[groups]]), np.column_stack([problem.X_test, band[problem.test_groups]])
        predictor = FairPredictor(
            lambda rows: learner.predict_proba(rows[:, :-1]),
            DataDict(y, X, groups),
            inferred_groups=lambda rows: np.eye(band.max() + 1)[rows[:, -1].astype(int)],
            threshold=0,
        )
    else:
        X_test, inferrer = problem.X_test, clone(problem.learner).fit(*_split(problem)[:5:4])
        predictor = FairPredictor(learner, DataDict(y, X, groups), inferred_groups=inferrer)
    predictor.fit(group_metrics.accuracy, gap, bound)
    return predictor.predict(DataDict(np.zeros(len(X_test)), X_test, problem.test_groups))


def _bands(problem: Problem) -> np.ndarray:
    """OxonFair's grid is exponential in the groups, and takes minutes on six.

    So groups of like base rate share one of four thresholds, while the bound is still taken over all groups.
    """
    rates = np.bincount(problem.groups, problem.y) / np.bincount(problem.groups)
    return KMeans(min(4, len(rates)), n_init=10, random_state=0).fit_predict(np.sqrt(rates)[:, None])


def _split(problem: Problem) -> list[np.ndarray]:
    strata = 2 * problem.groups + problem.y
    return train_test_split(problem.X, problem.y, problem.groups, test_size=0.3, stratify=strata, random_state=0)


def _fit_and_hold_out(problem: Problem) -> tuple[LGBMClassifier, list[np.ndarray]]:
    """Thresholds are set on rows that the learner has not seen."""
    parts = _split(problem)
    return clone(problem.learner).fit(parts[0], parts[2]), parts[1::2]


PEERS: dict[str, Callable[[Problem, str, float], np.ndarray]] = {
    "LightGBM": lightgbm,
    "ExponentiatedGradient": exponentiated_gradient,
    "ThresholdOptimizer": threshold_optimizer,
    "OxonFair": oxonfair,
}
