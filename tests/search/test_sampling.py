"""The subset of a table that is too large for the budget."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import Moody, borrowers, quick
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, TimeSeriesSplit

from fairgenml import FairGenMLWarning, InputError, load
from fairgenml.data._rows import Rows
from fairgenml.search import _search
from fairgenml.search._sampling import Sampler
from fairgenml.search._settings import Settings

ROWS = 100_000


@pytest.fixture(scope="module")
def table():
    """With a group of 150 people, and an index that is not the rows' positions."""
    X, y, s = (part.set_axis(np.arange(ROWS)[::-1] * 2) for part in borrowers(ROWS))
    s.iloc[:150, 0] = "Islander"
    return X, y, s[["race"]]


@pytest.fixture
def allowing_4000_rows(monkeypatch):
    monkeypatch.setattr(_search, "affordable_rows", lambda *_: 4_000)


def sampler(X, y, s, weights=None, seed=0, **settings):
    checked = Settings.check(quick(**settings).get_params(deep=False))
    return Sampler(checked, Rows(X, y, s, weights, None, None), seed)


@pytest.mark.parametrize("seed", range(3))
def test_a_small_group_is_kept_whole_and_weights_restore_the_totals(table, seed):
    X, y, s = table
    given = pd.Series(np.random.default_rng(seed).uniform(1, 2, ROWS), X.index)
    subset = sampler(X, y, s, given, seed).subset(10_000)
    rows = subset.rows
    assert 9_700 < len(rows.X) < 11_300
    assert subset.kept[:150].all()
    for drawn, whole in ((rows.X, X), (rows.y, y), (rows.s, s)):
        assert drawn.equals(whole[subset.kept])
    totals = pd.Series(rows.sample_weight, rows.X.index).groupby([rows.s["race"], rows.y]).sum()
    np.testing.assert_allclose(totals, given.groupby([s["race"], y]).sum(), rtol=0.15)


def test_large_groups_need_no_weights_and_a_larger_sample_holds_the_smaller(table):
    X, y, _ = table
    draw = sampler(X, y, np.arange(ROWS) % 2)
    small, large = draw.subset(8_000), draw.subset(20_000)
    assert small.rows.sample_weight is None
    assert large.kept[small.kept].all()


def test_a_metric_that_takes_no_weights_gets_none(table):
    def hits(y_true, y_pred):
        return np.mean(y_true == y_pred)

    assert sampler(*table, performance_metrics=[hits]).subset(5_000).rows.sample_weight is None


@pytest.mark.parametrize("convert", [np.asarray, pa.Table.from_pandas, lambda X: X.to_numpy().tolist()])
def test_other_kinds_of_table_give_the_same_rows(table, convert):
    X, y, s = (part.reset_index(drop=True) for part in table)
    usual, given = sampler(X, y, s).subset(3_000), convert(X)
    other = sampler(given, y.to_numpy(), s["race"].tolist()).subset(3_000)
    assert type(other.rows.X) is type(given)
    np.testing.assert_array_equal(np.asarray(other.rows.X), usual.rows.X)


def test_rows_that_do_not_line_up_or_lack_a_label_are_refused_wherever_they_are(table):
    X, y, s = table
    with pytest.raises(InputError, match="indexes of X and y differ"):
        sampler(X, y.sort_index(), s).subset(3_000)
    with pytest.raises(InputError, match="y has 99,999"):
        sampler(X, y.to_numpy()[1:], s).subset(3_000)
    left_out = X.index[~sampler(X, y, s).subset(3_000).kept][0]
    with pytest.raises(InputError, match="missing"):
        sampler(X, y.drop(left_out).reindex(X.index), s).subset(3_000)


def test_the_users_splits_keep_their_rows(table):
    splits = list(TimeSeriesSplit(3).split(table[0]))
    subset = sampler(*table, cv=iter(splits)).subset(5_000)
    positions = np.flatnonzero(subset.kept)
    for own, given in zip(subset.cv, splits, strict=True):
        for part, whole in zip(own, given, strict=True):
            np.testing.assert_array_equal(positions[part], np.intersect1d(whole, positions))


def test_a_model_of_a_sample_says_so_and_can_be_fitted_again(table, tmp_path, allowing_4000_rows):
    X, y, s = table
    quick(max_evaluations=2, favourable_label=0, cv=KFold(3)).fit(X, y, s).save(tmp_path / "model")
    model = load(tmp_path / "model")
    [count] = re.findall(r"random sample of ([\d,]+) of the 100,000 rows", " ".join(model.notices_))
    assert f"of a sample of {count} from 100,000" in model.explain()
    assert model.instance_mask_.shape == (ROWS,)
    assert model.instance_mask_.sum() == round(model.best_genome_["rows_kept"] * int(count.replace(",", "")))
    audit = model.audit(X[:2_000], y[:2_000], s[:2_000], n_resamples=19)
    page = audit.to_html()
    assert f"a sample of {count} from 100,000" in page
    assert "trained on the sampled rows and all allowed columns" in page
    again = model.from_trial(model.best_genome_["members"][0]["trial"], X, y, s)
    np.testing.assert_array_equal(again.instance_mask_, model.instance_mask_)
    assert (again.predict(X[:500]) == model.predict(X[:500])).mean() > 0.9


def test_a_users_baseline_and_clusters_follow_the_sample(table, allowing_4000_rows):
    X, y, s = table
    model = quick(max_evaluations=1, baseline=LogisticRegression(), favourable_label=0)
    model.fit(X, y, s, groups=np.arange(ROWS) // 4)
    whole = roc_auc_score(y, LogisticRegression().fit(X, y).decision_function(X))
    assert model.baseline_scores_["auc"] == pytest.approx(whole, abs=0.02)


def test_a_resumed_run_keeps_its_sample(table, tmp_path, monkeypatch, allowing_4000_rows):
    first = quick(max_evaluations=1, checkpoint=tmp_path / "run").fit(*table)
    monkeypatch.undo()
    [said] = (notice for notice in first.notices_ if "random sample of 4," in notice)
    assert said in clone(first).fit(*table).notices_


def test_a_run_that_scored_nothing_binds_the_next_to_no_sample(loans, tmp_path, monkeypatch):
    estimator, path = quick(max_evaluations=1, checkpoint=tmp_path / "run"), tmp_path / "run"
    monkeypatch.setattr(_search, "affordable_rows", lambda *_: 1_000)
    assert "of a sample of" in estimator.fit(*loans).explain()
    path.write_bytes(path.read_bytes().splitlines(keepends=True)[0])
    monkeypatch.undo()
    assert "of a sample of" not in estimator.fit(*loans).explain()


@pytest.mark.slow
def test_a_search_of_a_few_genomes_is_warned_of(loans):
    learner = (Moody(pause=0.6), {"C": (0.01, 10.0, "log")})
    with pytest.warns(FairGenMLWarning, match=r"Hardly anything was searched: time_budget=10 allowed \d genome"):
        quick(time_budget=10, max_evaluations=None, learners=[learner], n_jobs=1).fit(*loans)
