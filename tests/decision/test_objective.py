"""The fitness, the constraints and the floor on MCC, and the order that they put candidates in."""

from unittest.mock import MagicMock

import numpy as np
import pytest
from fairlearn.metrics import demographic_parity_difference
from helpers import borrowers, quick
from sklearn.metrics import accuracy_score

from fairgenml import FairGenMLWarning, InputError, metrics
from fairgenml.decision._objective import Objective
from fairgenml.decision._ranking import rank
from fairgenml.metrics._bounds import parse_constraints
from fairgenml.metrics._definitions import FAIRNESS, GAPS, METRICS, PERFORMANCE
from fairgenml.metrics._fitness import parse_terms

ACCURATE = {"alpha": 0, "mcc_floor": 0, "performance_metrics": ["accuracy"], "max_evaluations": 12}


def test_several_constraints_hold_on_new_rows(loans, new_loans):
    constraints = {("dp_ratio", "ethnicity"): 0.8, "selection_rate": (0.3, 0.45)}
    fitted = quick(constraints=constraints, favourable_label=1, **ACCURATE).fit(*loans)
    truth = metrics.evaluate(new_loans.y, fitted.predict(new_loans.X), new_loans.s["ethnicity"])
    assert fitted.constraints_met_
    assert fitted.baseline_scores_["dp_ratio[ethnicity]"] < 0.8 <= truth["dp_ratio"]
    assert 0.3 <= truth["selection_rate"] <= 0.45


@pytest.mark.slow
def test_caution_keeps_a_distance_from_the_bound(loans):
    bold, careful = (
        quick(constraints={"selection_rate": (0, 0.3)}, caution=caution, **ACCURATE).fit(*loans).best_scores_
        for caution in (0, 3)
    )
    standard_error = np.sqrt(0.3 * 0.7 / len(loans.y))
    assert 0.3 - standard_error < bold["selection_rate"] <= 0.3
    assert 0.3 - 5 * standard_error < careful["selection_rate"] < 0.3 - 2 * standard_error


def test_every_metric_can_be_bounded_and_weighed(loans):
    fitted = quick(
        constraints={name: 0.9 if name in GAPS else 0.1 for name in METRICS},
        fairness_metrics=dict.fromkeys(FAIRNESS, 1) | {"dp": 5},
        performance_metrics=PERFORMANCE,
    ).fit(*loans)
    scores = fitted.best_scores_
    assert fitted.constraints_met_
    gaps = sum(scores[name] for name in GAPS) + 4 * scores["dp"] + 1 - scores["dp_ratio"]
    assert scores["unfairness"] == pytest.approx(gaps / 11)


def test_candidates_rank_by_half_the_floor_then_constraints_then_the_floor_then_fitness():
    objective = Objective(
        alpha=1,
        terms=parse_terms("eo", "tpr"),
        bounds=parse_constraints({"dp": 0.1}, []),
        caution=0,
        mcc_floor=0.9,
        min_group_size=0,
        tune_threshold=True,
        baseline={"mcc": 0.5 / 0.9},
    )
    best_first = np.array(  # MCC, EO, TPR, DP
        [
            [0.6, 0.1, 1, 0.1],
            [0.9, 0.2, 1, 0.0],
            [0.3, 0.0, 1, 0.1],
            [0.9, 0.0, 1, 0.2],
            [0.9, 0, 1, np.nan],
            [0.2, 0, 1, 0],
        ]
    )
    columns = dict(zip(("mcc", "eo", "tpr", "dp"), best_first.T, strict=True))
    figures = MagicMock(
        objective=objective, metric=lambda name, *_: columns[name], value=lambda term: columns[term.name]
    )
    figures.anchor.error.return_value = 0.0
    figures.__len__.return_value = len(best_first)
    ranks = list(zip(*rank(figures, as_read=True), strict=True))
    assert ranks == sorted(set(ranks))


def test_an_impossible_constraint_gives_the_closest_useful_model_and_a_warning(loans):
    with pytest.warns(FairGenMLWarning, match=r"misses the constraints mcc >= 0.99 \(reached 0\.\d{3}\)"):
        fitted = quick(constraints={"mcc": 0.99}).fit(*loans)
    assert not fitted.constraints_met_
    assert fitted.best_scores_["mcc"] >= fitted.baseline_scores_["mcc"]


def test_a_constraint_may_cost_half_the_floor_and_no_more():
    X, y, s = borrowers(6_000)
    X["debt"] += 3 * (s["race"] == "Black")
    y |= (s["race"] == "Black") & (X["debt"] > 2.5)
    with pytest.warns(FairGenMLWarning, match="below the floor"):
        fitted = quick(constraints={"dp": 0.01}, train_on_groups=False, max_evaluations=1).fit(X, y, s["race"])
    assert 0.45 <= fitted.best_scores_["mcc"] / fitted.baseline_scores_["mcc"] < 0.55


@pytest.mark.parametrize("seed", [0, 3])
def test_tpr_does_not_buy_its_way_below_a_floor_that_the_bound_leaves_within_reach(seed):
    X, y, s = borrowers(20_000, seed)
    model = quick(alpha=0, constraints={"dp_ratio": 0.9}, favourable_label=0, max_evaluations=2).fit(X, y, s["race"])
    assert model.constraints_met_
    assert model.best_scores_["mcc"] >= 0.9 * model.baseline_scores_["mcc"]


def test_the_favourable_outcome_need_not_be_the_positive_class(loans, new_loans):
    constraints = {"selection_rate": (0.2, 0.3)}
    assumed = quick(constraints=constraints).fit(*loans)
    stated = quick(constraints=constraints, favourable_label=0).fit(*loans)
    assert 0.2 < assumed.predict(new_loans.X).mean() < 0.3 < 0.7 < stated.predict(new_loans.X).mean() < 0.8


@pytest.mark.slow
def test_own_metrics_agree_with_the_built_in_ones(loans):
    own = quick(
        fairness_metrics=[demographic_parity_difference], performance_metrics=[accuracy_score], max_evaluations=1
    )
    scores = own.fit(*(part[:1_000] for part in loans)).best_scores_
    assert scores["demographic_parity_difference"] == pytest.approx(scores["dp"])
    assert scores["fitness"] == pytest.approx(0.8 * scores["dp"] + 0.2 * (1 - scores["accuracy"]))


def test_an_undefined_gap_is_left_out_and_cannot_be_bounded(loans):
    X, y, s = (part[:1000] for part in loans)
    with pytest.warns(FairGenMLWarning, match="Left out of the fitness as undefined: 'eo', 'abroca'"):
        scores = quick(min_group_size=250).fit(X, y, "ethnicity").best_scores_
    assert scores["unfairness"] == scores["dp"]
    with pytest.raises(InputError, match=r"eo <= 0\.1 cannot be checked"):
        quick(min_group_size=250, constraints={"eo": 0.1}).fit(X, y, s["ethnicity"])


def test_a_winner_less_fair_than_the_baseline_is_reported(loans):
    with pytest.warns(FairGenMLWarning, match="less fair than the baseline.*dp_ratio is"):
        quick(alpha=0, constraints={"dp_ratio": (0, 0.5)}, max_evaluations=1).fit(*loans)
