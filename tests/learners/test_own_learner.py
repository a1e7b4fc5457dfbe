"""What a user's own learner is given, whatever columns a genome drops."""

import numpy as np
import pytest
from helpers import Moody, quick
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_selection import VarianceThreshold
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from fairgenml import Evolution, SearchError, load

COLUMNS = ["income", "district", "credit_score", "debt_ratio"]
BY_NAME = make_column_transformer(
    (OneHotEncoder(handle_unknown="ignore"), ["district"]), (StandardScaler(), ["income", "credit_score", "debt_ratio"])
)


class ForArrays(Moody):
    def predict_proba(self, X):
        return super().predict_proba(X[:, :])


def searched(learner, X, loans):
    evolution = Evolution(rescore_finalists=False, weight_effort=0.2, drop_hopeless=False, instance_selection=None)
    settings = {"train_on_groups": False, "evolution": evolution, "max_evaluations": 6, "cv": 2}
    return quick(learners=[learner], **settings).fit(X, *loans[1:])


@pytest.mark.parametrize(
    "learner",
    [
        HistGradientBoostingClassifier(max_iter=10, monotonic_cst=[1, 0, 1, -1]),
        HistGradientBoostingClassifier(max_iter=10, monotonic_cst={"income": 1}, categorical_features=["district"]),
        LGBMClassifier(n_estimators=10, monotone_constraints=[1, 0, 1, -1], n_jobs=1, verbose=-1),
        make_pipeline(BY_NAME, LogisticRegression()),
        make_pipeline(PCA(4), LogisticRegression()),
        make_pipeline(VarianceThreshold(), ForArrays()),
    ],
    ids=["by position", "by name", "lightgbm", "column transformer", "four components", "arrays only"],
)
def test_no_genome_fails_for_its_width_and_a_dropped_column_is_not_read(loans, learner):
    X = loans.X[COLUMNS]
    model = searched(learner, X, loans)
    assert set(model.trials_["status"]) == {"ok"}
    trial = next(row for _, row in model.trials_.iterrows() if row["dropped_columns"])
    narrow = model.from_trial(trial, X, *loans[1:])
    assert np.array_equal(narrow.predict_proba(X[list(trial["columns"])]), narrow.predict_proba(X))


def test_a_learner_that_fails_on_a_dataframe_is_not_tried_again_on_an_array(loans):
    with pytest.raises(SearchError, match="InvalidIndexError"):
        quick(learners=[ForArrays()], max_evaluations=1).fit(loans.X[COLUMNS], *loans[1:])


@pytest.mark.parametrize(
    "learner", [LGBMClassifier(n_estimators=5, verbose=-1), XGBClassifier(n_estimators=5)], ids=["lightgbm", "xgboost"]
)
def test_a_booster_gets_an_array_where_it_would_refuse_a_name(loans, learner):
    X = loans.X[COLUMNS].assign(savings=np.resize(["<100", "[100, 500)", "500 or more"], len(loans.X)))
    model = quick(learners=[learner], train_on_groups=False, max_evaluations=1)
    assert not model.fit(X, *loans[1:]).baseline_pipeline_.learner.layout.named
    assert model.score(X, loans.y) > 0.7
    assert model.fit(X[COLUMNS], *loans[1:]).baseline_pipeline_.learner.layout.named


def test_a_variance_threshold_keeps_constant_columns_from_a_learner_that_fails_on_them(loans):
    learner = make_pipeline(VarianceThreshold(), QuadraticDiscriminantAnalysis())
    model = searched(learner, loans.X[["income", "credit_score", "debt_ratio", "age"]], loans)
    assert set(model.trials_["status"]) == {"ok"}
    assert model.trials_["dropped_columns"].map(len).any()


def test_it_gets_the_columns_names_also_after_loading(loans, tmp_path):
    X = loans.X[COLUMNS]
    model = searched(make_pipeline(StandardScaler(), LogisticRegression()), X, loans)
    names = model.baseline_pipeline_.learner.estimator.feature_names_in_.tolist()
    assert names[0] == "income"
    assert set(names[1:-2]) == {f"district={each}" for each in X["district"]}
    model.save(tmp_path / "model.fgml")
    assert np.array_equal(load(tmp_path / "model.fgml", trusted=[Pipeline]).predict_proba(X), model.predict_proba(X))


def test_an_own_lightgbm_is_fitted_on_one_thread(loans):
    """With LightGBM's default of every core, two workers take minutes over a fit of a second."""
    model = quick(learners=[LGBMClassifier(n_estimators=5, verbosity=-1)], max_evaluations=1, train_on_groups=False)
    model.fit(*loans)
    assert "[num_threads: 1]" in model.baseline_pipeline_.learner.estimator.booster_.model_to_string()
