import fairlearn.metrics as fairlearn
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn

from fairgenml import FairGenMLWarning, InputError, Notice, metrics
from fairgenml.metrics._counts import Counts

seeds = st.integers(0, 2**32 - 1)


def sample(seed, attributes=2, distinct_scores=8):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(8, 120))
    y, pred = rng.integers(0, 2, (2, n))
    s = pd.DataFrame(rng.integers(0, 3, (n, attributes))).add_prefix("a")
    y[:4], s.iloc[:2], s.iloc[2:4] = [0, 1, 0, 1], 0, 1
    return y, pred, s, (rng.integers(0, distinct_scores, n) + y) / (distinct_scores + 1)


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


@pytest.mark.parametrize(
    ("scores_a", "scores_b", "area"),
    [
        ([1, 2, 3, 4], [1, 2, 3, 4], 0),
        ([1, 2, 3, 4], [4, 3, 2, 1], 1),
        ([1, 2, 3, 4], [5, 5, 5, 5], 1 / 2),  # perfect against the diagonal
        ([2, 3, 1, 4], [5, 5, 5, 5], 1 / 4),  # flat at a half: two triangles of 1/8, though the AUCs are equal
        ([2, 3, 1, 4], [1, 4, 2, 3], 1 / 2),  # flat at a half, against a step from 0 to 1
    ],
)
def test_abroca_by_hand(scores_a, scores_b, area):
    assert metrics.abroca([0, 0, 1, 1] * 2, scores_a + scores_b, list("aaaabbbb"), min_group_size=1) == area


@pytest.mark.slow
@given(seeds, st.sampled_from([3, 1000]), st.sampled_from([0, 1]))
def test_abroca_equals_a_brute_force_integral(seed, distinct_scores, least):
    y, _, s, score = sample(seed, 2, distinct_scores)
    grid = (np.arange(100_000) + 0.5) / 100_000
    members = [rows for rows in s.groupby(list(s)).indices.values() if 0 < y[rows].mean() < 1]
    curves = [np.interp(grid, *sklearn.roc_curve(y[rows], score[rows])[:2]) for rows in members]
    aucs = np.array([sklearn.roc_auc_score(y[rows], score[rows]) for rows in members])
    areas = np.array([[np.abs(a - b).mean() for b in curves] for a in curves])
    # As published, the pair is of extreme AUC; groups may tie for that.
    allowed = [areas.max()] if least else areas[np.isclose(aucs, aucs.min())][:, np.isclose(aucs, aucs.max())]
    assert np.abs(np.array(allowed) - metrics.abroca(y, score, s, min_group_size=least)).min() < 2e-5


@given(seeds)
def test_a_sweep_equals_counting_at_each_threshold(seed):
    y, _, s, score = sample(seed)
    thresholds, cell = np.unique(score), s["a0"].to_numpy()
    swept = Counts.sweep(y, score, cell, 3, thresholds)
    for position, threshold in enumerate(thresholds):
        counted = Counts.of(y, score >= threshold, cell, 3)
        assert (swept.tp[position].tolist(), swept.fp[position].tolist()) == (counted.tp.tolist(), counted.fp.tolist())


def test_a_small_group_is_named_and_cannot_spoil_a_perfect_classifier():
    y, s = [0, 1] * 80 + [0] * 40, ["a"] * 80 + ["b"] * 80 + ["no positives"] * 40
    with pytest.warns(Notice, match=r"fewer than 30 positives \(20.0% of the rows\): 's=no positives'"):
        assert metrics.eo(y, y, s) == 0
    assert metrics.eo(y, y, s, min_group_size=0) == 1
    assert metrics.dp(y, y, s) == 0.5


def test_rows_of_unknown_group_count_for_performance_only():
    figures = metrics.evaluate([1, 0, 1, 0, 1], [1, 0, 1, 0, 0], ["a", "a", "b", "b", None], min_group_size=1)
    assert (figures["dp"], figures["accuracy"]) == (0, 0.8)


def test_four_metrics_follow_the_favourable_label():
    y, pred, s, _ = sample(3, 1)
    ours = metrics.evaluate(y, pred, s, min_group_size=1, favourable_label=0)
    flipped, plain = (metrics.evaluate(y, pred, s, min_group_size=1, pos_label=label) for label in (0, 1))
    for name in ("dp_ratio", "selection_rate", "equal_opportunity", "predictive_equality"):
        assert ours[name] == pytest.approx(flipped[name])
        assert ours[name] != pytest.approx(plain[name])
    assert ours["tpr"] == plain["tpr"]


def test_fitness_by_hand():
    scores = {"dp": 0.1, "eo": 0.2, "abroca": 0.3, "mcc": 0.6, "tpr": 0.7}
    assert metrics.fitness(scores) == pytest.approx(0.8 * 0.2 + 0.2 * 0.25)
    assert metrics.fitness(scores, 0) == pytest.approx(0.25)
    assert metrics.fitness(scores, 1, fairness_metrics={"dp": 3, "eo": 1}) == pytest.approx(0.125)
    assert [metrics.scale(name, 0.8) for name in ("dp", "dp_ratio", "mcc")] == pytest.approx([0.8, 0.2, 0.1])


def test_an_undefined_gap_is_left_out_and_not_counted_as_zero():
    with pytest.warns(FairGenMLWarning, match="left out of the fitness: 'abroca'"):
        assert metrics.fitness({"dp": 0.1, "eo": 0.3, "abroca": np.nan, "mcc": 1, "tpr": 1}, 1) == pytest.approx(0.2)


def test_probabilities_are_not_taken_for_decisions():
    with pytest.raises(InputError, match="probabilities go in as scores"):
        metrics.dp([0, 1, 0, 1], [0.2, 0.9, 0.4, 0.7], list("aabb"))
