"""The methods that a setup can name."""

import numpy as np
import pytest
from study_helpers import QUICK, assert_refused, experiment

from fairgenml.datasets import make_loans
from fairgenml.study import run_experiment
from fairgenml.study._methods import METHODS, Method, Outcome


@pytest.mark.slow
def test_fairlearns_baselines_close_the_gap_on_a_users_file(tmp_path):
    X, y, _ = make_loans(3_000)
    X.assign(outcome=y.map({0: "refused", 1: "granted"})).to_csv(tmp_path / "mine.csv", sep=";", index=False)
    (tmp_path / "mine.toml").write_text(
        """
        test_size = 0.5
        [datasets.mine]
        path = "mine.csv"
        target = "outcome"
        positive = "granted"
        sensitive = ["ethnicity"]
        [setups.lightgbm]
        [setups.threshold_optimizer]
        params = { n_estimators = 15, num_leaves = 6 }
        [setups.exponentiated_gradient]
        use_sensitive = true
        params = { n_estimators = 15, num_leaves = 6 }
        """
    )
    rows = run_experiment(tmp_path / "mine.toml", tmp_path / "out").set_index("setup")
    assert (rows["dp"].drop("lightgbm") < 0.6 * rows.loc["lightgbm", "dp"]).all()
    assert (rows["auc"] > 0.75).all()


def test_threshold_optimizer_survives_groups_with_one_label_or_no_training_row(tmp_path):
    X, y, _ = make_loans(600)
    X.loc[y[y == 1].index[:6], "sex"], X.loc[y[y == 0].index[:1], "sex"] = "all granted", "alone"
    X.assign(y=y).to_csv(tmp_path / "odd.csv", index=False)
    datasets = {"odd": {"path": str(tmp_path / "odd.csv"), "target": "y", "sensitive": "sex"}}
    rows = experiment(tmp_path / "out", {"threshold_optimizer": {"params": QUICK}}, datasets=datasets)
    assert set(rows["status"]) == {"ok"}
    assert ["2 group(s) get the largest group's threshold" in each for each in rows["notices"]] == [True, True]


def test_a_method_is_one_entry_in_the_table(tmp_path, monkeypatch):
    def apply(settings, split):
        assert settings == {"time_budget": 7, "answer": 0}
        return Outcome(np.full(len(split.test.y), settings["answer"]), None, "constant")

    monkeypatch.setitem(METHODS, "constant", Method(["answer", "time_budget"], apply))
    rows = experiment(tmp_path, {"constant": {"answer": 0}}, time_budget=7)
    assert rows[["status", "learner", "selection_rate"]].to_numpy().tolist() == [["ok", "constant", 0]] * 2
    assert_refused({"setups": {"constant": {"anser": 0}}}, "Did you mean 'answer'", tmp_path)
