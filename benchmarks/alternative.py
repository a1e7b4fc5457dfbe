"""The search for a less discriminatory alternative: python benchmarks/alternative.py PART ...

`proxy` and `shuffled` read the US mortgages that docs/benchmarks.md describes. `margins` needs no data.
"""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from common import doubts_its_bound, run_parts
from lightgbm import LGBMClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier
from tasks import invented, read_parquet
from threadpoolctl import threadpool_limits

from fairgenml import FairAutoML, audit

ATTRIBUTES = ["race", "ethnicity", "sex"]
CONTROLS = {"race": "White", "ethnicity": "NonHispanic", "sex": "Male"}
MONOTONE = {"debt_to_income_ratio_std": 1, "loan_to_value_ratio_std": 1, "income_std": -1}
CASES = {  # the attributes, whether the added column is there, and the settings that differ
    "race": (["race"], True, {}),
    "race, no reference": (["race"], True, {"reference": None}),
    "three attributes": (ATTRIBUTES, True, {}),
    "race, monotone": (["race"], True, {"monotone": MONOTONE, "max_loss": {"auc": 0.02}}),
    "race, no added column": (["race"], False, {}),
    "race, no added column, 0.03": (["race"], False, {"max_loss": {"auc": 0.03}}),
    "race, groups in training": (["race"], True, {"train_on_groups": True}),
}


def mortgages(seed: int) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame]:
    """Shuffled, with a column `tract` that is two standard deviations higher for Black applicants."""
    table = read_parquet("hmda").sample(frac=1, random_state=seed)
    y, X = table.pop("high_priced"), table.select_dtypes("number").copy()
    X["tract"] = 2.0 * (table["race"] == "Black") + np.random.default_rng(seed).normal(size=len(y))
    return X, y, table[ATTRIBUTES]


def lender(seconds: float, seed: int, attributes: list[str], **settings: object) -> FairAutoML:
    usual = {
        "baseline": FixedThresholdClassifier(LGBMClassifier(verbose=-1), threshold=0.2),
        "max_loss": {"auc": 0.01},
        "constraints": {"selection_rate": "baseline"},
        "reference": {name: CONTROLS[name] for name in attributes},
        "unknown": ["Unknown"],
        "train_on_groups": False,
    }
    return FairAutoML(seconds, favourable_label=0, random_state=seed, verbose=False, **usual | settings)


def on_new_rows(model: FairAutoML, X: pd.DataFrame, y: pd.Series, race: pd.Series) -> dict[str, float]:
    """By pandas and scikit-learn. For its ratio, the baseline approves as many as the model."""
    before, now = (each.predict_proba(X)[:, 1] for each in (model.baseline_pipeline_, model))
    approved = pd.DataFrame({"now": model.predict(X) == 0})
    approved["before"] = before < np.quantile(before, approved["now"].mean())
    rates = approved.groupby(race.to_numpy()).mean()
    return {
        "baseline's ratio": rates.loc["Black", "before"] / rates.loc["White", "before"],
        "ratio": rates.loc["Black", "now"] / rates.loc["White", "now"],
        "approval, less the baseline's": approved["now"].mean() - (model.baseline_pipeline_.predict(X) == 0).mean(),
        "AUC lost": roc_auc_score(y, before) - roc_auc_score(y, now),
    }


def proxy(rows: int = 100_000, runs: int = 3, seconds: float = 60) -> None:
    results = []
    for case, (attributes, added, settings) in CASES.items():
        for seed in range(runs):
            X, y, s = mortgages(seed)
            X, started = X if added else X.drop(columns="tract"), time.monotonic()
            model = lender(seconds, seed, attributes, **settings)
            model.fit(X[:rows], y[:rows], s[attributes][:rows])
            found = {"improved": model.improved_, "weight": model.best_genome_["column_weights"].get("tract", 0.0)}
            found |= {"seconds": time.monotonic() - started, "genomes": len(model.trials_)}
            results.append({"case": case} | found | on_new_rows(model, X[rows:], y[rows:], s["race"][rows:]))
            print(results[-1], flush=True)
    spread = pd.DataFrame(results).groupby("case", sort=False).agg(["mean", "min", "max"])
    print(spread.T.astype(float).round(4).to_string())


def shuffled(rows: int = 40_000, runs: int = 20, seconds: float = 20) -> None:
    """Race is dealt out at random, so no gain is real."""
    for train_on_groups in (False, True):
        claimed = 0
        for seed in range(runs):
            X, y, s = mortgages(seed)
            race = pd.Series(np.random.default_rng([seed, 1]).permutation(s["race"]), s.index, name="race")
            model = lender(seconds, seed, ["race"], train_on_groups=train_on_groups)
            claimed += model.fit(X[:rows], y[:rows], race[:rows]).improved_
            print(model.explain().splitlines()[0], flush=True)
        print(f"train_on_groups={train_on_groups}: a gain is claimed in {claimed} of {runs} runs")


def sample(design: str, rows: int, seed: int) -> dict[str, object]:
    """The arguments of `fit`, for four groups of which the first is the reference."""
    X, y, s = invented(rows, 4, seed)
    group, rng = s["a0"] + 2 * s["a1"], np.random.default_rng([seed, 1])
    if design == "probabilities":
        odds = np.exp(2 * (2 * np.eye(4)[group] + rng.normal(size=(rows, 4)))) * np.bincount(group)
        return {"X": X, "y": y, "group_probabilities": pd.DataFrame(odds / odds.sum(axis=1, keepdims=True))}
    weights = np.where(y, 1, 3) * np.where(group == 3, 0.2, 1) * rng.lognormal(0, 0.5, rows)
    return {"X": X, "y": y, "s": group.rename("group"), "sample_weight": weights if design == "weights" else None}


def keeps_its_bound(design: str, rows: int, seed: int) -> dict[str, object]:
    settings = {"alpha": 0, "mcc_floor": 0, "performance_metrics": ["accuracy"], "constraints": {"dp_ratio": 0.8}}
    settings |= {"learners": ["lightgbm", "logistic_regression"], "max_evaluations": 3, "reference": 0}
    model = FairAutoML(None, favourable_label=1, n_jobs=1, random_state=seed, verbose=False, **settings)
    model.fit(**sample(design, rows, seed))
    people = sample(design, 200_000, 1_000_000 + seed)
    with threadpool_limits(1):
        decisions = model.predict(people.pop("X"))
    del people["y"]
    true = audit(None, decisions, reference=0, favourable_label=1, n_resamples=19, **people).summary["value"]
    return {"design": design, "warned": doubts_its_bound(model), "held": true["dp_ratio"] >= 0.8, **true}


def margins(rows: int = 12_000, runs: int = 60) -> None:
    """How often a bound on the ratio to a reference group holds on the population."""
    designs = ("plain", "weights", "probabilities")
    wanted = [(design, rows, seed) for design in designs for seed in range(runs)]
    with ThreadPoolExecutor(2) as pool:
        results = pd.DataFrame(pool.map(lambda each: keeps_its_bound(*each), wanted))
    summary = {"held": ["sum", "size"], "dp_ratio": "mean", "selection_rate": "mean"}
    print(results.groupby(["design", "warned"]).agg(summary).round(3).to_string())


if __name__ == "__main__":
    run_parts(__doc__, [proxy, shuffled, margins], rows=int, runs=int, seconds=float)
