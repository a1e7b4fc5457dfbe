"""From out-of-fold scores to a decision rule, with no learner."""

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import accuracy_score, log_loss

from fairgenml._errors import Remarks
from fairgenml.data._rows import Rows
from fairgenml.data._training import check_training_data
from fairgenml.decision._evolve import FULL, evolve
from fairgenml.decision._objective import Objective
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.decision._rate import settle
from fairgenml.learners._log_odds import log_odds
from fairgenml.metrics._bounds import parse_constraints
from fairgenml.metrics._fitness import parse_terms


def draw(rows, seed):
    """Scores that are overconfident and shifted, as after an instance mask."""
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=rows)
    z = rng.normal(0.6 * group - 0.5, 1.5)
    data = check_training_data(Rows(pd.DataFrame({"z": z}), rng.random(rows) < expit(z), group), Remarks())
    return data, OutOfFold(expit(1.5 * z + 1), data.y, data.groups)


@pytest.mark.parametrize(("rows", "seed"), [(60, 0), (1_000, 1), (50_000, 2)])
def test_calibration_equals_scikit_learns_platt_scaling(rows, seed):
    _, pooled = draw(rows, seed)
    z = log_odds(pooled.scores)[:, None]
    linear = FrozenEstimator(RidgeClassifier().fit(z, pooled.y))  # any linear function of z calibrates alike
    reference = CalibratedClassifierCV(linear, method="sigmoid").fit(z, pooled.y).predict_proba(z)[:, 1]
    assert pooled.calibration()(pooled.scores) == pytest.approx(reference, abs=1e-3)


@pytest.mark.filterwarnings("ignore:The inner solver")
def test_calibration_stays_finite_and_rising_on_extreme_scores():
    data, _ = draw(200, 0)
    for scores in (data.y * 1.0, 1.0 - data.y, np.full(200, 0.3)):
        probability = OutOfFold(scores, data.y, data.groups).calibration()(np.linspace(0, 1, 11))
        assert (np.diff(probability, prepend=0, append=1) > 0).all()


@pytest.mark.parametrize("seed", range(3))
def test_in_a_free_range_the_rule_is_near_the_best_threshold_within_a_bound_and_has_the_metrics_that_it_claims(seed):
    data, pooled = draw(20_000, seed)
    group = data.groups.of_rows()

    def measure(selected):
        return accuracy_score(data.y, selected), abs(selected[group == 0].mean() - selected[group == 1].mean())

    every = [measure(pooled.scores >= cut) for cut in pooled.scores[:60]]
    bound = 0.8 * max(every)[1]  # the most accurate threshold breaks it
    objective = Objective(
        alpha=0,
        terms=parse_terms("dp", "accuracy"),
        bounds=parse_constraints({"dp": bound, "selection_rate": (0, 1)}, []),
        caution=0,
        mcc_floor=0,
        min_group_size=0,
        tune_threshold=True,
    )
    solution = evolve(pooled, settle(pooled, objective.on_rows(data, np.arange(20_000), Remarks()))[0], FULL, 0)
    rule, metrics = solution.point.rule(), solution.point.metrics
    selected = rule.selects(rule.probability(pooled.scores))
    assert metrics["accuracy"] > max(accuracy for accuracy, gap in every if gap <= bound) - 0.015
    assert metrics["dp"] <= bound
    assert metrics["accuracy"] == pytest.approx(accuracy_score(data.y, selected))
    assert metrics["dp"] == pytest.approx(demographic_parity_difference(data.y, selected, sensitive_features=group))


def test_log_loss_is_that_of_a_logistic_regression_on_the_scores():
    rng = np.random.default_rng(0)
    z, weights = rng.normal(size=5_000), rng.uniform(0.5, 1.5, 5_000)
    y = rng.random(5_000) < expit(2 * z - 1)
    fitted = LogisticRegression(C=1e6).fit(z[:, None], y, weights).predict_proba(z[:, None])
    found = OutOfFold(expit(0.3 * z + 1), y, None, sample_weight=weights).log_loss()
    assert found == pytest.approx(log_loss(y, fitted, sample_weight=weights), abs=1e-4)
