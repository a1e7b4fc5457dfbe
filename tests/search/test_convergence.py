"""A search ends by itself, and what it averages. No budget here binds, so no result depends on the clock."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import clockless, quick
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from fairgenml import Evolution, InputError
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.learners import _registry

SMALL = Evolution(population_size=6, patience=2, weight_effort=0.2, rescore_finalists=False)


def search(**settings):
    return quick(**{"time_budget": 600, "max_evaluations": None, "evolution": SMALL} | settings)


def test_it_ends_by_itself_says_so_and_a_longer_budget_changes_nothing(loans, capsys):
    model = search(verbose=True, n_jobs=1).fit(*loans)
    assert any(f"converged after {len(model.trials_)} genomes" in notice for notice in model.notices_)
    assert "Search: ended by itself" in model.explain()
    last_gain = int(re.findall(r"last gain beyond noise at genome (\d+), 0:0", capsys.readouterr().err)[-1])
    assert model.trials_["new_best"][last_gain - 1]
    assert model.trials_["generation"].max() == model.trials_["generation"][last_gain - 1] + SMALL.patience
    longer = search(time_budget=6_000, n_jobs=2).fit(*loans)
    pd.testing.assert_frame_equal(clockless(longer.trials_), clockless(model.trials_))


def test_more_patience_or_max_evaluations_extends_a_converged_checkpoint(loans, tmp_path):
    first = search(checkpoint=tmp_path / "run").fit(*loans).trials_
    more = search(checkpoint=tmp_path / "run", evolution=replace(SMALL, patience=4)).fit(*loans).trials_
    assert more["generation"].max() >= first["generation"].max() + 2
    assert more["seconds"][1 : len(first)].equals(first["seconds"][1:])
    counted = search(checkpoint=tmp_path / "run", max_evaluations=len(more) + 5).fit(*loans)
    assert len(counted.trials_) == len(more) + 5


@pytest.mark.slow
def test_without_patience_the_budget_ends_it(loans):
    model = search(time_budget=8, evolution=replace(SMALL, patience=None)).fit(*loans)
    assert "Search: ended by time_budget" in model.explain()
    with pytest.raises(InputError, match="patience"):
        Evolution(patience=0)


def test_a_checkpoint_keeps_the_trials_of_a_learner_that_is_no_longer_a_default(loans, tmp_path, monkeypatch):
    settings = {"learners": None, "max_evaluations": 6, "checkpoint": tmp_path / "run"}
    monkeypatch.setattr(_registry, "_DEFAULT", ("logistic_regression", "extra_trees"))
    then = search(**settings).fit(*loans).trials_
    monkeypatch.setattr(_registry, "_DEFAULT", ("logistic_regression",))
    assert "extra_trees" in set(then["learner"])
    assert search(**settings).fit(*loans).trials_["genome"].equals(then["genome"])


def test_log_loss_is_that_of_a_logistic_regression_on_the_scores():
    rng = np.random.default_rng(0)
    z, weights = rng.normal(size=5_000), rng.uniform(0.5, 1.5, 5_000)
    y = rng.random(5_000) < expit(2 * z - 1)
    fitted = LogisticRegression(C=1e6).fit(z[:, None], y, weights).predict_proba(z[:, None])
    found = OutOfFold(expit(0.3 * z + 1), y, None, sample_weight=weights).log_loss()
    assert found == pytest.approx(log_loss(y, fitted, sample_weight=weights), abs=1e-4)


def test_a_learner_that_adds_nothing_does_not_join_the_average():
    """Where the outcome is a product of two columns, a linear learner knows nothing."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3_000, 3))
    y, s = rng.random(3_000) < expit(3 * X[:, 0] * X[:, 1]), rng.integers(2, size=3_000)
    model = quick(learners=None, evolution=None, max_evaluations=7, alpha=0, performance_metrics="auc").fit(X, y, s)
    assert "logistic_regression" in set(model.trials_["learner"])
    assert {(each["learner"], each["fits"]) for each in model.best_genome_["members"]} == {("lightgbm", 1)}


def test_copies_of_one_learner_are_not_averaged(loans):
    same = (LogisticRegression(), {"C": (100.0, 101.0)})
    model = quick(learners=[same], evolution=Evolution(instance_selection=None, feature_selection=False)).fit(*loans)
    assert model.trials_["fresh_fitness"].count() > 1
    assert len(model.best_pipeline_.members) == 1
