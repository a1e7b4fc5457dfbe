"""Rows that are copies of others, and training rows among an audit's."""

import re

import numpy as np
import pandas as pd
import pytest
from data_helpers import S, X, Y, checked, fit_once, people
from helpers import debtors, noticed, quick
from sklearn.metrics import matthews_corrcoef
from sklearn.model_selection import KFold

from fairgenml import load
from fairgenml._errors import Remarks
from fairgenml.data._copies import RowSketch, count_copies
from fairgenml.evaluation._folds import make_folds


def remarks_on(X, y, s, groups=None):
    checked(X, y, s, groups, remarks := Remarks())
    return " ".join(remarks)


@pytest.mark.parametrize("discrete_columns", [0, 2])
def test_oversampled_rows_are_noticed_unless_groups_keeps_them_together(discrete_columns):
    X, y, s = people()
    X.iloc[:, :discrete_columns] = X.iloc[:, :discrete_columns].round()
    rows = np.r_[np.arange(len(y)), np.random.default_rng(0).choice(np.flatnonzero(y), 300)]
    table = [part.iloc[rows].reset_index(drop=True) for part in (X, y, s)]
    assert "300 of 1,500 rows are copies" in remarks_on(*table)
    assert "copies" not in remarks_on(*table, groups=rows)


@pytest.mark.parametrize(("columns", "values"), [(6, 4), (12, 2), (4, 10)])
def test_oversampled_discrete_noise_is_noticed(columns, values):
    rng = np.random.default_rng(0)
    matrix, y = rng.integers(values, size=(1_500, columns)).astype(np.float32), rng.random(1_500) < 0.05
    rows = np.r_[np.arange(1_500), rng.choice(np.flatnonzero(y), 1_350)]
    assert count_copies(matrix, y, None) == 0
    assert count_copies(matrix[rows], y[rows], None) == pytest.approx(1_350, abs=5)


@pytest.mark.parametrize(("columns", "values", "noise"), [(3, 2, 1), (5, 4, 1), (6, 5, 0), (12, 2, 0), (2, 40, 0.3)])
@pytest.mark.parametrize("positives", [0.5, 0.03])
def test_discrete_data_that_repeats_by_nature_raises_no_alarm(columns, values, noise, positives):
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(5_000, 1)) + rng.normal(size=(5_000, columns))
    matrix = np.digitize(latent, np.quantile(latent, np.linspace(0, 1, values + 1)[1:-1])).astype(np.float32)
    merit = matrix @ rng.random(columns) + noise * values * rng.normal(size=5_000)
    assert pd.DataFrame(matrix).duplicated().mean() > 0.2
    assert count_copies(matrix, merit >= np.quantile(merit, 1 - positives), None) == 0


def test_audited_rows_that_were_trained_on_are_noticed_in_any_order_or_part(tmp_path):
    X, y, s = people(3_000)
    model, shuffled = fit_once(X[:2_000], y[:2_000], s[:2_000]), np.random.default_rng(0).permutation(2_000)

    def said(rows):
        result = model.audit(X.iloc[rows], y.iloc[rows], s.iloc[rows], n_resamples=19)
        return [notice for notice in result.notices if "trained on" in notice]

    assert "These are the rows that the model was trained on" in said(shuffled)[0]
    assert said(shuffled[:300]) == said(shuffled)
    assert "in part, about 10%" in said(np.arange(1_900, 2_900))[0]
    assert not said(np.arange(2_000, 3_000))
    model.save(tmp_path / "model.fgml")
    model = load(tmp_path / "model.fgml")  # which has only the sketch
    assert "These are the rows that the model was trained on" in said(shuffled)[0]
    assert re.search("in part, about [67].%", said(np.arange(3_000))[0])
    assert not said(np.arange(2_000, 3_000))


@pytest.mark.parametrize(("rows", "values"), [(500, 3), (3_000, 10), (3_000, 25), (60_000, 30), (60_000, 10_000)])
def test_new_rows_that_match_by_nature_are_not_taken_for_training_rows(rows, values):
    rng = np.random.default_rng(0)
    training, *new = rng.integers(values, size=(21, rows, 3)).astype(np.float32)
    digests = RowSketch.of(training)
    assert not any(digests.share_of(each) for each in new)
    assert digests.share_of(rng.permutation(training)) == 1
    if values > 10:
        assert digests.share_of(np.vstack([training[: rows // 2], new[0][: rows // 2]])) == pytest.approx(0.5, abs=0.06)


def test_copied_rows_stay_in_one_fold():
    rows, (new, truth, _) = np.tile(np.arange(600), 4), debtors(5_000, 1)
    copied = [each.iloc[rows].reset_index(drop=True) for each in (X, Y, S)]
    with noticed("1,800 of 2,400 rows are copies"):
        model = quick(learners=["lightgbm"], max_evaluations=1).fit(*copied)
    assert model.best_scores_["mcc"] < matthews_corrcoef(truth, model.predict(new)) + 0.06
    folds = make_folds(KFold(3, shuffle=True, random_state=0), checked(*copied), copied[0], 0)[0]
    assert not any(set(rows[train]) & set(rows[test]) for train, test in folds)
    assert sum(len(test) for _, test in folds) == len(rows)
