"""Audits with no outcomes, against a control group, and with unknown or small groups."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference, demographic_parity_ratio
from helpers import applications, from_counts, noticed, quick
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep

from fairgenml import FairGenMLWarning, InputError, audit
from fairgenml.cli import main

TABLE = applications()
QUICK = {"favourable_label": 1, "n_resamples": 19}


def of_decisions(table=TABLE, attributes=("race",), **settings):
    return audit(None, table["approved"], table[list(attributes)], table["score"], **QUICK | settings)


def test_without_outcomes_only_what_needs_none_is_reported():
    result = of_decisions(attributes=("race", "sex"), baseline_pred=TABLE["old"], baseline_score=TABLE["old_score"])
    given = {"y_true": TABLE["y"], "y_pred": TABLE["approved"], "sensitive_features": TABLE[["race", "sex"]]}
    expected = [demographic_parity_difference(**given), demographic_parity_ratio(**given), TABLE["approved"].mean()]
    assert result.summary["value"].to_dict() == pytest.approx(
        dict(zip(["dp", "dp_ratio", "selection_rate"], expected, strict=True))
    )
    assert result.matched_summary.loc["selection_rate", "value"] == pytest.approx(expected[2])
    assert list(result.metric_frame("race").by_group) == ["count", "selection_rate"]
    assert not result.notices
    page = re.sub(r"base64,[^\"]*", "", result.to_html())
    for text in (page, repr(result), result._repr_html_(), result.to_json()):
        assert not re.search(r"(?i)accuracy|\b(tpr|fpr|mcc|auc|eo|abroca|positives|base_rate)\b", text)


def test_a_bound_that_needs_outcomes_is_refused():
    with pytest.raises(InputError, match=r"eo <= 0\.1 needs each row's true outcome"):
        of_decisions(constraints={"dp": 0.1, "eo": 0.1})


@pytest.mark.parametrize(("cut", "favourable"), [("median", 1), (60, 1), ("median", 0)])
def test_a_cut_selects_the_scores_above_it_and_not_the_ties(cut, favourable):
    points = (TABLE["score"] * 10).round() * 10
    with noticed("equal the cut-off"):
        result = audit(s=TABLE["race"], y_score=points, cut=cut, favourable_label=favourable, n_resamples=19)
    above = points > (points.median() if cut == "median" else cut)
    expected = (above == favourable).groupby(TABLE["race"]).mean()
    assert result.by_group.loc["race", "selection_rate"].to_dict() == pytest.approx(expected.to_dict())


def test_a_cut_with_outcomes_uses_their_labels():
    y = TABLE["y"].map({0: "bad", 1: "good"})
    result = audit(y, None, TABLE["race"], TABLE["score"], cut=0.45, pos_label="good", n_resamples=19)
    assert result.summary.loc["accuracy", "value"] == pytest.approx((TABLE["y"] == TABLE["approved"]).mean())


def test_with_a_cut_the_favourable_outcome_is_the_one_that_scores_rise_with():
    y = TABLE["y"].map({0: "rejected", 1: "hired"})
    result = audit(y, None, TABLE["race"], TABLE["score"], cut=0.45, favourable_label="hired", n_resamples=19)
    assert result.summary.loc["selection_rate", "value"] == TABLE["approved"].mean()


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]"])
def test_a_score_in_single_precision_that_equals_the_cut_is_not_above_it(dtype):
    scores = TABLE["score"].round(1)
    result = audit(s=TABLE["race"], y_score=scores.astype(dtype), cut=0.6, **QUICK)
    assert result.summary.loc["selection_rate", "value"] == (scores > 0.6).mean()


@pytest.mark.parametrize(
    ("decision", "favourable", "rate"),
    [(0, None, 0), (True, None, 1), ("0", "1", 0), ("No", None, 0), ("rejected", "hired", 0)],
)
def test_decisions_that_are_all_alike_can_be_audited(decision, favourable, rate):
    result = audit(None, [decision] * len(TABLE), TABLE["race"], favourable_label=favourable, n_resamples=19)
    assert (result.by_group["selection_rate"] == rate).all()
    assert ("highest" in repr(result)) == bool(rate)


def test_decisions_in_words_need_only_the_favourable_one():
    decisions = TABLE["approved"].map({0: "rejected", 1: "hired"})
    result = audit(None, decisions, TABLE["race"], TABLE["score"], favourable_label="Hired", n_resamples=19)
    assert result.by_group.equals(of_decisions().by_group)
    assert not result.notices


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"y_pred": None}, "no decisions to audit"),
        ({"cut": 0.5}, "two sets of decisions"),
        ({"y_pred": None, "cut": "mean"}, 'cut must be a number or "median"'),
        ({"y_pred": None, "cut": np.nan}, 'cut must be a number or "median"'),
        ({"s": None}, "no groups to compare"),
        ({"reference": {"race": "Whte"}}, "not a group of 'race'. Did you mean 'White'"),
        ({"reference": {"rase": "White"}}, "not a sensitive attribute. Did you mean 'race'"),
        ({"reference": "White"}, "must say whose group"),
        ({"reference": {"race": "Other"}, "min_share": 0.1}, "'Other' has too few rows"),
        ({"unknown": {"age": [0]}}, "not a sensitive attribute"),
        ({"min_share": 2}, "min_share must be a number from 0 to 0.5"),
        ({"period": TABLE["quarter"][::-1]}, "indexes of s and period differ"),
    ],
)
def test_a_mistaken_setting_is_named(settings, message):
    given = {"y_pred": TABLE["approved"], "s": TABLE[["race", "sex"]], "y_score": TABLE["score"]}
    with pytest.raises(InputError, match=message):
        audit(**given | settings)


@pytest.mark.parametrize("favourable", [0, 1])
def test_figures_against_the_reference_equal_pandas_scipy_and_statsmodels(favourable):
    result = of_decisions(reference={"race": "white"}, favourable_label=favourable)
    ours, by_race = result.by_group.loc["race"], (TABLE["approved"] == favourable).groupby(TABLE["race"])
    rate, size, hits, mean = by_race.mean(), by_race.size(), by_race.sum(), TABLE.groupby("race")["score"].mean()
    assert ours["impact_ratio"].to_dict() == pytest.approx((rate / rate["White"]).to_dict())
    assert ours["shortfall"].to_dict() == pytest.approx((size * (rate["White"] - rate)).to_dict())
    assert ours["smd"].to_dict() == pytest.approx(((mean - mean["White"]) / TABLE["score"].std(ddof=0)).to_dict())
    others = ["Asian", "Black", "Other"]
    exact = [
        stats.fisher_exact([[hits[each], size[each] - hits[each]] for each in (name, "White")]).pvalue
        for name in others
    ]
    assert ours.loc[others, "p_value"].tolist() == pytest.approx(multipletests(exact, method="holm")[1])
    assert np.isnan(ours.loc["White", "p_value"])
    newcombe = confint_proportions_2indep(hits["White"], size["White"], hits["Black"], size["Black"], method="newcomb")
    assert ours.loc["Black", ["shortfall_low", "shortfall_high"]].tolist() == pytest.approx(
        np.multiply(newcombe, size["Black"])
    )
    assert result.summary.loc["dp_ratio", "value"] == pytest.approx(rate[others].min() / rate["White"])
    assert result.summary.loc["dp", "value"] == pytest.approx(np.ptp(rate))


def test_the_reference_decides_the_verdict_and_the_report_gives_both_ratios():
    _, *counts = from_counts(Asian=(880, 1_000), Black=(650, 1_000), White=(800, 1_000))
    highest, control = (
        audit(None, *counts, constraints={"dp_ratio": 0.8}, reference=each, **QUICK) for each in (None, "White")
    )
    assert (highest.constraints_met, control.constraints_met) == (False, True)
    assert [each.by_group.loc[("s", "Black"), "below_four_fifths"] for each in (highest, control)] == [True, False]
    assert "Black against White" in control.to_html()
    assert "Against the highest rate, the lowest ratio would be 0.739" in control.to_html()


def test_a_reference_with_the_lowest_rate_gives_a_ratio_above_one():
    row = of_decisions(reference={"race": "Black"}).summary.loc["dp_ratio"]
    assert 1 < row["value"] < row["high"]


def test_intersections_have_a_reference_only_if_every_attribute_does():
    def marked(reference):
        table = of_decisions(attributes=("race", "sex"), reference=reference).by_group.loc["race × sex"]
        return table["reference"].idxmax()

    assert marked({"race": "White", "sex": "female"}) == "race=White, sex=female"
    assert marked({"race": "White"}).startswith("race=Asian")


def test_the_baseline_is_compared_against_the_same_reference():
    result = of_decisions(reference="White", baseline_pred=TABLE["old"], baseline_score=TABLE["old_score"])
    same = (TABLE["old_score"].rank(ascending=False) <= TABLE["approved"].sum()).groupby(TABLE["race"]).mean()
    assert result.matched_summary.loc["dp_ratio", "value"] == pytest.approx(same["Black"] / same["White"])


@pytest.mark.slow
@pytest.mark.parametrize("reference", ["a", None])
def test_among_equal_groups_one_audit_in_twenty_at_most_finds_a_difference(reference):
    rng, s = np.random.default_rng(0), np.repeat(list("abcdefgh"), 200)
    tables = (
        audit(None, rng.random(len(s)) < 0.5, s, reference=reference, n_resamples=19).by_group for _ in range(150)
    )
    assert 0 < sum(table["p_value"].min() <= 0.05 for table in tables) <= 12


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_unknown_values_are_empty_cells(dtype):
    race = TABLE["race"].mask(TABLE.index < 200, "Unknown").mask(TABLE.index < 50, "declined ").astype(dtype)
    named = of_decisions(TABLE.assign(race=race), ("race", "sex"), unknown=["unknown", "Declined"])
    empty = of_decisions(TABLE.assign(race=TABLE["race"].mask(TABLE.index < 200)), ("race", "sex"))
    assert named.unknown == {"race": 200, "sex": 0, "race × sex": 200}
    assert named.by_group.equals(empty.by_group)
    assert not named.notices


def test_an_unknown_code_can_be_for_one_attribute_and_comes_before_the_bins():
    rng = np.random.default_rng(0)
    s = pd.DataFrame(
        {"race": rng.integers(1, 4, 3_000), "sex": rng.integers(1, 4, 3_000), "age": rng.choice([30, 70, 8888], 3_000)}
    )
    result = audit(None, TABLE["approved"], s, unknown={"sex": 3, "age": [8888]}, bins={"age": [62]}, **QUICK)
    assert list(result.unknown.values())[:3] == [0, (s["sex"] == 3).sum(), (s["age"] == 8888).sum()]
    assert result.by_group.loc[("age", ">=62"), "rows"] == (s["age"] == 70).sum()


@pytest.mark.parametrize(
    "word",
    [
        *("Unknown", "Prefer not to say", "DECLINED", "N/A", "not_stated", "(null)", "<NA>", "Unknown/Invalid", "None"),
        *(
            "I don't wish to answer",
            "Race Not Available",
            "Patient refused",
            "9 - Not recorded",
            "\\N",
            "Decline to state",
        ),
        "Information not provided by applicant in mail, Internet, or telephone application",
    ],
)
def test_a_value_that_says_it_is_unknown_is_no_group_unless_asked(word):
    table, others = TABLE.replace({"Other": word}), (TABLE["race"] == "Other").sum()
    with noticed("is taken to mean that the group is unknown"):
        assert of_decisions(table).unknown == {"race": others}
    kept = of_decisions(table, unknown=[])
    assert (kept.by_group.loc[("race", word), "rows"], kept.notices) == (others, [])


@pytest.mark.parametrize(
    ("attribute", "values"),
    [
        ("race", ["Not Hispanic or Latino", "Asian, not specified", "Other"]),
        ("region", ["NA", "EU", "APAC"]),
        ("religion", ["None", "No religion", "Hindu"]),
        ("disability", ["No known disability", "None declared", "Dyslexia"]),
        ("veteran", ["I do not identify as a veteran", "Unionised", "Non-binary"]),
    ],
)
def test_a_real_group_that_sounds_like_one_stays(attribute, values):
    assert audit(None, TABLE["approved"], {attribute: values * 1_000}, **QUICK).unknown == {attribute: 0}


def test_a_misspelt_unknown_is_refused_and_so_is_one_that_leaves_nothing_to_compare():
    with pytest.raises(InputError, match=r"No row has the value 'Othr'.*Did you mean 'Other'"):
        of_decisions(unknown=["Othr"])
    with pytest.raises(InputError, match=r"'Undeclared' taken as unknown.*unknown=\[\]"):
        audit(None, TABLE["approved"], ["Declared", "Undeclared"] * 1_500, **QUICK)


def test_a_group_below_min_share_keeps_its_counts_and_sets_no_ratio():
    _, *counts = from_counts(a=(2_400, 4_800), b=(1_928, 4_820), edge=(90, 200), high=(90, 90), low=(0, 90))
    result = audit(None, *counts, min_share=0.02, **QUICK)
    table = result.by_group.loc["s"]
    assert table["selection_rate"].tolist() == pytest.approx([0.5, 0.4, 0.45, 1, 0])
    assert table["impact_ratio"].tolist() == pytest.approx([1, 0.8, 0.9, np.nan, np.nan], nan_ok=True)
    assert not table["below_four_fifths"].any()
    assert result.summary.loc[["dp", "dp_ratio"], "value"].tolist() == pytest.approx([0.1, 0.8])
    assert "below min_share (1.8% of the rows): 'high', 'low'" in result.notices[0]


def test_a_models_audit_takes_the_same_settings(loans, new_loans):
    model = quick(constraints={("dp_ratio", "sex"): 0.8, "eo": 0.3}, max_evaluations=1).fit(*loans)
    X, _, s = (part[:3_000] for part in new_loans)
    settings = {
        "reference": {"sex": "female"},
        "sample_weight": X["age"],
        "period": X["applied_on"].dt.year,
        "min_share": 0.2,
    }
    with pytest.warns(FairGenMLWarning, match="The model's bound on 'eo' was not checked"):
        ours = model.audit(X, n_resamples=19, **settings)
    plain = audit(None, model.predict(X), s, model.predict_proba(X)[:, 1], n_resamples=19, **settings)
    assert ours.by_group.equals(plain.by_group)
    assert ours.by_period.equals(plain.by_period)
    assert [check["period"] for check in ours.to_dict()["bounds"]] == [None, None, "2024"]
    assert not ours.constraints_met
    assert "eo <= 0.3 was NOT checked: it needs the outcomes" in repr(ours)
    assert "The winning pipeline" in ours.to_html()
    y = new_loans.y[:3_000]
    reordered, fewer = (model.audit(X, y, names, n_resamples=19).to_dict() for names in (["ethnicity", "sex"], ["sex"]))
    assert (len(reordered["bounds"]), reordered["alarms"]) == (2, [])
    assert [check["constraint"] for check in fewer["bounds"] if not check["unchecked"]] == ["dp_ratio[sex] >= 0.8"]
    assert "bound on 'eo' was not checked" in fewer["alarms"][0]


def test_the_flags_give_what_the_arguments_give(tmp_path, capsys):
    table = TABLE.assign(
        w=1 + TABLE.index % 3, sex=TABLE["sex"].mask(TABLE.index < 99, "n=a"), age=30 + TABLE.index % 2 * 40
    )
    table.to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",")
    flags = "--score score --cut median --favourable 1 --sensitive race --sensitive sex --sensitive age --bins age=62"
    flags += " --reference Race=White --reference age=>=62 --unknown n=a --unknown race=Other --min-share 0.03"
    flags += " --sample-weight w --period quarter --resamples 19 --json"
    assert main(["audit", str(tmp_path / "t.csv"), *flags.split()]) == 0
    settings = {"reference": {"race": "White", "age": ">=62"}, "unknown": ["n=a", "Other"], "min_share": 0.03}
    settings |= {
        "bins": {"age": [62]},
        "sample_weight": table["w"],
        "period": table["quarter"],
        "rows_note": "all of t.csv",
    }
    expected = audit(s=table[["race", "sex", "age"]], y_score=table["score"], cut="median", **settings, **QUICK)
    assert json.loads(capsys.readouterr().out) == expected.to_dict()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--sensitive sex", "Give --prediction, or --score with --cut"),
        ("--sensitive sex --score score", "Give --prediction, or --score with --cut median"),
        ("--prediction approved", "Give --sensitive or --group-probabilities"),
        ("--prediction approved --sensitive sex --bound eo=0.1", "Name it with --target"),
        ("--prediction approved --sensitive sex --sensitive race --reference White", "Write it as COL=GROUP"),
        ("--prediction approved --sensitive sex --reference male --reference female", "names two groups"),
        ("--prediction approved --sensitive sex --sample-weight race", "column 'race' is missing or not a finite"),
        ("--prediction approved --sensitive sex --period score --every month", "should hold dates"),
        ("--prediction approved --sensitive sex --period score", "group them, as with --every quarter"),
        ("--prediction approved --group-probabilities score,old_score", "--group-probabilities must be from 0 to 1"),
    ],
)
def test_a_mistaken_flag_is_named(tmp_path, capsys, flags, message):
    TABLE[:500].to_csv(tmp_path / "t.csv", index=False)
    assert main(["audit", str(tmp_path / "t.csv"), *flags.split()]) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
