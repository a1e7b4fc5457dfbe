"""A bound passes only on evidence, and for the outcome that people want."""

import warnings

import numpy as np
import pytest
from helpers import applications, borrowers, decided, noticed, quick, run
from scipy import stats
from sklearn.linear_model import LogisticRegression

from fairgenml import FairGenMLWarning, InputError, audit, metrics
from fairgenml.cli._fit import _estimator
from fairgenml.cli._parser import build_parser

TABLE = applications(1_000)
QUICK = {"favourable_label": 1, "n_resamples": 19}
FOUR_FIFTHS = {"dp_ratio": 0.8}


HALF = decided(White=(2_000, 400), Black=(2_000, 200))  # the ratio of approvals is 0.5, and of denials 0.89


def ratio(decisions, **settings):
    return audit(None, decisions, HALF["race"], n_resamples=19, **settings).summary.loc["dp_ratio", "value"]


@pytest.mark.parametrize(
    "words",
    [
        *(("approved", "denied"), ("Hired", "Not hired"), ("pass", "FAIL"), ("selected", "rejected"), ("good", "bad")),
        *(
            ("no default", "default"),
            ("Fully Paid", "Charged Off"),
            ("eligible", "ineligible"),
            ("low_risk", "highRisk"),
        ),
    ],
)
def test_words_that_say_which_is_wanted_settle_it(words):
    with noticed(f"people want the outcome '{words[0]}'"):
        assert ratio(HALF["decision"].map({1: words[0], 0: words[1]})) == 0.5
    assert ratio(HALF["decision"].map({1: words[0], 0: words[1]}), pos_label=words[1]) == 0.5


@pytest.mark.parametrize("words", [("A", "B"), ("high", "low"), (1, 2), ("good", "excellent"), ("selected", "other")])
def test_other_words_are_never_guessed_between(words):
    decisions = HALF["decision"].map({1: words[0], 0: words[1]})
    with pytest.raises(InputError, match="favourable_label"):
        ratio(decisions)
    with pytest.raises(InputError, match="favourable_label"):
        metrics.evaluate(decisions, decisions, HALF["race"])
    assert ratio(decisions, favourable_label=words[0]) == ratio(decisions, pos_label=words[0]) == 0.5
    assert metrics.dp(decisions, decisions, HALF["race"]) == pytest.approx(0.1)


@pytest.mark.parametrize("name", ["denied", "is_default", "loanRejected", "not_approved"])
def test_a_column_whose_name_is_unwanted_passes_no_bound_on_a_guess(name):
    denied = (1 - HALF["decision"]).rename(name)
    assert ratio(denied) == 0.5
    with pytest.raises(InputError, match=f"'{name}' sounds like something unwanted"):
        ratio(denied, constraints=FOUR_FIFTHS)
    assert ratio(denied, constraints=FOUR_FIFTHS, favourable_label=0) == 0.5


def test_the_positive_word_is_the_one_that_the_scores_rise_with():
    y, decisions = (TABLE[name].map({1: "approved", 0: "denied"}) for name in ("y", "approved"))
    for scores, positive in ((TABLE["score"], "approved"), (-TABLE["score"], "denied")):
        labels = audit(y, decisions, TABLE["sex"], scores, n_resamples=19).to_dict()["labels"]
        assert (labels["positive"], labels["favourable"]) == (positive, "approved")


def test_nor_does_a_risk_score_or_a_flag():
    with pytest.raises(InputError, match="'risk' sounds"):
        audit(s=TABLE["race"], y_score=TABLE["score"].rename("risk"), cut=0.5, constraints=FOUR_FIFTHS)
    with pytest.raises(InputError, match="'flagged' sounds"):
        ratio(HALF["decision"].map({1: "clear", 0: "flagged"}), pos_label="flagged", constraints=FOUR_FIFTHS)


def test_fit_takes_any_two_labels_until_a_result_depends_on_the_wanted_one():
    X, y, s = borrowers(600)
    y = y.map({0: "A", 1: "B"})
    with pytest.raises(InputError, match=r"For dp_ratio.*favourable_label"):
        quick(constraints=FOUR_FIFTHS).fit(X, y, s["sex"])
    model = quick(max_evaluations=1, cv=2).fit(X[:400], y[:400], s["sex"][:400])
    with pytest.raises(InputError, match="favourable_label"):
        model.reasons(X[:1])
    with pytest.warns(FairGenMLWarning, match="which people may not want"):
        assert "avoured" not in model.audit(X[400:], y[400:], s["sex"][400:], n_resamples=19).to_html()


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ("--score score --cut 50", 2, "No score is above the cut-off"),
        ("--score score --cut -1", 2, "Every score is above the cut-off"),
        ("--score capped --cut median", 2, "No score is above the cut-off"),
        ("--score upside --cut -0.5 --target y", 2, "scores that fall with the positive class"),
        ("--score upside --prediction approved", 2, "leave out --score"),
        ("--prediction approved --baseline-prediction old --baseline-score upside", 2, "leave out --baseline-score"),
        ("--prediction nobody", 1, "every decision is 0"),
        ("--prediction swapped --target y", 1, "worse than guessing"),
        ("--prediction approved --target y --bound abroca=0.5", 1, "undefined"),
        ("--prediction approved --target y", 0, ""),
    ],
)
def test_decisions_that_mean_nothing_do_not_pass(tmp_path, capsys, flags, code, message):
    more = {"upside": -TABLE["score"], "capped": TABLE["score"].clip(upper=0.3), "swapped": 1 - TABLE["approved"]}
    TABLE.assign(nobody=0, **more).to_csv(tmp_path / "t.csv", index=False)
    assert (
        run("audit", tmp_path / "t.csv", f"--favourable 1 --sensitive sex --resamples 19 --bound dp=0.5 {flags}")
        == code
    )
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("settings", [{}, {"reference": "White"}, {"constraints": {"dp": 0.1}}])
@pytest.mark.parametrize(
    ("small", "met", "sure"),
    [
        ((29, 0), False, True),
        ((12, 0), False, True),
        ((29, 10), True, False),
        ((29, 14), True, True),
        ((4, 0), True, True),
    ],
)
def test_a_small_group_breaks_a_bound_if_it_does_so_beyond_doubt(settings, small, met, sure):
    table = decided(White=(4_000, 2_000), Black=(4_000, 2_000), Native=small)
    result = audit(None, table["decision"], table["race"], **{"constraints": FOUR_FIFTHS} | settings, **QUICK)
    [check] = result.to_dict()["bounds"]
    assert (result.constraints_met, check["sure"]) == (met, sure)
    if not met and check["metric"] == "dp_ratio":
        exact = stats.binomtest(small[1], small[0]).proportion_ci().high
        assert check["with_left_out"]["high"] == pytest.approx(exact / 0.4845, abs=1e-3)


@pytest.mark.parametrize("rate", [0.03, 0.5, 0.97])
def test_many_small_groups_seldom_break_a_bound_by_chance(rate):
    rng, race = np.random.default_rng(0), np.repeat(np.arange(12), [2_000] * 2 + [6] * 10)
    results = (audit(None, rng.random(len(race)) < rate, race, constraints={"dp": 0.05}, **QUICK) for _ in range(25))
    assert sum(not each.constraints_met for each in results) <= 1


@pytest.mark.parametrize(("bound", "code"), [("accuracy=0.99", 1), ("accuracy=0.5", 0)])
def test_fit_fails_with_its_bound_on_the_test_rows_and_still_writes_the_model(tmp_path, capsys, bound, code):
    for name, rows in (("train", TABLE[:600]), ("test", TABLE[600:])):
        rows[["y", "sex", "score"]].assign(who=rows.index // 2).to_csv(tmp_path / f"{name}.csv", index=False)
    flags = "--target y --sensitive sex --groups who --max-evaluations 1 --learners logistic_regression --jobs 1 --cv 2"
    files = tmp_path / "train.csv", "--test", tmp_path / "test.csv", "--out", tmp_path / "out"
    assert run("fit", *files, f"{flags} --constraint {bound}") == code
    printed = capsys.readouterr()
    assert ("bound broken: accuracy >= 0.99" in printed.err) == bool(code)
    assert "400 rows of 200 persons" in printed.out
    assert (tmp_path / "out/model.fgml").exists()


def test_fit_holds_out_whole_persons_that_only_an_identifier_names(tmp_path, capsys):
    visits = TABLE[["y", "score"]].assign(patient_id=7_000 + TABLE.index // 5, sex=TABLE.index // 5 % 2)
    visits.to_csv(tmp_path / "t.csv", index=False)
    flags = "--target y --sensitive sex --max-evaluations 1 --learners logistic_regression --jobs 1 --cv 2 --out"
    assert run("fit", tmp_path / "t.csv", flags, tmp_path / "out") == 0
    assert "200 rows of 40 persons" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "setting"), [("", False), ("--use-sensitive", True), ("--use-sensitive a,b c", ["a", "b", "c"])]
)
def test_use_sensitive_takes_columns(flags, setting):
    arguments = build_parser().parse_args(f"fit t.csv --target y --sensitive a {flags} --out o".split())
    assert _estimator(arguments).use_sensitive == setting


def test_a_model_that_was_fitted_with_weights_is_not_audited_without():
    (X, y, s), (new, truth, groups) = borrowers(500), borrowers(500, 1)
    model = quick(max_evaluations=1, cv=2).fit(X, y, s["sex"], 1 + X.index % 3)
    with pytest.raises(InputError, match="sample_weight=1"):
        model.audit(new, truth, groups["sex"])
    unweighted = model.audit(new, truth, groups["sex"], sample_weight=1, n_resamples=19)
    assert unweighted.summary.loc["accuracy", "value"] == pytest.approx(model.score(new, truth))


def test_the_users_baseline_gets_the_columns_of_fit_and_its_errors_quote_nobody():
    (X, y, s), (new, truth, groups) = borrowers(600), borrowers(600, 1)
    settings = {"baseline": LogisticRegression(), "max_loss": {"auc": 0.2}, "favourable_label": 0}
    model = quick(max_evaluations=1, cv=2, **settings).fit(X, y, s["sex"])
    wider = new.join(groups).iloc[:, ::-1].rename(columns={"debt": "Debt"})
    result = model.audit(wider, truth, n_resamples=19)
    expected = LogisticRegression().fit(X, y).score(new, truth)
    assert result.baseline_summary.loc["accuracy", "value"] == pytest.approx(expected)
    assert result.constraints_met
    assert max(result.to_dict()["importances"], key=lambda row: row["baseline"])["column"] in ("debt", "income")
    wider["noise"] = wider["noise"].astype(object).mask(wider.index == 3, "ring applicant7")
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = model.audit(wider, truth, n_resamples=19)
    [said] = [str(each.message) for each in caught if "your baseline" in str(each.message)]
    assert "applicant7" not in said
    assert not result.constraints_met
