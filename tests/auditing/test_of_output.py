"""What `audit` takes: decisions or a cut, with or without outcomes, and which outcome people want."""

import re

import numpy as np
import pytest
from audit_helpers import FOUR_FIFTHS, THOUSAND, of_decisions
from fairlearn.metrics import demographic_parity_difference, demographic_parity_ratio
from helpers import QUICK, TABLE, decided, from_counts, noticed, page_of

from fairgenml import InputError, audit, metrics

HALF = decided(White=(2_000, 400), Black=(2_000, 200))  # the ratio of approvals is 0.5, and of denials 0.89


def ratio(decisions, **settings):
    return audit(None, decisions, HALF["race"], n_resamples=19, **settings).summary.loc["dp_ratio", "value"]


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
    page = re.sub(r"base64,[^\"]*", "", page_of(result))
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


def test_a_missing_score_is_refused():
    y, pred, s = from_counts(a=(5, 10), b=(5, 10))
    with pytest.raises(InputError, match=r"y_score is missing.*index 3"):
        audit(y, pred, s, np.where(np.arange(20) == 3, np.nan, 0.5))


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
    y, decisions = (THOUSAND[name].map({1: "approved", 0: "denied"}) for name in ("y", "approved"))
    for scores, positive in ((THOUSAND["score"], "approved"), (-THOUSAND["score"], "denied")):
        labels = audit(y, decisions, THOUSAND["sex"], scores, n_resamples=19).to_dict()["labels"]
        assert (labels["positive"], labels["favourable"]) == (positive, "approved")


def test_nor_does_a_risk_score_or_a_flag():
    with pytest.raises(InputError, match="'risk' sounds"):
        audit(s=THOUSAND["race"], y_score=THOUSAND["score"].rename("risk"), cut=0.5, constraints=FOUR_FIFTHS)
    with pytest.raises(InputError, match="'flagged' sounds"):
        ratio(HALF["decision"].map({1: "clear", 0: "flagged"}), pos_label="flagged", constraints=FOUR_FIFTHS)
