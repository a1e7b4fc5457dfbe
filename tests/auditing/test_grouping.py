"""How rows add up by group: with weights, with probable groups, and with several rows a person."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from audit_helpers import in_full, of_probabilities, proxied
from fairlearn.metrics import demographic_parity_ratio, equalized_odds_difference
from helpers import QUICK, TABLE, applications, page_of
from scipy.special import ndtr
from sklearn.metrics import matthews_corrcoef, roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from fairgenml import FairGenMLWarning, InputError, audit

FRAMES = ("summary", "by_attribute", "by_group", "by_period", "baseline_summary", "matched_summary", "changes")
PEOPLE = ["people", "positives", "favoured", "shortfall", "shortfall_low", "shortfall_high", "gained", "lost"]
PERSONS = applications(600)


def assert_same(first, second, leave_out):
    for name in FRAMES:
        ours, theirs = (getattr(each, name).rename(columns=str) for each in (first, second))
        columns = [column for column in theirs if not leave_out(column)]
        pd.testing.assert_frame_equal(ours[columns], theirs[columns], check_dtype=False, rtol=1e-7, atol=1e-9, obj=name)


@pytest.mark.parametrize(("seed", "favourable"), [(0, 1), (1, 0), (2, 1)])
def test_whole_weights_give_the_figures_of_repeated_rows(seed, favourable):
    weights = np.random.default_rng(seed).integers(0, 4, len(TABLE)) * (1 + TABLE["y"])
    weighted = in_full(TABLE, sample_weight=weights, favourable_label=favourable)
    repeated = in_full(TABLE.loc[TABLE.index.repeat(weights)].reset_index(), favourable_label=favourable)
    assert_same(weighted, repeated, lambda column: column.endswith(("low", "high", "chance", "p_value", "rows")))
    assert weighted.by_group["people"].tolist() == repeated.by_group["rows"].tolist()
    widths = (each.summary["high"] - each.summary["low"] for each in (weighted, repeated))
    assert (next(widths) > next(widths)).all()


@pytest.mark.parametrize("factor", [1e-9, 1 / 3, 7e8])
def test_scaling_the_weights_changes_only_the_counts_of_people(factor):
    weights = np.random.default_rng(0).lognormal(size=len(TABLE))
    usual, scaled = (in_full(TABLE, sample_weight=each, X=TABLE[["score"]]) for each in (weights, weights * factor))
    assert_same(scaled, usual, PEOPLE.__contains__)
    pd.testing.assert_frame_equal(scaled.proxies, usual.proxies)
    assert (scaled.by_group["shortfall"] / factor).tolist() == pytest.approx(usual.by_group["shortfall"], nan_ok=True)


def test_equal_weights_are_no_weights():
    assert_same(in_full(TABLE, sample_weight=np.full(len(TABLE), 0.1)), in_full(TABLE), PEOPLE.__contains__)


def test_weighted_figures_equal_fairlearn_scikit_learn_and_statsmodels():
    weights = np.random.default_rng(0).lognormal(size=len(TABLE))
    y, approved, race, score = (TABLE[name] for name in ("y", "approved", "race", "score"))
    result = audit(y, approved, race, score, sample_weight=weights, **QUICK)
    expected = {
        "dp_ratio": demographic_parity_ratio(y, approved, sensitive_features=race, sample_weight=weights),
        "eo": equalized_odds_difference(y, approved, sensitive_features=race, sample_weight=weights),
        "mcc": matthews_corrcoef(y, approved, sample_weight=weights),
        "auc": roc_auc_score(y, score, sample_weight=weights),
    }
    assert result.summary.loc[list(expected), "value"].to_dict() == pytest.approx(expected)
    ours, theirs = result.by_group.loc["race"], result.metric_frame().by_group
    assert ours[["people", "selection_rate", "tpr"]].to_numpy() == pytest.approx(
        theirs[["count", "selection_rate", "tpr"]].to_numpy()
    )
    row, own = ours.loc["White"], weights[race == "White"]
    assert row["effective_rows"] == pytest.approx(own.sum() ** 2 / (own**2).sum(), rel=0.05)
    wilson = proportion_confint(row["selection_rate"] * row["effective_rows"], row["effective_rows"], method="wilson")
    assert (row["selection_rate_low"], row["selection_rate_high"]) == pytest.approx(wilson)


def test_a_group_whose_weights_are_all_zero_is_absent():
    result = in_full(TABLE, sample_weight=TABLE["race"] != "Other")
    assert list(result.by_group.loc["race"].index) == ["Asian", "Black", "White"]
    assert result.unknown["race"] == 0
    assert result.to_dict()["rows"] == (TABLE["race"] != "Other").sum()
    assert ">Other<" not in page_of(result)


@pytest.mark.slow
@pytest.mark.parametrize("design", ["none", "unrelated", "few of the selected"])
def test_intervals_against_the_reference_cover_the_truth(design):
    """Scores are normal, and group b's are lower by 0.3. Kish's size alone would cover far less in the last design."""
    rates, rng, covered = ndtr(np.array([-0.8, -1.1])), np.random.default_rng(0), []
    spread = np.sqrt(1 + 0.3**2 * 2 / 9)
    for _ in range(200):
        s = rng.choice(list("abc"), 4_500)
        score = rng.normal(size=len(s)) - 0.3 * (s == "b")
        weights = rng.lognormal(size=len(s)) if design == "unrelated" else np.ones(len(s))
        if design == "few of the selected":
            weights = np.where(score > 0.8, 10 * (rng.random(len(s)) < 0.1), 1)
        result = audit(s=s, y_score=score, cut=0.8, sample_weight=weights, reference="a", **QUICK)
        row, lowest = result.by_group.loc["s", "b"], result.summary.loc["dp_ratio"]
        truth = {"selection_rate": rates[1], "impact_ratio": rates[1] / rates[0], "smd": -0.3 / spread}
        truth["shortfall"] = row["people"] * (rates[0] - rates[1])
        inside = {name: row[f"{name}_low"] <= true <= row[f"{name}_high"] for name, true in truth.items()}
        covered.append(inside | {"dp_ratio": lowest["low"] <= truth["impact_ratio"] <= lowest["high"]})
    assert pd.DataFrame(covered).mean().between(0.91, 0.995).all(), pd.DataFrame(covered).mean()


def test_probable_groups_are_weighted_by_their_probabilities_and_crossed_with_the_recorded():
    probabilities, approved, _ = proxied(len(TABLE), 0, "probability")
    probabilities[:40] = np.nan
    weights = 1 + TABLE["y"]
    with pytest.warns(FairGenMLWarning, match="assumes that they are calibrated"):
        result = of_probabilities(probabilities, approved, s=TABLE["sex"], sample_weight=weights, X=TABLE[["score"]])
    people = probabilities.mul(weights, axis=0)
    rates = people.mul(approved, axis=0).sum() / people.sum()
    assert result.by_group.loc["group", "impact_ratio"].to_dict() == pytest.approx((rates / rates["white"]).to_dict())
    assert result.by_group.loc["group", "rows"].to_dict() == pytest.approx(probabilities.sum().to_dict())
    women = people["black"].fillna(0) * (TABLE["sex"] == "female")
    crossed = result.by_group.loc[("sex × group", "sex=female, group=black"), "selection_rate"]
    assert crossed == pytest.approx(np.average(approved, weights=women))
    assert crossed == pytest.approx(result.metric_frame().by_group.loc[("female", "black"), "selection_rate"])
    assert result.unknown == {"sex": 0, "group": 40, "sex × group": 40}
    alone = audit(None, approved, TABLE["sex"], sample_weight=weights, **QUICK).by_group
    pd.testing.assert_frame_equal(result.by_group.loc[["sex"], alone.columns], alone, check_dtype=False)
    assert "Groups are estimated from probabilities" in page_of(result).partition("<details")[0]


def test_certain_probabilities_are_recorded_groups():
    certain = in_full(TABLE, s=None, group_probabilities=pd.get_dummies(TABLE["race"]), reference="White")
    assert_same(certain, in_full(TABLE, s=TABLE["race"].rename("group"), reference="White"), lambda _: False)


@pytest.mark.slow
def test_the_interval_of_a_probable_groups_ratio_covers_the_truth():
    truth = proxied(1_000_000, 999, "probability")[2]
    rows = (
        of_probabilities(*proxied(2_000, seed, "probability")[:2]).by_group.loc["group", "black"] for seed in range(100)
    )
    assert sum(row["impact_ratio_low"] <= truth <= row["impact_ratio_high"] for row in rows) >= 93


def of_persons(table, **settings):
    given = {"baseline_pred": table["old"], "baseline_score": table["old_score"], "period": table["quarter"]}
    given |= {"X": table[["score"]], "min_group_size": 10, "n_resamples": 19}
    return audit(table["y"], table["approved"], table["race"], table["score"], **given | settings)


@pytest.mark.parametrize(("favourable", "weighted"), [(1, False), (0, True)])
def test_five_rows_a_person_are_as_sure_as_one(favourable, weighted):
    table = PERSONS.assign(weight=1 + PERSONS.index % 3 if weighted else 1).query("race != 'Other'")
    five = table.loc[table.index.repeat(5)].reset_index()
    once, often = (
        of_persons(rows, favourable_label=favourable, sample_weight=rows["weight"], groups=persons, n_resamples=299)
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
    assert of_persons(PERSONS, groups=PERSONS.index).to_json() == of_persons(PERSONS).to_json()
    with pytest.raises(InputError, match="groups is missing in 1 rows"):
        of_persons(PERSONS, groups=[None, *range(599)])


def test_a_group_of_three_persons_does_not_count_however_many_rows_they_have():
    few = PERSONS.index < 60
    result = of_persons(
        PERSONS.assign(race=PERSONS["race"].mask(few, "Few")), groups=np.where(few, PERSONS.index % 3, PERSONS.index)
    )
    [row] = [row for row in result.to_dict()["by_group"] if row["group"] == "Few"]
    assert (row["rows"], row["persons"], row["in_dp"], row["selection_rate"]) == (60, 3, False, None)


def test_a_few_large_clusters_are_no_persons_and_widen_the_intervals():
    rng, branch = np.random.default_rng(0), np.arange(4_000) % 4
    decisions, sex = rng.random(4_000) < 0.2 + 0.2 * branch, rng.choice(["female", "male"], 4_000)
    row = audit(None, decisions, sex, groups=branch, n_resamples=19).to_dict()["by_group"][0]
    assert row["in_dp"]
    assert row["selection_rate_low"] < 0.3 < 0.7 < row["selection_rate_high"]
