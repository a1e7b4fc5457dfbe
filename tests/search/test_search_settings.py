"""`reference`, `unknown`, `sample_weight` and `group_probabilities` in a search."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import borrowers, noticed, quick
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fairgenml import FairGenMLWarning, InputError, load

X, Y, S = borrowers(6_000)


def chances_of(race, seed=0):
    """Calibrated probabilities, from a noisy signal of each race."""
    shares = pd.Series({"White": 0.65, "Black": 0.25, "Asian": 0.1})
    signal = 2.5 * (race.to_numpy()[:, None] == shares.index.to_numpy()) + np.random.default_rng(seed).normal(
        size=(len(race), 3)
    )
    odds = pd.DataFrame(np.exp(2.5 * signal), columns=shares.index) * shares
    return odds.div(odds.sum(axis=1), axis=0)


def survey_weights(X, y, s):
    """Defaults and Asian applicants were oversampled."""
    return np.where(y, 1, 4) * np.where(s["race"] == "Asian", 0.1, 1) * np.exp(0.4 * X["noise"])


def test_weights_train_the_model_and_their_scale_and_rows_of_weight_0_do_not_matter():
    weights = np.where(Y, 1.0, 5.0) * (X["noise"] < 1)
    flipped = Y.where(weights > 0, 1 - Y)
    for learner in ("lightgbm", "logistic_regression", "random_forest", "xgboost"):
        model = quick(
            learners=[learner],
            max_evaluations=1,
            cv=[(np.arange(4_000), np.arange(4_000, 6_000))],
            alpha=0,
        )
        first = model.fit(X, Y, S, weights).predict_proba(X)[:, 1]
        assert np.average(first, weights=weights) == pytest.approx(np.average(Y, weights=weights), abs=0.02)
        raw = model.baseline_pipeline_.learner.scores(X.to_numpy(np.float32))
        assert np.average(raw, weights=weights) < Y.mean() / 2
        assert np.array_equal(model.instance_mask_, weights > 0)
        assert model.fit(X, flipped, S, weights * 1e6).predict_proba(X)[:, 1] == pytest.approx(first, abs=1e-9)


def test_a_weighted_bound_holds_on_the_weighted_population_and_not_on_the_unweighted():
    def weights_of(X, s):
        return np.where((s["race"] == "Black") & (X["debt"] > 0), 3.0, 1.0)

    settings = {"alpha": 0, "constraints": {"dp_ratio": 0.85, "selection_rate": (0.6, 0.8)}, "favourable_label": 0}
    X, Y, S = borrowers(15_000, seed=3)
    rows, y, s = borrowers(60_000, seed=1)
    blind, model = (quick(**settings).fit(X, Y, S["race"] == "Black", weights) for weights in (None, weights_of(X, S)))
    audits = [
        each.audit(rows, y, s["race"] == "Black", sample_weight=weights_of(rows, s), n_resamples=19)
        for each in (blind, model)
    ]
    assert [each.constraints_met for each in audits] == [False, True]


def test_a_bound_on_probable_groups_holds_and_their_columns_are_withheld(tmp_path):
    (X, Y, S), (rows, y, s) = borrowers(20_000, seed=3), borrowers(60_000, seed=1)
    chances = chances_of(S["race"], seed=3)
    settings = {"alpha": 0, "constraints": {"dp_ratio": 0.9}, "reference": "White", "favourable_label": 0}
    with pytest.warns(FairGenMLWarning, match="Groups are estimated from probabilities"):
        model = quick(**settings).fit(X.join(chances), Y, group_probabilities=chances)
    assert set(model.best_genome_["columns"]) <= set(X)
    model.save(tmp_path / "model.fgml")
    result = load(tmp_path / "model.fgml").audit(rows, y, group_probabilities=chances_of(s["race"]), n_resamples=19)
    assert result.constraints_met
    assert result.matched_summary.loc["dp_ratio", "value"] < 0.85
    again = model.from_trial(0, X.join(chances), Y, group_probabilities=chances)
    assert again.best_scores_["dp_ratio"] == model.trials_.loc[0, "dp_ratio"]
    with pytest.raises(InputError, match="not the rows that the search ran on"):
        model.from_trial(0, X.join(chances), Y, group_probabilities=chances, sample_weight=1 + Y)


def test_a_bound_against_a_reference_leaves_a_group_that_is_ahead_of_it_alone():
    rows, y, s = borrowers(60_000, seed=1)
    ahead = [
        each.assign(income=each["income"] + 1.5 * (groups["race"] == "Asian")) for each, groups in ((X, S), (rows, s))
    ]
    settings = {"alpha": 0, "constraints": {("dp_ratio", "race"): 0.9, "selection_rate": (0.6, 0.7)}, "mcc_floor": 0}
    settings["favourable_label"] = 0
    model = quick(reference={"race": "White"}, **settings).fit(ahead[0], Y, S)
    ratios = model.audit(ahead[1], y, s, n_resamples=19).by_group.loc["race", "impact_ratio"]
    assert 0.9 < ratios["Black"] < 0.98
    assert ratios["Black"] / ratios["Asian"] < 0.85


def test_a_value_that_is_named_as_unknown_is_as_an_empty_cell_and_its_column_stays_withheld():
    named = S["race"].mask(X["noise"] > 1, "Declined")
    assert any("'Declined' is taken to mean" in each for each in quick(max_evaluations=1).fit(X, Y, named).notices_)
    model = quick(unknown="Declined").fit(X.assign(declined=named == "Declined"), Y, named)
    assert np.array_equal(model.predict_proba(X), quick().fit(X, Y, named.mask(named == "Declined")).predict_proba(X))
    assert model.audit(X, Y, named, n_resamples=19).unknown == {"race": (X["noise"] > 1).sum()}
    assert not any("No row has" in each for each in model.audit(X, Y, S["race"], n_resamples=19).notices)


def test_weights_and_probabilities_are_routed_by_scikit_learn():
    params = {"sample_weight": survey_weights(X, Y, S).to_numpy(), "group_probabilities": chances_of(S["race"])}
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), quick(max_evaluations=2))
        result = cross_validate(
            pipeline,
            X,
            Y,
            cv=2,
            params=params,
            scoring=lambda *_: 0,
            error_score="raise",
            return_estimator=True,
            return_indices=True,
        )
    rows, routed = result["indices"]["train"][0], result["estimator"][0]
    given = {
        "sample_weight": params["sample_weight"][rows],
        "group_probabilities": params["group_probabilities"].iloc[rows],
    }
    direct = quick(max_evaluations=2).fit(routed[0].transform(X.iloc[rows]), Y.iloc[rows], **given)
    assert routed[-1].best_scores_ == pytest.approx(direct.best_scores_)


def test_what_cannot_take_weights_is_named():
    with noticed("Trained without sample_weight.*'knn'"):
        quick(learners=["knn"], max_evaluations=1).fit(X, Y, S, 1 + Y)
    with pytest.raises(InputError, match="own_performance takes no sample_weight"):
        quick(performance_metrics=[lambda y, selected: 1.0]).fit(X, Y, S, 1 + Y)
    with pytest.raises(InputError, match="0 in every row of one class"):
        quick().fit(X, Y, S, Y)
    with pytest.raises(InputError, match="sample_weight has 10"):
        quick().fit(X, Y, S, np.ones(10))
