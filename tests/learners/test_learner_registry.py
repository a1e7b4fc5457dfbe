"""A family is whole once it is listed, and a user's baseline finds its family."""

from pathlib import Path

import numpy as np
import pytest
from helpers import borrowers, quick, run
from lightgbm import LGBMClassifier
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from fairgenml import FairAutoML, InputError, load
from fairgenml.learners._base import Learner, Range, Shape
from fairgenml.learners._registry import BUILT_IN, family_of, settings_of
from fairgenml.learners._sklearn import FittedSklearn


class Bayes(Learner):
    name = "bayes"
    trusted_types = ("sklearn.naive_bayes.GaussianNB",)
    takes_weights = True

    def space(self, shape):
        return {"var_smoothing": Range(1e-9, 1e-3, log=True)}

    def starts(self, shape):
        return [{"var_smoothing": 1e-9}]

    def cost(self, params, shape):
        return 0.01

    def fit(self, training, params):
        preparation, dense, y = training.prepare()
        return FittedSklearn(GaussianNB(**params).fit(dense, y, training.weights), preparation)


def test_a_new_family_is_searched_stored_and_explained_once_it_is_listed(monkeypatch, tmp_path):
    monkeypatch.setitem(BUILT_IN, Bayes.name, Bayes())
    X, y, s = borrowers(600)
    model = quick(learners=["bayes"], max_evaluations=2, favourable_label=0).fit(X, y, s)
    model.save(tmp_path / "model.fgml")
    loaded = load(tmp_path / "model.fgml")
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.reasons(dict.fromkeys(X, 0) | {"debt": 4}, top=1).iloc[0, 0] == "debt"


def test_a_new_family_is_not_taken_to_obey_monotone(monkeypatch):
    monkeypatch.setitem(BUILT_IN, Bayes.name, Bayes())
    with pytest.raises(InputError, match="'bayes' cannot keep a column monotone"):
        quick(learners=["bayes"], monotone={"debt": 1}).fit(*borrowers(600))


def test_users_can_read_the_name_of_every_family(capsys):
    with pytest.raises(SystemExit):
        run("fit --help")
    manual = (Path(__file__).parents[2] / "docs" / "search.md").read_text(encoding="utf-8")
    for text in (FairAutoML.__doc__, capsys.readouterr().out, manual):
        assert [name for name in BUILT_IN if name not in text] == []


def test_no_two_families_claim_one_class_of_baseline():
    claimed = [name for learner in BUILT_IN.values() for name in learner.baseline_classes]
    assert sorted(claimed) == sorted(set(claimed))


@pytest.mark.parametrize(
    ("baseline", "family", "settings"),
    [
        (LGBMClassifier(max_depth=3), "lightgbm", {"num_leaves": 8}),
        (HistGradientBoostingClassifier(max_iter=7), "lightgbm", {"n_estimators": 7, "min_child_samples": 20}),
        (FixedThresholdClassifier(XGBClassifier(max_depth=2)), "xgboost", {"max_depth": 2, "learning_rate": 0.3}),
        (
            make_pipeline(StandardScaler(), ExtraTreesClassifier(min_samples_leaf=0.01)),
            "extra_trees",
            {"max_features": 0.25, "min_samples_leaf": 10},
        ),
        (GaussianNB(), None, {"var_smoothing": 1e-9}),
    ],
)
def test_a_baseline_gives_its_settings_under_its_familys_names(baseline, family, settings):
    assert family_of(baseline) == family
    assert settings_of(baseline, Shape(1_000, 10, 16)).items() >= settings.items()
