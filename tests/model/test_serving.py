"""Moving a fitted model's threshold."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, borrowers, fitted_with, quick, run
from sklearn.exceptions import NotFittedError

from fairgenml import FairGenMLWarning, InputError, load

X, Y, S = borrowers(2_000)
SAID = "estimates were for another cut-off"


def test_a_copy_decides_at_its_threshold_and_the_model_stays(model, new_loans):
    rows, before = new_loans.X[:2_000], (model.threshold_, model.explain(), model.predict(new_loans.X[:2_000]))
    moved, probability = model.with_threshold(0.1), model.predict_proba(rows)
    assert moved.threshold_ == moved.best_genome_["threshold"] == 0.1
    assert np.array_equal(moved.predict_proba(rows), probability)
    for each in (moved, moved.best_pipeline_, pickle.loads(pickle.dumps(moved))):
        assert np.array_equal(each.predict(rows), probability[:, 1] >= 0.1)
    np.testing.assert_equal((model.threshold_, model.explain(), model.predict(rows)), before)


def test_its_record_says_that_the_estimates_were_for_another(new_loans, tmp_path):
    model = fitted_with("logistic_regression")
    model.with_threshold(0.5).with_threshold(0.9).save(tmp_path / "model")
    moved = load(tmp_path / "model")
    assert (moved.threshold_, moved.constraints_met_, model.constraints_met_) == (0.9, False, True)
    np.testing.assert_equal(moved.best_scores_, model.best_scores_)
    result = moved.audit(*(part[:1_000] for part in new_loans), n_resamples=19)
    assert result.summary.loc["selection_rate", "value"] == pytest.approx(moved.predict(new_loans.X[:1_000]).mean())
    for text in (moved.explain(), moved.notices_[0], result.to_html(), str(result), moved._repr_html_inner()):
        assert SAID in text
    assert f"moved from {model.threshold_:.4g} to 0.9." in moved.notices_[0]
    back = moved.with_threshold(model.threshold_)
    assert (back.explain(), back.notices_, back.constraints_met_) == (model.explain(), model.notices_, True)


def test_a_gain_is_claimed_only_at_the_threshold_that_it_was_tested_at():
    X, y, s = borrowers(8_000)
    model = quick(favourable_label=0, constraints={("dp", "race"): 0.03}, max_evaluations=2).fit(X, y, s["race"])
    moved = model.with_threshold(0.9)
    assert (model.improved_, moved.improved_, moved.with_threshold(model.threshold_).improved_) == (True, False, True)


def test_setting_the_attribute_takes_effect(tmp_path):
    model, rows = load(FIXTURES / "format1.fgml"), pd.read_csv(FIXTURES / "format1.csv")
    untouched, before = model.with_threshold(model.threshold_), model.predict(rows)
    model.threshold_ = np.float32(0.875)
    expected = model.classes_[(model.predict_proba(rows)[:, 1] >= 0.875) * 1]
    model.save(tmp_path / "model")
    assert model.predict(rows).tolist() == load(tmp_path / "model").predict(rows).tolist() == expected.tolist()
    assert untouched.predict(rows).tolist() == before.tolist() != expected.tolist()
    assert SAID in model.explain()
    with pytest.raises(InputError, match="threshold_ must be a number from 0 to 1"):
        model.threshold_ = 80
    with pytest.raises(NotFittedError):
        quick().threshold_ = 0.5
    assert not hasattr(quick(), "threshold_")


def test_the_pipelines_threshold_cannot_be_moved_behind_the_record(model):
    with pytest.raises(AttributeError, match="Set the model's threshold_"):
        model.best_pipeline_.threshold = 0.875
    assert model.best_pipeline_.threshold == model.threshold_ == model.best_genome_["threshold"]


def test_a_warning_of_the_search_says_which_cut_off_it_is_about():
    model = quick(constraints={"auc": 0.999}, max_evaluations=1).fit(X, Y, S)
    warning, moved = model.notices_[-1], model.with_threshold(0.3).with_threshold(0.9)
    assert moved.notices_[-1] == f"At the search's cut-off: {warning}"
    assert moved.with_threshold(model.threshold_).notices_ == model.notices_


@pytest.mark.parametrize("favourable", [0, 1])
def test_a_selection_rate_is_of_the_favourable_outcome(favourable):
    model, weights = quick(favourable_label=favourable, max_evaluations=1).fit(X, Y, S), np.exp(X["debt"] / 2)
    for rate in (0, 0.05, 0.8, 1):
        assert (model.with_threshold(selection_rate=rate, X=X).predict(X) == favourable).mean() == rate
    selected = model.with_threshold(selection_rate=0.8, X=X, sample_weight=weights).predict(X) == favourable
    assert np.average(selected, weights=weights) == pytest.approx(0.8, abs=0.002)
    assert abs(selected.mean() - 0.8) > 0.03


def test_ties_that_miss_the_rate_are_warned_of(model, loans):
    with pytest.warns(FairGenMLWarning, match=r"selects 50.0% of these 200 rows, not 40.0%"):
        model.with_threshold(selection_rate=0.4, X=pd.concat([loans.X[:2]] * 100))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (lambda X: {}, "either a threshold"),
        (lambda X: {"threshold": 0.5, "selection_rate": 0.5, "X": X}, "either a threshold"),
        (lambda X: {"threshold": 0.8, "X": X}, "give it as selection_rate"),
        (lambda X: {"threshold": float("nan")}, "threshold must be a number from 0 to 1"),
        (lambda X: {"selection_rate": 80, "X": X}, "selection_rate must be a number from 0 to 1"),
        (lambda X: {"selection_rate": 0.8}, "Pass them as X"),
        (lambda X: {"selection_rate": 0.8, "X": X[:0]}, "X has no rows"),
        (lambda X: {"selection_rate": 0.8, "X": X[:1]}, "the same probability"),
        (lambda X: {"selection_rate": 0.8, "X": X, "sample_weight": [1]}, "different numbers of rows"),
    ],
)
def test_what_cannot_be_meant_is_refused(model, loans, given, message):
    with pytest.raises(InputError, match=message):
        model.with_threshold(**given(loans.X))


def test_the_command_line_takes_another_threshold(tmp_path, capsys):
    given = (
        "predict",
        FIXTURES / "format6-lender.fgml",
        FIXTURES / "format6-lender.csv",
        "--out",
        tmp_path / "out.csv",
    )
    assert run(*given, "--threshold 2") == 2
    assert run(*given, "--threshold 0.8") == 0
    assert SAID in capsys.readouterr().err
    written = pd.read_csv(tmp_path / "out.csv")
    assert (written["prediction"] == "yes").equals(written["probability"] >= 0.8)
