"""Setups: how they are checked, and how a user's own estimator is built, called and told from another."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import DemographicParity, GridSearch
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from study_helpers import FITS, LOANS, QUICK, Aware, Blind, assert_refused, experiment
from xgboost import XGBClassifier

from fairgenml import InputError
from fairgenml.cli import main
from fairgenml.datasets import make_loans
from fairgenml.study import estimate_cost


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"setups": {"ours": {"alpha": 2}}}, r"In \[setups.ours\]: alpha must be"),
        ({"setups": {"ours": {"evolution": {"population": 5}}}}, "Did you mean 'population_size'"),
        ({"setups": {"ours": {"constraints": {"dp:race": 0.1}}}}, "'race', which is not a sensitive attribute"),
        ({"setups": {"lightgbm": {"params": {"num_leafs": 4}}}}, "params.num_leafs, which has no effect"),
        ({"setups": {"ours": {"validation_size": 0.2, "cv": 3}}}, "cv, which has no effect"),
        ({"setups": {"ours": {"exclude": ["incme"]}}}, "on the data set loans: exclude names 'incme'"),
        ({"setups": {"lightgbm": {"use_sensitive": ["sx"]}}}, "use_sensitive names 'sx'"),
        ({"setups": {"lightgbm": {"use_sensitive": "no"}}}, "true, false or a list of columns"),
        ({"setups": {"a": {"method": "no_such_module:Thing"}}}, "cannot be imported: No module named"),
        ({"setups": {"a": {"method": "sklearn.svm:SVC", "kernal": "rbf"}}}, "SVC cannot be made .*'kernal'"),
        ({"setups": {"a": {"method": "sklearn.preprocessing:StandardScaler"}}}, "has no 'predict'"),
    ],
)
def test_a_mistake_in_a_setup_is_found_before_any_run(tmp_path, change, message):
    assert_refused(change, message, tmp_path)


def test_an_object_gets_numbers_without_the_attribute_and_the_attribute_only_if_it_asks(tmp_path):
    rows = experiment(tmp_path, {"blind": Blind(), "aware": Aware()}, seeds=[7]).set_index(["setup", "fold"])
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
    rows = experiment(
        tmp_path, {"piped": pipeline, "raw": {"method": Blind(), "preprocess": False, "use_sensitive": True}}
    )
    assert set(rows["status"]) == {"ok"}
    assert list(FITS[0]["X"]) == list(make_loans(600).X)


def test_a_list_lets_only_those_sensitive_columns_in(tmp_path):
    setups = {"raw": {"method": Blind(), "preprocess": False}, "lightgbm": {"params": QUICK}}
    setups = {name: setup | {"use_sensitive": ["sex"]} for name, setup in setups.items()}
    rows = experiment(tmp_path, setups, datasets={"loans": {"rows": 600, "sensitive": ["sex", "ethnicity"]}})
    for columns in (FITS[0]["X"], json.loads(rows["columns"].iloc[-1])):
        assert ("sex" in columns, "ethnicity" in columns) == (True, False)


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


def test_pipelines_and_searches_hand_on_the_attributes_and_the_seed(tmp_path):
    def piped(step):
        return make_pipeline(StandardScaler(), step)

    optimizer = ThresholdOptimizer(estimator=LogisticRegression(), predict_method="predict_proba")
    search = GridSearchCV(piped(Aware()), {"aware__answer": [1]}, cv=2, scoring=lambda *_: 0)
    rows = experiment(tmp_path, {"one": piped(optimizer), "twin": piped(optimizer), "search": search}).set_index(
        "setup"
    )
    assert rows.loc["one", "dp"].tolist() == rows.loc["twin", "dp"].tolist()
    assert rows.loc["search", "dp"].tolist() == [1, 1]


def test_categories_whose_names_boosters_refuse_are_no_obstacle(tmp_path):
    X, y, _ = make_loans(600)
    X.assign(y=y, band=np.resize(["<25", ">25", "[1, 2)", "a:b"], 600)).to_csv(tmp_path / "odd.csv", index=False)
    datasets = {"odd": {"path": str(tmp_path / "odd.csv"), "target": "y", "sensitive": "sex"}}
    boosters = {"x": XGBClassifier(**QUICK), "l": LGBMClassifier(**QUICK, verbosity=-1)}
    assert set(experiment(tmp_path / "out", boosters, datasets=datasets)["status"]) == {"ok"}


def test_predictions_that_are_not_labels_fail_their_run(tmp_path):
    assert "It must give 0 or 1" in experiment(tmp_path, {"mine": Blind(answer=0.5)})["error"][0]


def test_an_own_method_resumes_unless_its_settings_changed(tmp_path):
    first = experiment(tmp_path, {"mine": Blind()})
    assert experiment(tmp_path, {"mine": Blind()}).equals(first)
    assert len(FITS) == 2
    with pytest.raises(InputError, match="the setup changed"):
        experiment(tmp_path, {"mine": Blind(answer=0)})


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
    assert set(experiment(tmp_path, {"mine": first})["status"]) == {"ok"}
    assert estimate_cost(LOANS | {"setups": {"mine": first}}, tmp_path)["missing"].sum() == 0
    with pytest.raises(InputError, match="the setup changed"):
        experiment(tmp_path, {"mine": second})


def test_an_edited_method_is_a_changed_setup(tmp_path):
    def edition(epochs):
        class Mine(Blind):
            def fit(self, X, y, epochs=epochs):
                return self

        return {"mine": Mine()}

    assert experiment(tmp_path, edition(10)).equals(experiment(tmp_path, edition(10)))
    with pytest.raises(InputError, match="the setup changed"):
        experiment(tmp_path, edition(20))
