"""Small experiments, estimators that log what they are given, and invented results."""

import tomllib
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES
from sklearn.base import BaseEstimator, ClassifierMixin

from fairgenml import InputError
from fairgenml.study import estimate_cost, run_experiment

EXPERIMENTS = Path(__file__).parents[2] / "experiments"
TINY = tomllib.loads((EXPERIMENTS / "tiny.toml").read_text(encoding="utf-8"))
PLAIN = {"seeds": 2, "folds": 2, "datasets": {"loans": {"rows": 600}}, "setups": {"lightgbm": {}}}
MINE = {"path": str(FIXTURES / "format1.csv"), "target": "approved", "sensitive": "sex", "ignore": ["expected"]}
LOANS = {"folds": 2, "datasets": {"loans": {"rows": 600, "sensitive": "sex"}}}
QUICK = {"n_estimators": 5}
FITS = []


def experiment(out, setups, **config):
    return run_experiment(LOANS | {"setups": setups} | config, out, verbose=False, n_jobs=1)


class Blind(ClassifierMixin, BaseEstimator):
    """Says yes to everyone, and logs what it is fitted on."""

    def __init__(self, answer=1, random_state=None):
        self.answer = answer
        self.random_state = random_state

    def fit(self, X, y):
        FITS.append({"X": X, "y": y, "seed": self.random_state})
        return self

    def predict(self, X):
        return np.full(len(X), self.answer)


class Aware(Blind):
    """Says yes to women."""

    def fit(self, X, y, sensitive_features, groups=None):
        FITS.append({"X": X, "s": sensitive_features, "groups": groups})
        warnings.warn("did not converge", stacklevel=1)
        self.classes_ = np.unique(y)
        return self

    def predict(self, X, sensitive_features):
        return sensitive_features["sex"].str.lower().str.startswith("f").astype(int)


def assert_refused(change, message, tmp_path):
    """A mistake in the configuration must be found by a dry run, and by a real one before it writes anything."""
    for start in (estimate_cost, run_experiment):
        with pytest.raises(InputError, match=message):
            start(TINY | change, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def grid(setups, datasets=("one",), seeds=2, folds=5):
    index = pd.MultiIndex.from_product([datasets, setups, range(seeds), range(folds)])
    return index.to_frame(index=False, name=["dataset", "setup", "seed", "fold"])


def swept(rng, noise, datasets=("one",), seeds=2):
    """Accuracy is 0.8 + DP / 2 for one method, 0.02 less for the other, and 0.1 less at a point that is beaten."""
    points = {"a[x=1]": 0.02, "a[x=2]": 0.1, "a[x=3]": 0.06, "b[x=1]": 0.04, "b[x=2]": 0.2}
    table = grid(list(points), datasets, seeds)
    dp, loss = (
        table["setup"].map(points),
        0.02 * table["setup"].str.startswith("b") + 0.1 * (table["setup"] == "a[x=3]"),
    )
    return table.assign(dp=rng.normal(dp, noise), accuracy=rng.normal(0.8 + dp / 2 - loss, noise / 10))


def results(seeds=12, folds=3, setups=("base", "a", "b"), datasets=("one",)):
    """The setup a has a smaller DP, and an outlying MCC under one seed."""
    table = grid(setups, datasets, seeds, folds)
    rng, better = np.random.default_rng(0), table["setup"] == "a"
    return table.assign(
        dp=rng.normal(0.3, 0.03, len(table)) - 0.1 * better,
        mcc=rng.normal(0.5, 0.02, len(table)) + 0.6 * (better & (table["seed"] == 0)),
        fitness=rng.random(len(table)),
    )
