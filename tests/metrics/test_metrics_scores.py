"""ABROCA and KS."""

import numpy as np
import pytest
from helpers import borrowers
from hypothesis import given
from hypothesis import strategies as st
from metric_helpers import sample, seeds
from scipy.stats import ks_2samp
from sklearn import metrics as sklearn

from fairgenml import audit, metrics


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


@pytest.mark.parametrize("decimals", [0, 6], ids=["tied", "distinct"])
def test_ks_is_scipys(decimals):
    X, y, s = borrowers(6_000)
    scores = (X["debt"] - X["income"]).round(decimals)
    expected = ks_2samp(scores[y == 1], scores[y == 0]).statistic
    assert metrics.evaluate(y, scores > 1, s, scores)["ks"] == pytest.approx(expected)
    assert audit(y, scores > 1, s, scores, n_resamples=19).summary.loc["ks", "value"] == pytest.approx(expected)
