"""What `fit` refuses at the door."""

import numpy as np
import pytest
from helpers import Moody, quick

from fairgenml import Evolution, InputError


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y, s: (X, y[:-1], s), "different numbers of rows: X has 3,000, y has 2,999"),
        (lambda X, y, s: (X, y, s[::-1]), "indexes of X and s differ"),
        (lambda X, y, s: (X, y * 0, s), "only one class"),
        (lambda X, y, s: (X, y + (X["age"] > 50), s), "has 3 classes"),
        (lambda X, y, s: (X, y.mask(y.index == 7), s), "missing .* in 1 of 3,000 rows, first at index 7"),
        (lambda X, y, s: (X, y, ["all"] * len(y)), "a single group, 's=all'"),
        (lambda X, y, s: (X, y, "age"), r"'age' has \d+ distinct numbers. Cut it into groups"),
        (lambda X, y, s: (X, y, ["sex", "ethnicty"]), "Did you mean 'ethnicity'"),
        (lambda X, y, s: (X, y, None), "needs the sensitive attributes"),
        (lambda X, y, s: (X, y, X["application_id"].map("p{}".format)), "3,000 groups; the limit is 1,000"),
        (lambda X, y, s: (X.assign(approved=y), y, s), "still holds the outcome"),
        (lambda X, y, s: (X[["sex", "application_id"]], y, s), "No column of X is left"),
        (lambda X, y, s: (X.rename(columns={"age": "income"}), y, s), "several columns named 'income'"),
        (lambda X, y, s: (np.zeros((len(y), 10_001), bool), y, s), "10,001 columns; the limit is 10,000"),
    ],
)
def test_data_that_cannot_be_meant_is_refused_before_any_fit(loans, tmp_path, spoil, message):
    with pytest.raises(InputError, match=message):
        quick(learners=[Moody(log=str(tmp_path / "log"))]).fit(*spoil(*loans))
    assert not (tmp_path / "log").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": 1.5}, "alpha must be a number from 0 to 1"),
        ({"time_budget": -1}, "time_budget must be"),
        ({"max_evaluations": None}, "would not end"),
        ({"cv": 1}, "cv must be a whole number of at least 2"),
        ({"cv": [(range(2000), range(1000, 3000))]}, "tests rows that it trains on"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"learners": ["lightgmb"]}, "Did you mean 'lightgbm'"),
        ({"learners": [(Moody(), {"c": (1, 2)})]}, "no parameter 'c'. Did you mean 'C'"),
        ({"learners": [(Moody(), {"C": (2, 1)})]}, "Give a list of choices, a range"),
        ({"constraints": {"pd": 0.1}}, "not a metric"),
        ({"constraints": {"dp_ratio": 80}}, "from 0 to 1, not 80"),
        ({"constraints": {"selection_rate": (0.3, 0.2)}}, "is empty"),
        ({"constraints": {("dp", "race"): 0.1}}, "'race', which is not a sensitive attribute"),
        ({"fairness_metrics": ["mcc"]}, "belongs in performance_metrics"),
        ({"pos_label": "yes"}, "the classes are 0, 1"),
        ({"bins": {"age": [25]}}, "not a sensitive attribute"),
        ({"exclude": ["incme"]}, "Did you mean 'income'"),
        ({"min_group_size": 5000}, "No fairness metric is defined"),
    ],
)
def test_impossible_settings_are_refused(loans, settings, message):
    with pytest.raises(InputError, match=message):
        quick(**settings).fit(*loans)


def test_evolution_checks_its_settings():
    with pytest.raises(InputError, match="elite_size must be a whole number from 0 to 4"):
        Evolution(population_size=5, elite_size=5)
