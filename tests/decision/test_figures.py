"""The search's figures against the audit's and fairlearn's, with weights, clusters and probable groups."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference, equalized_odds_difference
from helpers import borrowers
from scipy.special import expit
from sklearn.metrics import matthews_corrcoef, roc_auc_score

from fairgenml import audit
from fairgenml._errors import Remarks
from fairgenml.data._rows import Rows
from fairgenml.data._training import check_training_data
from fairgenml.decision._figures import Sweep
from fairgenml.decision._objective import Objective
from fairgenml.decision._out_of_fold import BaselineOutput
from fairgenml.decision._uncertainty import SideBySide
from fairgenml.evaluation._folds import FoldScores, pool_scores
from fairgenml.metrics._definitions import METRICS, RATE_GAPS, Costs
from fairgenml.metrics._fitness import parse_terms

X, Y, S = borrowers(6_000)
COSTS = {"fp": 1, "fn": 5}


def chances_of(race, seed=0):
    """Calibrated probabilities, from a noisy signal of each race."""
    shares = pd.Series({"White": 0.65, "Black": 0.25, "Asian": 0.1})
    signal = 2.5 * (race.to_numpy()[:, None] == shares.index.to_numpy()) + np.random.default_rng(seed).normal(
        size=(len(race), 3)
    )
    odds = pd.DataFrame(np.exp(2.5 * signal), columns=shares.index) * shares
    return odds.div(odds.sum(axis=1), axis=0)


def sweeps(X, y, s, *scores, sample_weight=None, group_probabilities=None, clusters=None, **scope):
    """The search's figures for each set of scores, at a cut of one half."""
    data, rows = (
        check_training_data(Rows(X, y, s, sample_weight, group_probabilities, clusters), Remarks(silent=True), **scope),
        np.arange(len(y)),
    )
    settings = {"alpha": 0, "caution": 1, "mcc_floor": 0, "min_group_size": 30, "tune_threshold": True}
    objective = Objective(terms=parse_terms("dp", "mcc"), costs=Costs(**COSTS), **settings)
    objective = objective.on_rows(data, rows, Remarks(silent=True))
    pooled = (pool_scores(data, [(rows[:0], rows)], [FoldScores(np.asarray(each))]) for each in scores)
    return [Sweep(each, objective, np.array([0.5])) for each in pooled]


def scored(X):
    return expit(X["debt"] - X["income"] + 0.5 * X["area"] - 0.5)


def survey_weights(X, y, s):
    """Defaults and Asian applicants were oversampled."""
    return np.where(y, 1, 4) * np.where(s["race"] == "Asian", 0.1, 1) * np.exp(0.4 * X["noise"])


@pytest.mark.parametrize("probable", [False, True], ids=["recorded", "probable"])
@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
def test_the_search_measures_what_the_audit_does(probable, weighted):
    s = S.assign(sex=S["sex"].mask(X["noise"] > 1.3, "Declined"))
    scope = {"unknown": ["Declined"], "reference": {"race": "White", "sex": "male"}}
    if probable:
        chances = chances_of(S["race"]).mul(X["noise"] > -1.5, axis=0)
        s, scope = s[["sex"]], scope | {"group_probabilities": chances, "reference": {"group": "White", "sex": "male"}}
    if weighted:
        scope["sample_weight"] = survey_weights(X, Y, S) * (X["history"] < 2)
    [sweep] = sweeps(X, Y, s, scored(X), **scope)
    result = audit(Y, (scored(X) >= 0.5) * 1, s, scored(X), error_costs=COSTS, n_resamples=19, **scope)
    for metric, value in result.summary["value"].drop("brier").items():
        assert sweep.metric(metric)[0] == pytest.approx(value, abs=1e-6), metric
    for (attribute, metric), value in result.by_attribute["value"].items():
        assert sweep.metric(metric, attribute)[0] == pytest.approx(value, abs=1e-6), (attribute, metric)


def test_weighted_figures_are_those_of_fairlearn_and_scikit_learn():
    weights, decisions = {"sample_weight": survey_weights(X, Y, S)}, scored(X) >= 0.5
    [sweep], groups = sweeps(X, Y, S["race"], scored(X), **weights), {"sensitive_features": S["race"]}
    assert [sweep.metric(name)[0] for name in ("dp", "eo", "mcc", "auc")] == pytest.approx(
        [
            demographic_parity_difference(Y, decisions, **groups, **weights),
            equalized_odds_difference(Y, decisions, **groups, **weights),
            matthews_corrcoef(Y, decisions, **weights),
            roc_auc_score(Y, scored(X), **weights),
        ]
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["weighted", "probable", "clustered"])
def test_each_margins_error_is_the_spread_over_samples(kind):
    """Also that of a loss against the baseline, and of a change in a ratio. Probable groups err on the wide side."""
    figures, errors = [], []
    for seed in range(160):
        X, y, s = borrowers(3_000, seed)
        scope, race = {"sample_weight": survey_weights(X, y, s), "reference": "White"}, s["race"]
        if kind == "probable":
            scope, race = {"group_probabilities": chances_of(race, seed + 999), "reference": "White"}, None
        if kind == "clustered":
            person = np.arange(3_000) // 2 * 2
            X, y, race = (
                X.iloc[person].assign(noise=X["noise"].to_numpy()).to_numpy(),
                y.to_numpy()[person],
                race.to_numpy()[person],
            )
            X, scope = pd.DataFrame(X, columns=borrowers(1)[0].columns), {"reference": "White", "clusters": person}
        sweep, old = sweeps(X, y, race, scored(X), expit(X["debt"] - X["income"] - 0.3), **scope)
        rows, before = sweep.rows, old.rows.scores
        paired = Sweep(replace(rows, baseline=BaselineOutput(before, before >= 0.5)), sweep.objective, sweep.thresholds)
        changes = SideBySide(rows, sweep.objective, rows.scores >= 0.5, before).changes(sweep.objective.attributes[0])
        black = next(iter(rows.groups.levels.values())).index("Black")
        metrics = [
            name for name in (*METRICS, "cost") if name in ("dp", "dp_ratio") or name not in (*RATE_GAPS, "abroca")
        ]
        losses = {f"loss of {name}": sweep.metric(name)[0] - old.metric(name)[0] for name in ("auc", "ks", "cost")}
        figures.append(
            {name: sweep.metric(name)[0] for name in metrics} | losses | {"gain": (changes.now - changes.before)[black]}
        )
        if seed < 15:
            gaps = {name: (sweep.noisy(name).cautious(1) - sweep.noisy(name).cautious(0))[0] for name in metrics[:2]}
            own = {name: sweep.error(name) for name in metrics[2:]} | {"gain": changes.error[black]}
            errors.append(gaps | own | {name: paired.error(name.split()[-1], paired=True) for name in losses})
    claimed = pd.DataFrame(errors).mean() / pd.DataFrame(figures).std()
    assert claimed.between(0.82, 1.4).all(), claimed
