"""A bound is never called safer than the rows can show."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import false_positive_rate_difference
from helpers import FIXTURES, quick
from scipy.stats import foldnorm

from fairgenml import Evolution, FairGenMLWarning, load
from fairgenml.datasets import make_loans

ACCURATE = {"alpha": 0, "performance_metrics": ["accuracy"], "mcc_floor": 0, "max_evaluations": 1}
OWN_METRICS = [lambda y, selected: (y == selected).mean()]


def doubts(model):
    return [notice for notice in model.notices_ if "may not hold" in notice]


def test_a_bound_that_the_rows_cannot_support_names_the_group_and_the_rows_that_would_do():
    X, y, s = make_loans(2_000)
    [warning] = doubts(quick(constraints={"dp": 0.02}, **ACCURATE).fit(X, y, "ethnicity"))
    rows, needed = re.search(
        r"Too small: 'ethnicity=minority' has ([\d,]+) rows and would need about ([\d,]+)", warning
    ).groups()
    assert int(rows) == (s["ethnicity"] == "minority").sum()
    # With two groups of that size and a gap of a third of the bound, a margin of 1.2 times 1.5 errors just fits.
    error = (2 * 0.25 / int(needed.replace(",", ""))) ** 0.5
    gap = foldnorm(0.02 / 3 / error, scale=error)
    assert gap.mean() + 1.8 * gap.std() == pytest.approx(0.02, rel=0.05)
    enough = make_loans(int(int(needed.replace(",", "")) / 0.3))
    model = quick(constraints={"dp": 0.02}, evolution=Evolution(rescore_finalists=False), **ACCURATE)
    assert not doubts(model.fit(enough.X, enough.y, "ethnicity"))


def test_rows_of_one_person_do_not_make_a_bound_surer():
    X, y, _ = make_loans(1_000)
    person = np.repeat(np.arange(1_000), 8)
    table = X[["sex", "credit_score", "debt_ratio"]].iloc[person].reset_index(drop=True)
    table["debt_ratio"] += np.random.default_rng(0).normal(0, 0.001, len(table))
    given = table, y.to_numpy()[person], "sex"
    unaware, aware = (quick(constraints={"dp": 0.04}, **ACCURATE).fit(*given, groups=each) for each in (None, person))
    assert not doubts(unaware)
    assert "too few rows to be sure of dp <= 0.04" in doubts(aware)[0]
    with pytest.warns(FairGenMLWarning, match="name each row's person in groups="):
        aware.audit(*make_loans(500, random_state=1)[:2], n_resamples=19)


@pytest.mark.parametrize(
    ("constraints", "shortage"),
    [({"selection_rate": (0.39, 0.41)}, "The table has 1,000 rows"), ({"abroca": 0.04}, "'ethnicity=minority' has")],
)
def test_a_capped_margin_of_any_other_bound_is_reported(constraints, shortage):
    model = quick(constraints=constraints, **ACCURATE).fit(*make_loans(1_000)[:2], "ethnicity")
    assert any(shortage in warning and "would need about" in warning for warning in doubts(model))


def test_a_loose_bound_has_no_warning_but_a_point_of_the_front_does(loans):
    model = quick(constraints={"dp": 0.3}, **ACCURATE).fit(*loans)
    assert not doubts(model)
    assert "has no margin" in doubts(model.from_front(0, *loans))[0]


def test_the_chance_that_a_gap_between_two_groups_holds_is_that_of_a_folded_normal(loans, tmp_path):
    with pytest.warns(FairGenMLWarning, match=r"The chance that it holds is about (\d+)%") as said:
        model = quick(constraints={("dp", "sex"): 0.02, "accuracy": 0.6}, favourable_label=1, **ACCURATE).fit(*loans)
    scores, sizes = model.best_scores_, loans.s["sex"].value_counts()
    error = np.sqrt(scores["selection_rate"] * (1 - scores["selection_rate"]) * (1 / sizes).sum())
    model.save(tmp_path / "model")
    chances = load(tmp_path / "model").constraint_chances_
    expected = foldnorm.cdf(0.02, scores["dp[sex]"] / error, scale=error)
    assert chances == pytest.approx({"dp[sex] <= 0.02": expected, "accuracy >= 0.6": 0.99}, abs=0.02)
    assert f"about {chances['dp[sex] <= 0.02']:.0%}" in str(said[0].message)
    assert f"Chance of holding on new rows: dp[sex] <= 0.02, about {chances['dp[sex] <= 0.02']:.0%}" in model.explain()
    assert model.with_threshold(0.3).constraint_chances_ == {}


def test_nor_is_it_in_a_search():
    rng, s = np.random.default_rng(0), np.repeat(["a", "b", "c"], [1_000, 1_000, 300])
    y = np.r_[np.arange(2_000) % 2, np.arange(300) < 25]
    X = pd.DataFrame({"score": 2.5 * y * (s != "c") + rng.normal(size=len(y))})
    with pytest.warns(FairGenMLWarning, match="eo <= 0.15 is not met for 's=c'"):
        model = quick(constraints={"eo": 0.15}, **ACCURATE).fit(X, y, s)
    assert model.best_scores_["eo"] < 0.15
    assert not model.constraints_met_


@pytest.mark.parametrize("subject", ["eo", ("eo", "ethnicity")])
def test_a_search_steers_by_the_half_of_eo_that_it_has_under_that_name(subject, tmp_path):
    X, y, s = make_loans(3_000, bias=3)
    minority = s["ethnicity"] == "minority"
    kept = ~(minority & (y == 1)) | ((minority & (y == 1)).cumsum() <= 20)
    table = X[kept], y[kept], "ethnicity"
    with pytest.warns(FairGenMLWarning, match="the fitness has predictive_equality in its place"):
        model = quick(constraints={subject: 0.03}, fairness_metrics=["eo"], max_evaluations=2).fit(*table)
    scores = model.best_scores_
    assert np.isnan([scores["eo"], model.baseline_scores_["eo"], *model.trials_["eo"]]).all()
    assert not model.constraints_met_
    assert any("is not met, because EO is undefined" in notice for notice in model.notices_)
    assert scores["unfairness"] == scores["predictive_equality"] <= 0.03
    assert false_positive_rate_difference(y, model.predict(X), sensitive_features=minority) < 0.05
    assert not model.from_front(0, *table).constraints_met_
    model.save(tmp_path / "model.fgml")
    assert "0.03: MISSED at undefined" in load(tmp_path / "model.fgml").explain()


def test_a_checkpoint_of_the_first_release_resumes_without_its_false_eo(tmp_path):
    """Never write these fixtures again. Their run had half an EO, one-hot attributes and a metric of its own."""
    shutil.copy(FIXTURES / "format1-faults.checkpoint", tmp_path / "checkpoint")
    rows, old = pd.read_csv(FIXTURES / "format1-faults.csv"), load(FIXTURES / "format1-faults.fgml")
    table = rows[old.feature_names_in_], rows["approved"], rows["race"]
    stored = old.trials_
    assert "Warning: This search began under an earlier release" in old.explain()
    old.set_params(performance_metrics=OWN_METRICS)
    assert "race_b" not in old.from_front(0, *table).best_genome_["columns"]
    model = old.set_params(checkpoint=tmp_path / "checkpoint", max_evaluations=5).fit(*table)
    assert set(stored["seconds"]) < set(model.trials_["seconds"])
    assert model.trials_["eo[race]"].isna().all()
    assert model.trials_.query("status == 'ok'")["predictive_equality[race]"].notna().all()
    assert not model.constraints_met_
    assert "'race_a' (sensitive), 'race_b' (sensitive), 'race_c' (sensitive)" in model.explain()


def test_a_bounded_selection_rate_is_that_of_the_last_fit_itself(loans):
    goal = ACCURATE | {"max_evaluations": 3, "evolution": None, "favourable_label": 0}
    model = quick(constraints={"selection_rate": (0.7, 0.76), "dp": 0.05}, **goal).fit(*loans)
    estimated = model.best_scores_["selection_rate"]
    assert (model.predict(loans.X) == 0).mean() == pytest.approx(estimated, abs=0.004)
