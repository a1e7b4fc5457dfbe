"""The shift's evolution against linear programming, and the Pareto front."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference, demographic_parity_ratio, equalized_odds_difference
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.special import expit, softmax
from sklearn.metrics import accuracy_score

from fairgenml._errors import Remarks
from fairgenml.data._rows import Rows
from fairgenml.data._training import check_training_data
from fairgenml.decision._estimate import estimate
from fairgenml.decision._evolve import FULL, evolve, undominated
from fairgenml.decision._objective import Objective
from fairgenml.decision._out_of_fold import Membership, OutOfFold
from fairgenml.decision._rate import settle
from fairgenml.metrics._bounds import parse_constraints
from fairgenml.metrics._fitness import parse_terms

KINDS = 600  # of people; a classifier can only decide by kind


def population(groups, seed, rows=40_000):
    """People whose true η and P(group | x, y) are known."""
    rng = np.random.default_rng(seed)
    leaning = rng.normal(0, 2, (KINDS, groups))
    share = softmax(leaning, axis=1)
    rate = expit(rng.normal(0, 1.5, (KINDS, 1)) + np.linspace(-1, 1, groups))
    joint = np.stack([share * (1 - rate), share * rate], axis=1)
    kind = rng.integers(KINDS, size=rows)
    group = (rng.random((rows, 1)) > share[kind].cumsum(axis=1)).sum(axis=1)
    y = rng.random(rows) < rate[kind, group]
    data = check_training_data(Rows(pd.DataFrame({"kind": kind}), y, group), Remarks())
    membership = Membership((joint / joint.sum(axis=2, keepdims=True))[kind].astype("f4"), np.zeros(groups, bool))
    return data, kind, group, OutOfFold(joint[kind, 1].sum(axis=1), y, data.groups, membership=membership)


def goal(data, constraints, **changes):
    settings = {"alpha": 0, "terms": parse_terms("dp", "accuracy"), "caution": 0, "mcc_floor": 0} | changes
    objective = Objective(bounds=parse_constraints(constraints, []), min_group_size=0, tune_threshold=True, **settings)
    return objective.on_rows(data, np.arange(len(data.y)), Remarks())


def solve(pooled, objective):
    return evolve(pooled, settle(pooled, objective)[0], FULL, 0)


def decisions(point, pooled):
    return point.weights.apply(pooled).scores >= point.cut


def best_expected_accuracy(kind, group, pooled, metric, bound):
    """Of any classifier that reads the kind, randomised ones included, whose observed rates keep the bound."""
    rows = []
    for part in [pooled.y, ~pooled.y] if metric == "eo" else [group >= 0]:
        rates = [np.bincount(kind[part & (group == each)], minlength=KINDS) for each in range(group.max() + 1)]
        rates = [each / each.sum() for each in rates]
        rows += [one - (other / bound if metric == "dp_ratio" else other) for one in rates for other in rates]
    limits = np.full(len(rows), 0 if metric == "dp_ratio" else bound)
    found = linprog(-np.bincount(kind, 2 * pooled.scores - 1) / len(kind), rows, limits, bounds=(0, 1))
    return (1 - pooled.scores).mean() - found.fun


@pytest.mark.parametrize(
    ("groups", "metric", "bound", "reference"),
    [
        (2, "dp", 0.03, demographic_parity_difference),
        (4, "dp", 0.05, demographic_parity_difference),
        (4, "eo", 0.025, equalized_odds_difference),
        (3, "dp_ratio", 0.9, demographic_parity_ratio),
    ],
)
def test_the_evolved_rule_keeps_its_bound_and_is_nearly_the_best_that_does(groups, metric, bound, reference):
    data, kind, group, pooled = population(groups, seed=groups)
    objective = goal(data, {metric: bound})
    point, threshold_only = solve(pooled, objective).point, solve(replace(pooled, membership=None), objective).point
    selected = decisions(point, pooled)
    assert objective.bounds[0].holds(point.metrics[metric])
    assert point.metrics[metric] == pytest.approx(reference(data.y, selected, sensitive_features=group))
    assert point.metrics["accuracy"] == pytest.approx(accuracy_score(data.y, selected))
    expected = np.where(selected, pooled.scores, 1 - pooled.scores).mean()
    assert expected > best_expected_accuracy(kind, group, pooled, metric, bound) - 0.004
    assert not objective.bounds[0].holds(threshold_only.metrics[metric])


def test_several_bounds_are_kept_at_once():
    data, _, _, pooled = population(3, seed=0)
    objective = goal(data, {"dp": 0.11, "equal_opportunity": 0.04, "selection_rate": (0.3, 0.34), "precision": 0.7})
    scores = solve(pooled, objective).point.metrics
    assert [str(bound) for bound in objective.bounds if not bound.holds(scores[bound.subject])] == []


def test_more_weight_on_fairness_gives_smaller_gaps():
    data, _, _, pooled = population(3, seed=1)
    low, high = (solve(pooled, goal(data, None, alpha=alpha)).point.metrics for alpha in (0.05, 0.5))
    plain = solve(pooled, goal(data, None)).point
    assert plain.weights.by_label is None
    assert high["dp"] < 0.02 < low["dp"] < plain.metrics["dp"]
    assert high["accuracy"] < low["accuracy"] < plain.metrics["accuracy"]


def test_a_margin_that_no_rule_can_have_is_reported_and_not_bought_by_selecting_nobody():
    data, _, _, pooled = population(4, seed=2, rows=3_000)
    goals = [goal(data, {"eo": bound}, caution=1.5) for bound in (0.04, 0.2)]
    tight, loose = (solve(pooled, each) for each in goals)
    assert estimate(pooled, goals[0], tight.point).doubts
    assert not estimate(pooled, goals[1], loose.point).doubts
    assert tight.point.metrics["eo"] <= 0.04
    assert 0.3 < tight.point.metrics["selection_rate"] < 0.7


@pytest.mark.parametrize(("seed", "within_reach"), [(0, True), (1, True), (5, True), (6, False)])
def test_a_tight_bound_on_small_known_groups_is_not_kept_by_selecting_nobody(seed, within_reach):
    rng = np.random.default_rng(seed)
    group = rng.choice(8, 20_000, p=[0.03] * 6 + [0.41] * 2)
    chance = expit(rng.normal(np.linspace(-2.2, 0.2, 8)[group], rng.uniform(1.4, 2, 8)[group]))
    y = rng.random(len(group)) < chance
    data = check_training_data(Rows(pd.DataFrame({"chance": chance}), y, group), Remarks())
    known = Membership(np.eye(8, dtype="f4")[group, None].repeat(2, axis=1), np.zeros(8, bool))
    pooled = OutOfFold(chance, y, data.groups, membership=known)
    selected = decisions(solve(pooled, goal(data, {"eo": 0.07}, caution=1.5)).point, pooled)
    assert (equalized_odds_difference(y, selected, sensitive_features=group) <= 0.07) == within_reach
    assert selected.mean() > y.mean() / 2


def test_a_bound_far_from_the_best_threshold_is_reached_beside_one_on_a_gap():
    data, _, _, pooled = population(3, seed=3, rows=10_000)
    for rates in [(0.03, 0.05), (0.9, 0.92)]:
        point = solve(pooled, goal(data, {"dp": 0.02, "selection_rate": rates})).point
        assert point.metrics["dp"] <= 0.02
        assert rates[0] <= point.metrics["selection_rate"] <= rates[1]


def test_a_bound_that_costs_the_floor_keeps_its_margin():
    data, _, _, pooled = population(2, seed=2, rows=10_000)
    floor = 0.99 * solve(pooled, goal(data, None)).point.metrics["mcc"]
    free = goal(data, {"dp": 0.05}, caution=1.5)
    usual, pressed = (solve(pooled, each).point.metrics for each in (free, replace(free, mcc_floor=0.99)))
    assert pressed["mcc"] < floor
    assert pressed["dp"] == pytest.approx(usual["dp"], abs=0.004)
    assert pressed["dp"] < 0.04


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1, max_size=30))
def test_the_front_equals_a_check_of_every_pair(points):
    expected = {p for p in points if not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in points)}
    assert [points[position] for position in undominated(*np.array(points, float).T)] == sorted(expected)
