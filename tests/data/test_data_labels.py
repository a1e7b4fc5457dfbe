"""The two classes, and which of them people want."""

import numpy as np
import pytest
from data_helpers import checked, fit_once, people
from helpers import quick

from fairgenml import FairGenMLWarning, InputError, audit, metrics


@pytest.mark.parametrize(("no", "yes"), [(False, True), ("no", "yes"), (-1, 1), (0.0, 1.0), ("N", "Y")])
def test_obvious_labels_come_back_as_given(loans, no, yes):
    y = np.where(loans.y, yes, no)
    fitted = quick(max_evaluations=1, cv=2).fit(loans.X[:800], y[:800], loans.s[:800])
    assert not any("positive class" in notice for notice in fitted.notices_)
    assert fitted.classes_.tolist() == [no, yes]
    assert type(fitted.predict(loans.X).tolist()[0]) is type(yes)
    assert (fitted.predict(loans.X) == y).mean() > 0.7


def test_the_positive_class_may_come_first(loans):
    y = loans.y.map({1: "approved", 0: "refused"})
    assert checked(loans.X, y, loans.s).labels.names == ("approved", "refused")
    named, plain = quick(pos_label="approved", cv=2).fit(loans.X, y, loans.s), quick(cv=2).fit(*loans)
    assert np.array_equal(named.predict_proba(loans.X)[:, 0], plain.predict_proba(loans.X)[:, 1])
    assert np.array_equal(named.predict(loans.X) == "approved", named.predict_proba(loans.X)[:, 0] >= named.threshold_)


def test_scores_that_fall_with_the_positive_class_are_noticed():
    X, y, s = people()
    selected, rising = (X["a"] > 0.3) * 1, X["a"]
    with pytest.warns(FairGenMLWarning, match="y_score holds scores that fall with the positive class, 0"):
        metrics.evaluate(y, selected, s, rising, pos_label=0)
    with pytest.raises(InputError, match="baseline_score holds scores that fall"):
        audit(y, selected, s, baseline_pred=(rising > 1) * 1, baseline_score=-rising, n_resamples=19)
    assert not audit(y, (X["b"] > 0) * 1, s, X["b"], favourable_label=1, n_resamples=19).notices


def test_an_assumed_favourable_outcome_is_said_and_gets_neutral_words():
    X, y, s = people()
    assumed = fit_once(X, y, s, favourable_label=None)
    neutral, stated = (model.audit(*people(seed=1), n_resamples=19).to_html() for model in (assumed, fit_once(X, y, s)))
    for words in ("Most favoured", "Favoured", "is gained by", "gives the favourable outcome"):
        assert words in stated
        assert words not in neutral
    assert "favoured" not in neutral
    assert "set favourable_label" in neutral.partition("<details")[0]
    assert "set favourable_label" in assumed.explain()
