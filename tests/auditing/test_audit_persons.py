"""Audits of rows that belong to fewer persons."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import applications, borrowers, quick
from scipy.special import ndtr

from fairgenml import InputError, audit

TABLE = applications(600)


def in_full(table, **settings):
    given = {"baseline_pred": table["old"], "baseline_score": table["old_score"], "period": table["quarter"]}
    given |= {"X": table[["score"]], "min_group_size": 10, "n_resamples": 19}
    return audit(table["y"], table["approved"], table["race"], table["score"], **given | settings)


@pytest.mark.parametrize(("favourable", "weighted"), [(1, False), (0, True)])
def test_five_rows_a_person_are_as_sure_as_one(favourable, weighted):
    table = TABLE.assign(weight=1 + TABLE.index % 3 if weighted else 1).query("race != 'Other'")
    five = table.loc[table.index.repeat(5)].reset_index()
    once, often = (
        in_full(rows, favourable_label=favourable, sample_weight=rows["weight"], groups=persons, n_resamples=299)
        for rows, persons in ((table, None), (five, five["index"]))
    )
    counts = [
        "rows",
        "people",
        "positives",
        "favoured",
        "gained",
        "lost",
        "shortfall",
        "shortfall_low",
        "shortfall_high",
        "p_value",  # it rounds the effective counts
    ]
    for name in ("by_group", "changes", "by_period"):
        ours, expected = (getattr(each, name).drop(columns=counts, errors="ignore") for each in (often, once))
        assert ours.pop("persons").tolist() == getattr(once, name)["rows"].tolist()
        if name != "by_period":  # where five rows a person bring more groups up to min_group_size
            pd.testing.assert_frame_equal(ours, expected, atol=0.005, rtol=0.01)
    assert often.by_period["psi_chance"].tolist() == pytest.approx(once.by_period["psi_chance"].tolist(), rel=0.15)
    pd.testing.assert_frame_equal(often.summary.iloc[:, :4], once.summary.iloc[:, :4], atol=0.02)
    for part in ("cost", "gap_changes"):
        ours, expected = (pd.DataFrame(each.to_dict()["baseline"]["matched"][part]) for each in (often, once))
        pd.testing.assert_frame_equal(ours, expected, atol=0.03)
    assert often.proxies["strength"].tolist() == pytest.approx(once.proxies["strength"].tolist())


def visits(rng, persons=150, alike=0.6):
    """One to nine rows a person. Half of the men are selected, and 42.1% of the women."""
    who = np.repeat(np.arange(persons), rng.integers(1, 10, persons))
    merit = np.sqrt(alike) * rng.normal(size=persons)[who] + np.sqrt(1 - alike) * rng.normal(size=len(who))
    return merit - 0.2 * (who % 2), np.array(["male", "female"])[who % 2], who


@pytest.mark.parametrize("alike", [0.3, 0.9])
def test_the_errors_are_the_cluster_robust_ones(alike):
    score, sex, who = visits(np.random.default_rng(0), 2_000, alike)
    row = audit(s=sex, y_score=score, cut=0, groups=who, reference="male", n_resamples=19).by_group.loc["s", "female"]
    design, robust = sm.add_constant(1.0 * (sex == "male")), {"cov_type": "cluster", "cov_kwds": {"groups": who}}
    of_rate, of_score = (sm.OLS(each, design).fit(**robust).bse for each in (1.0 * (score > 0), score / score.std()))
    assert row["selection_rate_high"] - row["selection_rate_low"] == pytest.approx(3.92 * of_rate[0], rel=0.01)
    assert row["smd_high"] - row["smd_low"] == pytest.approx(3.92 * of_score[1], rel=0.01)


def test_intervals_cover_only_with_the_persons():
    rng, truth, covered = np.random.default_rng(0), ndtr(-0.2) / 0.5, []
    for _ in range(80):
        score, sex, who = visits(rng, alike=0.9)
        results = (audit(None, score > 0, sex, groups=each, reference="male", n_resamples=19) for each in (who, None))
        covered.append(
            [low <= truth <= high for low, high in (each.summary.loc["dp_ratio", ["low", "high"]] for each in results)]
        )
    with_persons, without = np.mean(covered, axis=0)
    assert with_persons >= 0.9
    assert without <= 0.8


def test_one_row_each_changes_nothing_and_a_missing_person_is_refused():
    assert in_full(TABLE, groups=TABLE.index).to_json() == in_full(TABLE).to_json()
    with pytest.raises(InputError, match="groups is missing in 1 rows"):
        in_full(TABLE, groups=[None, *range(599)])


def test_a_group_of_three_persons_does_not_count_however_many_rows_they_have():
    few = TABLE.index < 60
    result = in_full(
        TABLE.assign(race=TABLE["race"].mask(few, "Few")), groups=np.where(few, TABLE.index % 3, TABLE.index)
    )
    [row] = [row for row in result.to_dict()["by_group"] if row["group"] == "Few"]
    assert (row["rows"], row["persons"], row["in_dp"], row["selection_rate"]) == (60, 3, False, None)


def test_a_models_audit_takes_the_persons_that_fit_did_or_warns_once():
    (X, y, s), (new, truth, groups) = borrowers(600), borrowers(600, 1)
    model = quick(max_evaluations=1, cv=2).fit(X, y, s["sex"], groups=X.index // 3)

    def persons_and_warnings(table, **settings):
        with warnings.catch_warnings(record=True, action="always") as caught:
            result = model.audit(table, truth, groups["sex"], n_resamples=19, **settings)
        return result.to_dict()["persons"], sum("groups=" in str(each.message) for each in caught)

    assert persons_and_warnings(new) == (None, 1)
    assert persons_and_warnings(new, groups=new.index // 3) == (200, 0)
    model = quick(max_evaluations=1, cv=2).fit(X.assign(client_id=X.index // 3), y, s["sex"])
    assert persons_and_warnings(new.assign(client_id=np.where(new.index < 30, np.nan, new.index // 3))) == (220, 0)


def test_a_few_large_clusters_are_no_persons_and_widen_the_intervals():
    rng, branch = np.random.default_rng(0), np.arange(4_000) % 4
    decisions, sex = rng.random(4_000) < 0.2 + 0.2 * branch, rng.choice(["female", "male"], 4_000)
    row = audit(None, decisions, sex, groups=branch, n_resamples=19).to_dict()["by_group"][0]
    assert row["in_dp"]
    assert row["selection_rate_low"] < 0.3 < 0.7 < row["selection_rate_high"]
