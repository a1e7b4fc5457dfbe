"""An experiment's folder: what it refuses to mix, and its stored predictions."""

import pytest
from fairlearn.metrics import demographic_parity_difference
from helpers import noticed
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC
from study_helpers import LOANS, PLAIN, QUICK, Blind, experiment

from fairgenml import FairGenMLWarning, InputError
from fairgenml.datasets import make_loans
from fairgenml.study import read_predictions, run_experiment


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "part"),
    [
        ({"folds": 3}, "protocol"),
        ({"datasets": {"loans": {"rows": 601}}}, "data"),
        ({"setups": {"lightgbm": {"use_sensitive": True}}}, "setup"),
    ],
)
def test_a_changed_configuration_is_not_mixed_with_old_rows(tmp_path, change, part):
    run_experiment(PLAIN | {"seeds": 1}, tmp_path)
    before = (tmp_path / "results.csv").read_bytes()
    with pytest.raises(InputError, match=f"another configuration: the {part} changed"):
        run_experiment(PLAIN | change, tmp_path)
    assert (tmp_path / "results.csv").read_bytes() == before


def test_stored_predictions_give_the_rows_figures_again_after_a_merge(tmp_path):
    config = LOANS | {"setups": {"svm": LinearSVC(), "lightgbm": {"params": QUICK}}, "store_predictions": True}
    for index in range(2):
        run_experiment(config, tmp_path / str(index), shard=(index, 2), verbose=False)
    rows = run_experiment(config, tmp_path / "all", merge=[tmp_path / "0", tmp_path / "1"]).set_index(["setup", "fold"])
    stored, (_, y, _) = read_predictions(tmp_path / "all"), make_loans(600)
    assert len(stored) == 1_200
    assert stored["y"].tolist() == y[stored["row"]].tolist()
    for key, own in stored.groupby(["setup", "fold"]):
        gap = demographic_parity_difference(own["y"], own["prediction"], sensitive_features=own["group[sex]"])
        assert [gap, roc_auc_score(own["y"], own["score"])] == pytest.approx(rows.loc[key, ["dp", "auc"]].tolist())
    assert set(read_predictions(tmp_path / "all", setups=["svm"])["setup"]) == {"svm"}
    with pytest.raises(InputError, match=r"no finished run of 'smv'\. Did you mean 'svm'"):
        read_predictions(tmp_path / "all", setups=["lightgbm", "smv"])


def test_runs_that_stored_no_predictions_are_kept_and_named(tmp_path):
    first = experiment(tmp_path, {"mine": Blind()})
    with pytest.raises(InputError, match="Set store_predictions"):
        read_predictions(tmp_path)
    with noticed(r"2 cell\(s\) ran without store_predictions"):
        both = experiment(tmp_path, {"mine": Blind()}, store_predictions=True, seeds=2)
    assert both["seconds"][:2].equals(first["seconds"])
    with pytest.warns(FairGenMLWarning, match="2 of 4 runs stored no predictions"):
        assert set(read_predictions(tmp_path)["seed"]) == {1}
