"""A researcher's own estimator in an experiment, with people who have several rows, sweeps and stored predictions."""

import json
import shutil
import sys
import tomllib
import warnings
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import DemographicParity, GridSearch
from helpers import FIXTURES, noticed
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

from fairgenml import FairAutoML, FairGenMLWarning, InputError
from fairgenml._errors import collected_warnings, warn
from fairgenml.cli import main
from fairgenml.datasets import make_loans
from fairgenml.study import compare, estimate_cost, read_predictions, run_experiment

LOANS = {"folds": 2, "datasets": {"loans": {"rows": 600, "sensitive": "sex"}}}
QUICK = {"n_estimators": 5}
FITS = []


def run(out, setups, **config):
    return run_experiment(LOANS | {"setups": setups} | config, out, verbose=False, n_jobs=1)


class Blind(ClassifierMixin, BaseEstimator):
    """Says yes to everyone, and logs what it is fitted on."""

    def __init__(self, answer=1, random_state=None):
        self.answer = answer
        self.random_state = random_state

    def fit(self, X, y):
        FITS.append({"X": X, "y": y, "seed": self.random_state})
        return self

    def predict(self, X):
        return np.full(len(X), self.answer)


class Aware(Blind):
    """Says yes to women."""

    def fit(self, X, y, sensitive_features, groups=None):
        FITS.append({"X": X, "s": sensitive_features, "groups": groups})
        warnings.warn("did not converge", stacklevel=1)
        self.classes_ = np.unique(y)
        return self

    def predict(self, X, sensitive_features):
        return sensitive_features["sex"].str.lower().str.startswith("f").astype(int)


@pytest.fixture(autouse=True)
def no_earlier_fits():
    FITS.clear()


def test_an_object_gets_numbers_without_the_attribute_and_the_attribute_only_if_it_asks(tmp_path):
    rows = run(tmp_path, {"blind": Blind(), "aware": Aware()}, seeds=[7]).set_index(["setup", "fold"])
    blind, aware = FITS[:2]
    assert blind["seed"] == 7
    assert np.isfinite(blind["X"].to_numpy()).all()
    assert not [name for name in blind["X"] if name.startswith("sex")]
    assert aware["s"].shape == (300, 1)
    assert rows["dp"].to_dict() == {("blind", 0): 0, ("blind", 1): 0, ("aware", 0): 1, ("aware", 1): 1}
    assert rows.loc["blind", "selection_rate"].tolist() == [1, 1]
    assert "UserWarning: did not converge" in json.loads(rows.loc[("aware", 0), "warnings"])
    assert rows[["auc", "fitness"]].isna().all(axis=None)


def test_the_table_comes_as_it_is_to_a_pipeline_that_names_columns_or_on_request(tmp_path):
    pipeline = make_pipeline(make_column_transformer((OneHotEncoder(), ["purpose"])), LogisticRegression())
    rows = run(tmp_path, {"piped": pipeline, "raw": {"method": Blind(), "preprocess": False, "use_sensitive": True}})
    assert set(rows["status"]) == {"ok"}
    assert list(FITS[0]["X"]) == list(make_loans(600).X)


def test_a_list_lets_only_those_sensitive_columns_in(tmp_path):
    setups = {"raw": {"method": Blind(), "preprocess": False}, "lightgbm": {"params": QUICK}}
    setups = {name: setup | {"use_sensitive": ["sex"]} for name, setup in setups.items()}
    rows = run(tmp_path, setups, datasets={"loans": {"rows": 600, "sensitive": ["sex", "ethnicity"]}})
    for columns in (FITS[0]["X"], json.loads(rows["columns"].iloc[-1])):
        assert ("sex" in columns, "ethnicity" in columns) == (True, False)


def test_copies_of_a_row_stay_on_one_side_of_a_split(tmp_path):
    X, y, _ = make_loans(300)
    pd.concat([X.assign(y=y)] * 3).drop(columns="application_id").to_parquet(tmp_path / "t.parquet", index=False)
    datasets = {"t": {"path": str(tmp_path / "t.parquet"), "target": "y", "sensitive": "sex"}}
    run(tmp_path / "out", {"blind": Blind()}, datasets=datasets, store_predictions=True)
    tested = read_predictions(tmp_path / "out")
    assert set(tested.groupby(tested["row"] % 300)["fold"].nunique()) == {1}


def test_import_paths_name_sklearn_fairlearn_and_a_module_beside_the_configuration(tmp_path):
    (tmp_path / "my_method.py").write_text(
        "class Share:\n"
        "    def __init__(self, share): self.share = share\n"
        "    def fit(self, X, y, s): pass\n"
        "    def predict(self, X): return [int(row < self.share * len(X)) for row in range(len(X))]\n"
    )
    (tmp_path / "study.toml").write_text(
        """
        folds = 2
        [datasets.loans]
        rows = 600
        sensitive = "ethnicity"
        [setups.logistic]
        method = "sklearn.linear_model:LogisticRegression"
        C = 0.5
        [setups.reduction]
        method = "fairlearn.reductions:ExponentiatedGradient"
        max_iter = 5
        estimator = { method = "sklearn.linear_model:LogisticRegression" }
        constraints = { method = "fairlearn.reductions:DemographicParity" }
        [setups.mine]
        method = "my_method:Share"
        sweep.share = [0.1, 0.5]
        """
    )
    before = list(sys.path)
    assert main(["experiment", str(tmp_path / "study.toml"), "--out", str(tmp_path / "out"), "--quiet"]) == 0
    assert sys.path == before
    means = pd.read_csv(tmp_path / "out" / "results.csv").groupby("setup").mean(numeric_only=True)
    assert means.loc[["mine[share=0.1]", "mine[share=0.5]"], "selection_rate"].tolist() == pytest.approx([0.1, 0.5])
    assert means.loc["logistic", "auc"] > 0.75
    assert means.loc["reduction", "dp"] < means.loc["logistic", "dp"]


def test_an_own_method_resumes_unless_its_settings_changed(tmp_path):
    first = run(tmp_path, {"mine": Blind()})
    assert run(tmp_path, {"mine": Blind()}).equals(first)
    assert len(FITS) == 2
    with pytest.raises(InputError, match="the setup changed"):
        run(tmp_path, {"mine": Blind(answer=0)})


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (XGBClassifier(n_estimators=3), XGBClassifier(n_estimators=3, missing=np.inf)),
        tuple(
            GridSearch(LogisticRegression(), DemographicParity(ratio_bound=bound), grid_size=2) for bound in (0.8, 0.9)
        ),
    ],
    ids=["settings that JSON lacks", "a setting inside an object without a repr"],
)
def test_any_changed_setting_is_noticed(tmp_path, first, second):
    assert set(run(tmp_path, {"mine": first})["status"]) == {"ok"}
    assert estimate_cost(LOANS | {"setups": {"mine": first}}, tmp_path)["missing"].sum() == 0
    with pytest.raises(InputError, match="the setup changed"):
        run(tmp_path, {"mine": second})


def test_an_edited_method_is_a_changed_setup(tmp_path):
    def edition(epochs):
        class Mine(Blind):
            def fit(self, X, y, epochs=epochs):
                return self

        return {"mine": Mine()}

    assert run(tmp_path, edition(10)).equals(run(tmp_path, edition(10)))
    with pytest.raises(InputError, match="the setup changed"):
        run(tmp_path, edition(20))


def test_pipelines_and_searches_hand_on_the_attributes_and_the_seed(tmp_path):
    def piped(step):
        return make_pipeline(StandardScaler(), step)

    optimizer = ThresholdOptimizer(estimator=LogisticRegression(), predict_method="predict_proba")
    search = GridSearchCV(piped(Aware()), {"aware__answer": [1]}, cv=2, scoring=lambda *_: 0)
    rows = run(tmp_path, {"one": piped(optimizer), "twin": piped(optimizer), "search": search}).set_index("setup")
    assert rows.loc["one", "dp"].tolist() == rows.loc["twin", "dp"].tolist()
    assert rows.loc["search", "dp"].tolist() == [1, 1]


def test_categories_whose_names_boosters_refuse_are_no_obstacle(tmp_path):
    X, y, _ = make_loans(600)
    X.assign(y=y, band=np.resize(["<25", ">25", "[1, 2)", "a:b"], 600)).to_csv(tmp_path / "odd.csv", index=False)
    datasets = {"odd": {"path": str(tmp_path / "odd.csv"), "target": "y", "sensitive": "sex"}}
    boosters = {"x": XGBClassifier(**QUICK), "l": LGBMClassifier(**QUICK, verbosity=-1)}
    assert set(run(tmp_path / "out", boosters, datasets=datasets)["status"]) == {"ok"}


@pytest.mark.parametrize(
    ("change", "part"), [({"folds": 3}, "protocol"), ({"datasets": {"loans": {"rows": 500}}}, "data")]
)
def test_folders_of_other_protocols_or_data_are_not_paired(tmp_path, change, part):
    run(tmp_path / "a", {"a": Blind()})
    run(tmp_path / "b", {"b": Blind()}, **change)
    with pytest.raises(InputError, match=f"differ in their {part}"):
        compare([tmp_path / "a", tmp_path / "b"], "a")


def test_results_without_the_columns_of_their_splits_take_them_from_the_cells(tmp_path):
    setups = {"one": LogisticRegression(), "other": {"method": "lightgbm", "params": QUICK}}
    config = {"datasets": LOANS["datasets"], "setups": setups, "seeds": 3, "test_size": 0.3, "split_seed": 0}
    rows = run_experiment(config, tmp_path, verbose=False)
    rows.drop(columns=["split_seed", "test_share"]).to_csv(tmp_path / "results.csv", index=False)
    assert compare(tmp_path, "one").table["note"].str.contains("Every run used one split").all()


def test_predictions_that_are_not_labels_fail_their_cell(tmp_path):
    assert "It must give 0 or 1" in run(tmp_path, {"mine": Blind(answer=0.5)})["error"][0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"setups": {"a": {"method": "no_such_module:Thing"}}}, "cannot be imported: No module named"),
        ({"setups": {"a": {"method": "sklearn.svm:SVC", "kernal": "rbf"}}}, "SVC cannot be made .*'kernal'"),
        ({"setups": {"a": {"method": "sklearn.preprocessing:StandardScaler"}}}, "has no 'predict'"),
        ({"setups": {"a": {"sweep": {"alpha": 0.5}}}}, "needs a list of values for alpha"),
        ({"setups": {"a": {"sweep": {"alpha": [0.5, 0.5]}}}}, "List each value of a sweep once"),
        ({"setups": {"a": {"sweep": {"alpah": [0.5]}}}}, "Did you mean 'alpha'"),
        ({"datasets": {"loans": {"groups": "sex"}}, "folds": 3}, "groups has 2 distinct values"),
        ({"performance_metrics": ["acuracy"]}, "held-out fitness .* Did you mean 'accuracy'"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        estimate_cost(LOANS | {"time_budget": 5, "setups": ["lightgbm"]} | change, tmp_path)


def test_a_sweep_gives_every_combination_and_keeps_the_other_settings(tmp_path):
    sweep = {"params.num_leaves": [2, 4], "use_sensitive": [False, True]}
    rows = run(tmp_path, {"lightgbm": {"params": QUICK, "sweep": sweep}})
    alone = run(tmp_path / "alone", {"lightgbm": {"params": QUICK | {"num_leaves": 4}}})
    assert rows["setup"].nunique() == 4
    point = rows.query("setup == 'lightgbm[params.num_leaves=4, use_sensitive=false]'")
    assert point["auc"].tolist() == alone["auc"].tolist()


@pytest.mark.parametrize(("people", "protocol"), [(40, {"folds": 3}), (600, {"folds": 3}), (40, {"test_size": 0.3})])
def test_no_person_is_on_both_sides_of_a_split(tmp_path, people, protocol):
    X, y, _ = make_loans(1_200)
    person = np.arange(1_200) % people
    X.assign(y=y, person=person).to_csv(tmp_path / "visits.csv", index=False)
    dataset = {"path": str(tmp_path / "visits.csv"), "target": "y", "sensitive": "sex", "groups": "person"}
    config = {"datasets": {"visits": dataset}, "setups": {"aware": Aware()}, "store_predictions": True}
    run_experiment(config | protocol, tmp_path / "out", verbose=False)
    for (_, tested), fit in zip(read_predictions(tmp_path / "out").groupby("fold"), FITS, strict=True):
        assert not set(person[tested["row"]]) & set(np.delete(person, tested["row"]))
        assert len(set(fit["groups"])) == people - len(set(person[tested["row"]]))
        assert len(tested) / 1_200 == pytest.approx(0.32, abs=0.05)
        assert "person" not in fit["X"]
    del dataset["groups"]
    with pytest.raises(InputError, match="the data changed"):
        run_experiment(config | protocol | {"datasets": {"visits": dataset | {"ignore": "person"}}}, tmp_path / "out")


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


def test_cells_that_ran_without_storing_are_kept_and_named(tmp_path):
    first = run(tmp_path, {"mine": Blind()})
    with pytest.raises(InputError, match="Set store_predictions"):
        read_predictions(tmp_path)
    with noticed(r"2 cell\(s\) ran without store_predictions"):
        both = run(tmp_path, {"mine": Blind()}, store_predictions=True, seeds=2)
    assert both["seconds"][:2].equals(first["seconds"])
    with pytest.warns(FairGenMLWarning, match="2 of 4 runs stored no predictions"):
        assert set(read_predictions(tmp_path)["seed"]) == {1}


def test_a_stored_folder_with_predictions_opens_whole(tmp_path):
    """Never write this fixture again: it stands for the folders that users have."""
    shutil.copytree(FIXTURES / "format1.predictions.study", tmp_path / "out")
    config = tomllib.loads((FIXTURES / "format1.predictions.toml").read_text(encoding="utf-8"))
    config["datasets"]["stored"]["path"] = str(FIXTURES / "format1.csv")
    assert estimate_cost(config, tmp_path / "out")["missing"].sum() == 0
    stored = read_predictions(tmp_path / "out").eval("right = y == prediction").groupby("setup")["right"].mean()
    summary = compare(tmp_path / "out", "lightgbm").summary.set_index("setup")
    assert stored.to_dict() == pytest.approx(summary["mean_accuracy"].to_dict())


def test_a_gap_that_is_left_out_of_the_fitness_is_recorded_and_said(tmp_path):
    with pytest.warns(FairGenMLWarning, match="2 of 2 runs warned.* left out of the fitness: 'eo', 'abroca'"):
        rows = run(tmp_path, {"lightgbm": {"params": QUICK}}, min_group_size=110)
    assert rows["warnings"].str.contains("left out of the fitness").all()
    assert rows["notices"].str.contains("Withheld from the learners").all()


def test_threads_keep_their_own_warnings():
    together = Barrier(2)

    def cell(name):
        with collected_warnings() as said:
            together.wait(10)
            warn(name)
            together.wait(10)
        return list(said)

    with warnings.catch_warnings(), ThreadPoolExecutor(2) as pool:
        assert list(pool.map(cell, "ab")) == [["a"], ["b"]]


def test_the_held_out_fitness_has_the_configurations_metrics_and_each_attribute_its_gap(tmp_path):
    chosen = {"alpha": 0.2, "fairness_metrics": ["dp[sex]"], "performance_metrics": ["accuracy"]}
    rows = run(tmp_path, {"aware": Aware()}, datasets={"loans": {"rows": 600}}, **chosen)
    assert rows["dp[sex]"].tolist() == [1, 1]
    assert rows["fitness"].tolist() == pytest.approx((0.2 + 0.8 * (1 - rows["accuracy"])).tolist())


@pytest.mark.slow
def test_a_row_says_whether_its_constraints_were_met(tmp_path):
    search = {"learners": ["logistic_regression"], "max_evaluations": 1}
    setups = {
        "swept": search | {"sweep": {"constraints": {"accuracy": [0.5, 0.99]}}},
        "free": FairAutoML(None, verbose=False, n_jobs=1, **search),
    }
    rows = run(tmp_path, setups).query("fold == 0")
    assert rows["constraints_met"].tolist() == rows["constraints_held"].tolist() == [True, False, None]
    assert set(rows["learner"]) == {"logistic_regression"}
    assert "2 of 4 runs with constraints broke one on the held-out" in compare(tmp_path, "free").to_markdown()


def test_threshold_optimizer_survives_groups_with_one_label_or_no_training_row(tmp_path):
    X, y, _ = make_loans(600)
    X.loc[y[y == 1].index[:6], "sex"], X.loc[y[y == 0].index[:1], "sex"] = "all granted", "alone"
    X.assign(y=y).to_csv(tmp_path / "odd.csv", index=False)
    datasets = {"odd": {"path": str(tmp_path / "odd.csv"), "target": "y", "sensitive": "sex"}}
    rows = run(tmp_path / "out", {"threshold_optimizer": {"params": QUICK}}, datasets=datasets)
    assert set(rows["status"]) == {"ok"}
    assert rows["warnings"].str.contains("largest group's threshold: 'all granted', 'alone'").all()


def test_a_dry_run_needs_no_extra_and_names_those_that_the_run_does(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    monkeypatch.setitem(sys.modules, "torch", None)
    config = LOANS | {"time_budget": 1800, "setups": {"ours": {"learners": ["xgboost"]}, "faircontrast": {}}}
    with pytest.warns(FairGenMLWarning, match="cannot run here yet") as said:
        assert estimate_cost(config, tmp_path / "out")["hours"].sum() == 1
    assert all(any(f".[{extra}]" in str(each.message) for each in said) for extra in ("xgboost", "torch"))
    with pytest.raises(InputError, match="needs the package xgboost"):
        run_experiment(config, tmp_path / "out")
