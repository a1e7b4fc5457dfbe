"""The estimator, as scikit-learn expects one."""

import pickle

import numpy as np
import pytest
import sklearn
from helpers import quick
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fairgenml
from fairgenml import Evolution
from fairgenml.search import _baseline

EXCEPTIONS = {
    "check_supervised_y_2d": "a one-column y is taken without a DataConversionWarning",
}


class FairAutoML(fairgenml.FairAutoML):
    """scikit-learn's checks pass no sensitive attribute, so alternate rows form two groups."""

    def fit(self, X, y):
        rows = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
        return super().fit(X, y, np.arange(rows) % 2)


@pytest.mark.slow
@parametrize_with_checks(
    [FairAutoML(None, max_evaluations=1, learners=["logistic_regression"], min_group_size=0, cv=2, use_sensitive=True)],
    expected_failed_checks=lambda estimator: EXCEPTIONS,
)
def test_estimator_checks(estimator, check, monkeypatch):
    monkeypatch.setattr(_baseline, "LEAST_SIGNAL", -np.inf)  # most checks use random labels, which fit refuses
    check(estimator)


def test_clone_and_pickle(model, loans):
    configured = fairgenml.FairAutoML(5, constraints={("dp", "sex"): 0.1}, evolution=Evolution(population_size=9))
    assert clone(configured).get_params() == configured.get_params()
    with pytest.raises(NotFittedError, match="not fitted yet"):
        clone(model).predict(loans.X)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_proba(loans.X), model.predict_proba(loans.X))


def test_fitted_attributes_agree(model, loans):
    assert model.feature_names_in_.tolist() == list(loans.X)
    assert model.feature_names_in_[model.feature_mask_].tolist() == model.best_genome_["columns"]
    assert model.instance_mask_.shape == loans.y.shape
    assert np.array_equal(model.best_pipeline_.predict(loans.X), model.predict(loans.X))
    assert np.array_equal(model.predict(loans.X), model.predict_proba(loans.X)[:, 1] >= model.threshold_)


@pytest.mark.slow
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_metadata_reaches_the_estimator_through_a_pipeline_and_cross_validate(loans, n_jobs):
    params = {"sensitive_features": loans.s, "groups": np.arange(len(loans.y)) // 3}
    with sklearn.config_context(enable_metadata_routing=True):
        result = cross_validate(
            make_pipeline(StandardScaler(), quick(n_jobs=1)),
            loans.X[["income", "credit_score", "debt_ratio"]],
            loans.y,
            cv=GroupKFold(2),
            params=params,
            n_jobs=n_jobs,
            error_score="raise",
            return_estimator=True,
        )
    assert result["test_score"].min() > 0.7
    assert len(result["estimator"][0][-1].best_genome_["kept_by_group"]) == 4
