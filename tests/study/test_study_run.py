"""The row that a run gives: its metrics, its constraints and its warnings."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from study_helpers import QUICK, Aware, experiment

from fairgenml import Evolution, FairAutoML, FairGenMLWarning
from fairgenml._errors import collected_warnings, warn
from fairgenml.study import compare


def test_the_held_out_fitness_has_the_configurations_metrics_and_each_attribute_its_gap(tmp_path):
    chosen = {"alpha": 0.2, "fairness_metrics": ["dp[sex]"], "performance_metrics": ["accuracy"]}
    rows = experiment(tmp_path, {"aware": Aware()}, datasets={"loans": {"rows": 600}}, **chosen)
    assert rows["dp[sex]"].tolist() == [1, 1]
    assert rows["fitness"].tolist() == pytest.approx((0.2 + 0.8 * (1 - rows["accuracy"])).tolist())


@pytest.mark.slow
def test_a_row_says_whether_its_constraints_were_met(tmp_path):
    search = {"learners": ["logistic_regression"], "max_evaluations": 1}
    effort = {"weight_effort": 0.1}
    setups = {
        "swept": search | {"evolution": effort, "sweep": {"constraints": {"accuracy": [0.5, 0.99]}}},
        "free": FairAutoML(None, verbose=False, n_jobs=1, evolution=Evolution(**effort), **search),
    }
    rows = experiment(tmp_path, setups).query("fold == 0")
    assert rows["constraints_met"].tolist() == rows["constraints_held"].tolist() == [True, False, None]
    assert set(rows["learner"]) == {"logistic_regression"}
    assert "2 of 4 runs with constraints broke one on the held-out" in compare(tmp_path, "free").to_markdown()


def test_a_gap_that_is_left_out_of_the_fitness_is_recorded_and_said(tmp_path):
    with pytest.warns(FairGenMLWarning, match="2 of 2 runs warned.* left out of the fitness: 'eo', 'abroca'"):
        rows = experiment(tmp_path, {"lightgbm": {"params": QUICK}}, min_group_size=110)
    assert ["left out of the fitness" in each for each in rows["warnings"]] == [True, True]
    assert ["Withheld from the learners" in each for each in rows["notices"]] == [True, True]


def test_threads_keep_their_own_warnings():
    together = Barrier(2)

    def work(name):
        with collected_warnings() as said:
            together.wait(10)
            warn(name)
            together.wait(10)
        return list(said)

    with warnings.catch_warnings(), ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, "ab")) == [["a"], ["b"]]
