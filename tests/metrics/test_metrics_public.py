"""The public functions, against fairlearn and scikit-learn."""

import fairlearn.metrics as fairlearn
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from metric_helpers import sample, seeds
from sklearn import metrics as sklearn

from fairgenml import InputError, Notice, metrics


@pytest.mark.slow
@given(seeds, st.integers(1, 3))
def test_dp_and_eo_equal_fairlearn(seed, attributes):
    y, pred, s, _ = sample(seed, attributes)
    ours = metrics.evaluate(y, pred, s, min_group_size=0)
    for name, reference in {
        "dp": fairlearn.demographic_parity_difference,
        "eo": fairlearn.equalized_odds_difference,
        "dp_ratio": fairlearn.demographic_parity_ratio,
        "equal_opportunity": fairlearn.equal_opportunity_difference,
    }.items():
        assert ours[name] == pytest.approx(reference(y, pred, sensitive_features=s), abs=1e-12, nan_ok=True)


@given(seeds)
def test_performance_equals_scikit_learn(seed):
    y, pred, s, score = sample(seed)
    ours = metrics.evaluate(y, pred, s, score)
    expected = {
        "mcc": sklearn.matthews_corrcoef(y, pred),
        "tpr": sklearn.recall_score(y, pred),
        "accuracy": sklearn.accuracy_score(y, pred),
        "balanced_accuracy": sklearn.balanced_accuracy_score(y, pred),
        "f1": sklearn.f1_score(y, pred),
        "precision": sklearn.precision_score(y, pred, zero_division=np.nan),
        "auc": sklearn.roc_auc_score(y, score),
    }
    assert {name: ours[name] for name in expected} == pytest.approx(expected, abs=1e-12, nan_ok=True)
    assert (metrics.mcc(y, pred), metrics.tpr(y, pred)) == (ours["mcc"], ours["tpr"])


def test_a_small_group_is_named_and_cannot_spoil_a_perfect_classifier():
    y, s = [0, 1] * 80 + [0] * 40, ["a"] * 80 + ["b"] * 80 + ["no positives"] * 40
    with pytest.warns(Notice, match=r"fewer than 30 positives \(20.0% of the rows\): 's=no positives'"):
        assert metrics.eo(y, y, s) == 0
    assert metrics.eo(y, y, s, min_group_size=0) == 1
    assert metrics.dp(y, y, s) == 0.5


def test_rows_of_unknown_group_count_for_performance_only():
    figures = metrics.evaluate([1, 0, 1, 0, 1], [1, 0, 1, 0, 0], ["a", "a", "b", "b", None], min_group_size=1)
    assert (figures["dp"], figures["accuracy"]) == (0, 0.8)


def test_probabilities_are_not_taken_for_decisions():
    with pytest.raises(InputError, match="probabilities go in as scores"):
        metrics.dp([0, 1, 0, 1], [0.2, 0.9, 0.4, 0.7], list("aabb"))
