"""The most accurate model under a bound, against other fairness libraries: python benchmarks/peers.py --out DIR

The cases are those of census.py, on its first draw. Each peer also runs with tighter bounds, so that the systems can
be compared at an equal true gap. Each run is kept in DIR. Run census.py first with the same DIR and budget, and its
searches are reused.

Each peer is set up as its own manual advises, around one LightGBM that is tuned inside the training rows. It is fitted
to a problem and a bound, and returns the function that decides the test rows. The manuals ask that thresholds be set
on rows that the learner has not seen. Out-of-fold scores give that with no row held back.
"""

from __future__ import annotations

import argparse
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import census
import numpy as np
import pandas as pd
from census import CASES, Case
from common import Figures
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import DemographicParity, EqualizedOdds, ExponentiatedGradient
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, clone
from sklearn.cluster import KMeans
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import OrdinalEncoder
from tasks import census_split

from fairgenml.datasets import Dataset

Decide = Callable[[], np.ndarray]

_CANDIDATES: list[dict[str, Any]] = [
    {"num_leaves": 31},
    {"num_leaves": 12, "n_estimators": 150, "colsample_bytree": 0.4, "cat_smooth": 30, "max_cat_threshold": 128},
    {"num_leaves": 6, "learning_rate": 0.05},
]
_FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)  # shuffled, as bank's rows are in order of time
_FEWEST_ROWS = 100  # a smaller intersection seldom has the 30 held-out rows that a scored gap needs
_MOST_BANDS = 4  # OxonFair tries 30 thresholds for each group in every combination
_CONSTRAINTS = {"dp": "demographic_parity", "eo": "equalized_odds"}
# The shares of the bound that a peer is given in turn. Setting thresholds anew takes a second, and refitting a minute.
FACTORS = (1, 0.9, 0.75, 0.5, 0.25, 0.1)
REFIT_FACTORS = (1, 0.5, 0.1)
UNBOUNDED = "LightGBM"


@dataclass(frozen=True, eq=False)
class Problem:
    """The rows as the peers take them, with the tuned LightGBM fitted to all training rows."""

    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    X_test: np.ndarray
    test_groups: np.ndarray
    groups_are_inputs: bool
    learner: LGBMClassifier
    out_of_fold: np.ndarray  # a column of probabilities for each class

    @classmethod
    def of(cls, train: Dataset, test: Dataset, groups_are_inputs: bool) -> Problem:
        text = list(train.X.select_dtypes(exclude="number"))
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan).fit(train.X[text])
        X, X_test = (
            np.hstack([encoder.transform(part.X[text]), part.X.drop(columns=text)]) if text else part.X.to_numpy(float)
            for part in (train, test)
        )
        y = train.y.to_numpy()
        plain = LGBMClassifier(categorical_column=list(range(len(text))), n_jobs=1, verbosity=-1, random_state=0)
        learners = [clone(plain).set_params(**candidate) for candidate in _CANDIDATES]
        scores = [_out_of_fold(learner, X, y) for learner in learners]
        best = np.argmin([log_loss(y, each) for each in scores])
        groups, test_groups = _intersections(train, test)
        return cls(X, y, groups, X_test, test_groups, groups_are_inputs, learners[best].fit(X, y), scores[best])

    @cached_property
    def test_scores(self) -> np.ndarray:
        return np.asarray(self.learner.predict_proba(self.X_test))


def _out_of_fold(learner: LGBMClassifier, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return cross_val_predict(learner, X, y, cv=_FOLDS, method="predict_proba")


def _intersections(train: Dataset, test: Dataset) -> list[np.ndarray]:
    """The peers fail on a group that has one label only, so such groups and the smallest join the largest."""
    names = [pd.Series(list(map(str, part.s.itertuples(index=False, name=None)))) for part in (train, test)]
    counts = pd.crosstab(names[0], train.y.to_numpy())
    kept = counts[(counts.sum(axis=1) >= _FEWEST_ROWS) & (counts.min(axis=1) >= 5)].sum(axis=1)
    return [kept.sort_values(ascending=False).index.get_indexer(each).clip(0) for each in names]


def lightgbm(problem: Problem, metric: str, bound: float) -> Decide:
    return lambda: problem.test_scores.argmax(axis=1)


def exponentiated_gradient(problem: Problem, metric: str, bound: float) -> Decide:
    """fairlearn bounds each group's distance from the overall rate, so half the bound limits highest minus lowest."""
    moment = {"dp": DemographicParity, "eo": EqualizedOdds}[metric](difference_bound=bound / 2)
    reduction = ExponentiatedGradient(clone(problem.learner), moment)
    reduction.fit(problem.X, problem.y, sensitive_features=problem.groups)
    return lambda: reduction.predict(problem.X_test, random_state=0)


class _GivenScores(BaseEstimator):
    """Stands for the learner where the rows are already its probabilities."""

    def fit(self, scores: np.ndarray, y: np.ndarray) -> _GivenScores:
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, scores: np.ndarray) -> np.ndarray:
        return scores


def threshold_optimizer(problem: Problem, metric: str, bound: float) -> Decide:
    """It relaxes demographic parity by `tol`; equalized odds it can only aim to meet exactly."""
    optimizer = ThresholdOptimizer(
        estimator=_GivenScores(),
        constraints=_CONSTRAINTS[metric],
        predict_method="predict_proba",
        tol=bound if metric == "dp" else None,
    )
    optimizer.fit(problem.out_of_fold, problem.y, sensitive_features=problem.groups)
    return lambda: optimizer.predict(problem.test_scores, sensitive_features=problem.test_groups, random_state=0)


def error_parity(problem: Problem, metric: str, bound: float) -> Decide:
    """Its tolerance is the largest difference between two groups, as the bound is."""
    from error_parity import RelaxedThresholdOptimizer

    optimizer = RelaxedThresholdOptimizer(
        predictor=lambda scores: scores[:, 1], constraint=_CONSTRAINTS[metric], tolerance=bound, seed=0
    )
    optimizer.fit(problem.out_of_fold, problem.y, group=problem.groups)
    return lambda: optimizer(problem.test_scores, group=problem.test_groups)


def oxonfair(problem: Problem, metric: str, bound: float) -> Decide:
    """It picks the bound's point on a frontier, which serves every bound."""
    from oxonfair import DataDict, group_metrics

    predictor, gap, test_rows = _oxonfair_frontier(problem, metric)
    predictor.fit(group_metrics.accuracy, gap, bound, recompute=False)
    return lambda: predictor.predict(DataDict(np.zeros(len(problem.X_test)), test_rows(), problem.test_groups))


@cache
def _oxonfair_frontier(problem: Problem, metric: str) -> tuple[Any, Any, Callable[[], np.ndarray]]:
    """Each band of groups gets a threshold. Where the task withholds the groups, a second LightGBM infers the band.

    OxonFair is given rows that hold the learner's two probabilities, and then the probability of each band.
    """
    from oxonfair import DataDict, FairPredictor, group_metrics

    logging.getLogger("oxonfair").setLevel(logging.ERROR)
    gap = group_metrics.pos_pred_rate.max_diff if metric == "dp" else group_metrics.equalized_odds_max
    band = _bands(problem)
    if problem.groups_are_inputs:
        membership, inferrer = np.eye(band.max() + 1)[band[problem.groups]], None
    else:
        inferrer = clone(problem.learner).fit(problem.X, band[problem.groups])
        membership = _out_of_fold(inferrer, problem.X, band[problem.groups])

    @cache
    def test_rows() -> np.ndarray:
        known = np.eye(band.max() + 1)[band[problem.test_groups]]
        return np.hstack([problem.test_scores, known if inferrer is None else inferrer.predict_proba(problem.X_test)])

    predictor = FairPredictor(
        lambda rows: rows[:, :2].copy(),
        DataDict(problem.y, np.hstack([problem.out_of_fold, membership]), problem.groups),
        inferred_groups=lambda rows: rows[:, 2:].copy(),
        **({"threshold": 0} if inferrer is None else {}),  # known bands need no further class for "uncertain"
    )
    return predictor.fit(group_metrics.accuracy, gap, 1), gap, test_rows


def _bands(problem: Problem) -> np.ndarray:
    """OxonFair's grid is exponential in the groups, and takes minutes on five.

    So groups of like base rate share one of four thresholds, while the bound is still taken over all groups.
    """
    rates = np.bincount(problem.groups, problem.y) / np.bincount(problem.groups)
    return KMeans(min(_MOST_BANDS, len(rates)), n_init=10, random_state=0).fit_predict(np.sqrt(rates)[:, None])


PEERS: dict[str, Callable[[Problem, str, float], Decide]] = {
    "ExponentiatedGradient": exponentiated_gradient,
    "ThresholdOptimizer": threshold_optimizer,
    "error-parity": error_parity,
    "OxonFair": oxonfair,
    "LightGBM": lightgbm,
}
SYSTEMS = ("fairgenml", *PEERS)


@cache
def tuned(case: Case) -> tuple[Problem, float]:
    """With the CPU seconds that the tuning took. A peer's time includes them, as fairgenml's includes the search."""
    train, population = census_split(case.attributes, 0, case.are_inputs)
    started = time.process_time()
    return Problem.of(train, population, case.are_inputs), time.process_time() - started


def run_peer(peer: str, case: Case, factor: float) -> Figures:
    (problem, tuning), started = tuned(case), time.process_time()
    decide = PEERS[peer](problem, case.metric, factor * case.bound)
    seconds = tuning + time.process_time() - started
    return census.score(case, decide()) | {"cpu_seconds": seconds}


def is_due(peer: str, case: Case, factor: float, earlier: list[Figures]) -> bool:
    if peer == "ExponentiatedGradient":  # it refits for every bound, so it stops at the first that it truly keeps
        kept = any((run["system"], run["case"], run["excess"]) == (peer, case.name, 0) for run in earlier)
        return factor in REFIT_FACTORS and not kept
    if peer == "OxonFair":  # its grid is exponential in the groups, and four bands for eight would misrepresent it
        return len(case.attributes) == 1
    return factor == 1 or peer != UNBOUNDED


def run_all(out: Path, systems: list[str], cases: list[str], factors: list[float], seconds: float) -> pd.DataFrame:
    """A row for each run. `factor` is the share of the bound that the system was asked for."""
    runs: list[Figures] = []
    if "fairgenml" in systems:
        runs += census.run_fairgenml(out, seconds, 1, cases).assign(system="fairgenml", factor=1).to_dict("records")
    for factor in sorted({1, *factors}, reverse=True):
        for case in (CASES[name] for name in cases):
            for peer in (name for name in systems if name in PEERS and is_due(name, case, factor, runs)):
                run = census.kept_run(out, case, 0, f"{peer}_x{factor:g}", partial(run_peer, peer, case, factor))
                took = f"{run['cpu_seconds']:.0f} CPU s"
                print(f"{case.title}, {peer} × {factor:g}: {census.describe(run)}; {took}", flush=True)
                runs.append(run | {"system": peer, "factor": factor})
    return pd.DataFrame(runs)


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))


def census_table(runs: pd.DataFrame, cell: Callable[[pd.DataFrame], str], last: dict[str, list[str]]) -> str:
    """A cell for the runs of each case and system, and then the `last` rows."""
    cells = {key: cell(own) for key, own in runs.groupby(["case", "system"])}
    systems = runs["system"].unique()
    rows = [
        [CASES[case].title, *(cells.get((case, system), "not run") for system in systems)]
        for case in runs["case"].unique()
    ]
    return markdown(["Case", *systems], [*rows, *([name, *row] for name, row in last.items())])


def table_as_asked(runs: pd.DataFrame) -> str:
    def cell(own: pd.DataFrame) -> str:
        run = own.iloc[0]
        return f"{run['accuracy']:.3f} at " + (f"**{run['gap']:.3f}**" if run["excess"] else f"{run['gap']:.3f}")

    def times(own: pd.DataFrame) -> str:
        column, unit = ("seconds", "s") if own["system"].iloc[0] == "fairgenml" else ("cpu_seconds", "CPU s")
        return " to ".join(dict.fromkeys(f"{each:.0f}" for each in own[column].agg(["min", "max"]))) + f" {unit}"

    runs = runs[runs["factor"] == 1]
    systems = [own for _, own in runs.groupby("system", sort=False)]
    last = {
        "Mean accuracy": [f"{own['accuracy'].mean():.3f}" for own in systems],
        "Bounds kept": [f"{(own['excess'] == 0).sum()} of {len(own)}" for own in systems],
        "Mean excess": [f"{own['excess'].mean():.3f}" for own in systems],
        "Time to fit": [times(own) for own in systems],
    }
    return census_table(runs, cell, last)


def table_in_hindsight(runs: pd.DataFrame) -> str:
    def cell(own: pd.DataFrame) -> str:
        kept = own[own["excess"] == 0]
        if kept.empty:
            return f"none (closest {own['gap'].min():.3f})"
        run = kept.loc[kept["accuracy"].idxmax()]
        tightened = "" if run["factor"] == 1 else f" (× {run['factor']:g})"
        return f"{run['accuracy']:.3f} at {run['gap']:.3f}{tightened}"

    runs = runs[runs["system"] != UNBOUNDED]
    excesses = [own.groupby("case")["excess"].min() for _, own in runs.groupby("system", sort=False)]
    return census_table(runs, cell, {"Bounds kept": [f"{(each == 0).sum()} of {len(each)}" for each in excesses]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--seconds", type=float, default=60, help="fairgenml's budget")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument(
        "--tighten", type=float, nargs="*", choices=FACTORS, default=FACTORS, help="shares of the bound"
    )
    arguments = parser.parse_args()
    runs = run_all(arguments.out, arguments.systems, arguments.cases, arguments.tighten, arguments.seconds)
    print("\nAccuracy at the true gap, given the bound as it is. Bold breaks the bound.\n")
    print(table_as_asked(runs))
    print("\nThe most accurate run that truly keeps the bound, and the share of the bound that it was given.\n")
    print(table_in_hindsight(runs))


if __name__ == "__main__":
    main()
