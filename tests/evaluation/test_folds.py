"""Folds, and their scores pooled."""

import numpy as np
import pytest
from helpers import quick
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit

from fairgenml import Evolution
from fairgenml._errors import Remarks
from fairgenml.data._rows import Rows
from fairgenml.data._training import check_training_data
from fairgenml.evaluation._folds import FoldScores, make_folds, pool_scores


def test_only_rows_that_the_splitter_tests_are_scored_and_masks_do_not_touch_them(loans):
    tested = np.arange(len(loans.y)) >= 2000
    fitted = quick(
        cv=PredefinedSplit(tested - 1),
        evolution=Evolution(feature_selection=False, weight_effort=0.2),
        max_evaluations=8,
    ).fit(*loans)
    scored = fitted.trials_.query("status == 'ok'")
    assert scored["rows_kept"].min() < 0.95
    assert np.allclose(scored["accuracy"] * 1000, (scored["accuracy"] * 1000).round())
    assert np.allclose(scored["tpr"] * loans.y[tested].sum(), (scored["tpr"] * loans.y[tested].sum()).round())
    assert fitted.trials_["fresh_fitness"].isna().all()  # no fresh folds against the user's splitter


def test_folds_are_stratified_by_label_and_group(loans):
    data = check_training_data(Rows(*loans), Remarks())
    folds, fresh = make_folds(3, data, loans.X, 0)
    sizes = np.array([np.bincount(2 * data.groups.cell[test] + data.y[test]) for _, test in folds])
    assert np.ptp(sizes, axis=0).max() <= 1
    assert not np.array_equal(folds[0][1], fresh[0][1])
    assert len(make_folds(TimeSeriesSplit(2), data, loans.X, 0)[0]) == 2


@pytest.mark.parametrize("people", [40, 1000])
def test_a_persons_rows_stay_in_one_fold_in_fresh_folds_too(loans, people):
    person = np.arange(len(loans.y)) % people
    folds, fresh = make_folds(3, check_training_data(Rows(*loans, groups=person), Remarks()), loans.X, 0)
    assert len(fresh) >= 3
    for train, test in folds + fresh:
        assert not set(person[train]) & set(person[test])


@pytest.fixture(scope="module")
def data(loans):
    return check_training_data(Rows(*loans), Remarks())


def test_pooled_scores_line_up_with_their_rows_and_repeats_count_once(data):
    _, fresh = make_folds(3, data, None, 0)
    pooled = pool_scores(data, fresh, [FoldScores(test.astype(float)) for _, test in fresh])
    rows = pooled.scores.astype(int)
    assert pooled.repeats == len(fresh) / 3 == 2
    assert np.array_equal(pooled.y, data.y[rows])
    assert np.array_equal(pooled.groups.of_rows(), data.groups.of_rows()[rows])
    assert pooled.counts(np.array([1000.0])).tp.sum() == data.y[1000:].sum()
