"""A predictor's contributions, and that using it leaves it as it was."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, LEARNERS, borrowers, fitted_with, quick
from lightgbm import LGBMClassifier
from scipy.special import logit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from xgboost import XGBClassifier

from fairgenml import Evolution, load
from fairgenml._errors import Remarks

X, Y, S = borrowers(2_000)
UNMASKED = Evolution(instance_selection=None, feature_selection=False, rescore_finalists=False)


def check_unchanged_by_use(model, rows):
    """Its pickle stays the same to the byte, and so does each of its attributes."""
    attributes, before = dict(vars(model)), pickle.dumps(model)
    for given in (rows, rows.iloc[0].to_dict()):
        for each in (model, model.best_pipeline_, model.baseline_pipeline_):
            each.predict(given)
            each.predict_proba(given)
        model.contributions(given)
        model.reasons(given, details=True)
    model.with_threshold(0.2).predict(rows)
    assert pickle.dumps(model) == before
    assert vars(model).keys() == attributes.keys()
    assert all(vars(model)[name] is value for name, value in attributes.items())


@pytest.mark.parametrize("learner", LEARNERS)
def test_predicting_and_explaining_change_nothing(learner, new_loans):
    check_unchanged_by_use(pickle.loads(pickle.dumps(fitted_with(learner))), new_loans.X[:3])


def test_the_first_use_after_fit_changes_nothing():
    model = quick(learners=["lightgbm"], max_evaluations=1, favourable_label=0).fit(X[:600], Y[:600], S[:600])
    check_unchanged_by_use(model, X[:3])


@pytest.mark.parametrize("name", ["format1", "format6-lender"])
def test_explaining_a_model_that_was_stored_without_its_centres_changes_nothing(name):
    model, rows = load(FIXTURES / f"{name}.fgml"), pd.read_csv(FIXTURES / f"{name}.csv")[:3]
    before = pickle.dumps(model)
    model.reasons(rows)
    model.effects()
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_row_sums_to_its_log_odds_alone_and_in_a_batch(learner, new_loans, caplog):
    model, rows = fitted_with(learner), new_loans.X[100:106].copy()
    rows.loc[101, ["income", "occupation"]] = np.nan
    with caplog.at_level("INFO", "fairgenml"):
        table = model.contributions(rows)
    assert ("approximate" in caplog.text) == (learner in ("knn", "faircontrast"))
    assert list(table) == [*model.best_genome_["columns"], "base"]
    assert table.index.equals(rows.index)
    assert table["base"].nunique() == 1
    margin = logit(model.predict_proba(rows)[:, 1])
    assert table.sum(axis=1).to_numpy() == pytest.approx(margin, abs=1e-9)
    pd.testing.assert_frame_equal(model.contributions(rows.loc[102]), table.loc[[102]], atol=1e-9)

    predictor = model.best_pipeline_  # and they add up before the last rounding is shared out
    matrix, _ = predictor.inputs.encode(rows, Remarks())
    found = predictor.rule.contributions(predictor.learner.contributions(matrix, matrix), matrix)
    assert bool(predictor.rule.shift) == (learner != "additive")
    assert found.base + found.parts.sum(axis=1) == pytest.approx(margin, abs=1e-5)


def test_the_contributions_of_lightgbm_are_its_own():
    model = quick(learners=["lightgbm"], max_evaluations=1, evolution=UNMASKED).fit(X, Y, S)
    predictor, rows = model.best_pipeline_, X[model.predict_proba(X)[:, 1] > 0.1][:50]
    theirs = predictor.learner.estimator.predict(rows.to_numpy("float32"), pred_contrib=True)[:, :-1]
    theirs -= predictor.learner.estimator.predict(X.to_numpy("float32"), pred_contrib=True)[:, :-1].mean(axis=0)
    ours = model.contributions(rows).drop(columns="base").to_numpy()
    assert ours == pytest.approx(predictor.rule.calibration.slope * theirs, rel=0.01, abs=0.005)


def test_a_linear_models_contributions_are_its_weights_times_the_distance_from_the_mean(of_default):
    theirs = (X - X.mean()) * LogisticRegression().fit(X, Y).coef_[0] * of_default.best_pipeline_.rule.calibration.slope
    usual = of_default.predict_proba(X)[:, 1] > 0.01
    assert of_default.contributions(X)[list(X)][usual].to_numpy() == pytest.approx(theirs[usual].to_numpy(), abs=0.02)


def test_the_shift_is_credited_to_the_column_that_it_acts_through():
    model = quick(constraints={("dp", "race"): 0.02}, max_evaluations=1).fit(X, Y, S["race"])
    ours, plain = model.contributions(X)["area"], model.baseline_pipeline_.learner.estimator[1:][2]
    assert plain > 0  # the learner takes the area for a risk, and the shift more than undoes that
    assert np.corrcoef(ours, X["area"])[0, 1] < -0.5


@pytest.mark.parametrize(
    ("own", "exact"),
    [
        (LGBMClassifier(n_estimators=10, verbosity=-1), True),
        (XGBClassifier(n_estimators=10), True),
        (LogisticRegression(), True),
        (RandomForestClassifier(5, max_depth=4), True),
        (LGBMClassifier(n_estimators=10, verbosity=-1, sigmoid=2), False),
        (GaussianNB(), False),
    ],
)
def test_an_own_learner_is_explained_as_its_family(own, exact, loans, caplog):
    model = quick(learners=[own], max_evaluations=2, favourable_label=1, train_on_groups=False).fit(*loans)
    with caplog.at_level("INFO", "fairgenml"):
        table = model.contributions(loans.X[:40])
    assert ("The contributions are approximate" in caplog.text) == (not exact)
    assert table.drop(columns="base").abs().mean().idxmax() in ("credit_score", "debt_ratio")
    check_unchanged_by_use(pickle.loads(pickle.dumps(model)), loans.X[:3])
