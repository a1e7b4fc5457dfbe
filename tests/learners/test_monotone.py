"""A monotone column moves the probability one way only, whatever the learner, the masks, the average and the shift."""

import random
from dataclasses import replace

import numpy as np
import pytest
from helpers import noticed, quick
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from xgboost import XGBClassifier

from fairgenml import Evolution, InputError, load
from fairgenml._errors import Remarks
from fairgenml.data._rows import Rows
from fairgenml.data._training import check_training_data
from fairgenml.evaluation._trainer import Bits, PipelineSpec, Trainer, feature_mask
from fairgenml.evolution._genome import GenomeSpace
from fairgenml.learners._base import Shape
from fairgenml.learners._registry import resolve_learners

MONOTONE = {"income": 1, "debt_ratio": -1, "late_payments": 1}  # the last is against the data


def wrong_way(model, X):
    """The share of people whose probability ever moves against a direction."""
    wrong = np.zeros(len(X), bool)
    for name, sign in MONOTONE.items():
        steps = np.linspace(X[name].min(), X[name].quantile(0.95), 6)
        moves = np.diff([model.predict_proba(X.assign(**{name: value}))[:, 1] for value in steps], axis=0)
        wrong |= (sign * moves < -1e-12).any(axis=0)
    return wrong.mean()


def test_an_average_with_a_shift_obeys_where_the_default_model_does_not(loans, model, tmp_path):
    obeying = quick(learners=None, max_evaluations=8, monotone=MONOTONE, evolution=Evolution(weight_effort=0.3))
    obeying.fit(*loans)
    assert obeying.best_genome_["shift"]
    assert sum(member["fits"] for member in obeying.best_genome_["members"]) > 1
    obeying.save(tmp_path / "model.fgml")
    others = [obeying.from_front(len(obeying.pareto_front_) - 1, *loans), obeying.baseline_pipeline_]
    assert [wrong_way(each, loans.X[:300]) for each in (load(tmp_path / "model.fgml"), *others)] == [0, 0, 0]
    assert wrong_way(model, loans.X[:300]) > 0.9
    assert "only rises with 'income', 'late_payments', and only falls with 'debt_ratio'" in obeying.explain()


@pytest.mark.parametrize(
    "learner",
    [
        *("lightgbm", "logistic_regression", "random_forest", "extra_trees", "xgboost"),
        HistGradientBoostingClassifier(max_iter=15),
        HistGradientBoostingClassifier(max_iter=15, monotonic_cst={"credit_score": 1}),
        LGBMClassifier(n_estimators=15, n_jobs=1, verbose=-1),
        XGBClassifier(n_estimators=15, n_jobs=1),
    ],
    ids=lambda learner: str(learner)[:20],
)
def test_every_genome_of_a_learner_obeys(loans, learner):
    data = check_training_data(Rows(*loans), Remarks(), monotone=MONOTONE)
    learners = resolve_learners([learner])
    choices, trainer = ("imputer", "scaler", "encoder"), Trainer(data, learners, 0)
    space = GenomeSpace(learners, Shape(600, len(data.columns), 30), len(data.y), 4, choices, Evolution())
    random.seed(0)
    moved = 0
    for dropped in (None, 0, 3, 5):
        features = None if dropped is None else Bits.of(np.arange(len(data.columns)) != dropped)
        spec = space.decode(replace(space.draw(), features=features))
        spec.params.update({"n_estimators": 20} if "n_estimators" in spec.params else {})
        kept, fitted = feature_mask(data, spec.features), trainer.fit(spec, np.arange(600), np.inf)
        for column in np.flatnonzero(data.monotone):
            rows = np.repeat(data.matrix[None, -100:], 15, axis=0)
            rows[..., column] = np.quantile(data.matrix[:, column], np.linspace(0, 1, 15))[:, None]
            moves = np.diff(fitted.scores(rows.reshape(1_500, -1)[:, kept]).reshape(15, -1), axis=0)
            assert (data.monotone[column] * moves >= -1e-9).all()
            moved += moves.any()
    assert moved >= 4


def test_a_logistic_regression_with_one_sign_forced_is_the_one_without_that_column(loans):
    X = loans.X[["income", "debt_ratio", "late_payments", "age"]]
    data = check_training_data(Rows(X, *loans[1:]), Remarks(), monotone=MONOTONE)
    spec = PipelineSpec("logistic_regression", {"C": 0.01}, {"scaler": "minmax"})
    fitted = Trainer(data, resolve_learners(spec.learner), 0).fit_all_rows(spec, np.inf)
    free = fitted.preparation.apply(data.matrix)[:, [0, 1, 3]].astype(float)
    reference = LogisticRegression(C=0.01, tol=1e-8).fit(free, data.y)
    assert fitted.scores(data.matrix) == pytest.approx(expit(reference.decision_function(free)), abs=2e-3)


def test_a_learner_that_cannot_obey_is_left_out_with_a_notice(loans):
    with noticed("'knn', 'SVC' cannot keep a column monotone"):
        model = quick(learners=["knn", "logistic_regression", SVC()], monotone=MONOTONE).fit(*loans)
    assert set(model.trials_["learner"]) == {"logistic_regression"}
    assert any("monotone" in notice for notice in model.notices_)


def test_where_every_column_is_monotone_there_is_no_shift(loans):
    with noticed("So the model has no shift"):
        model = quick(monotone=MONOTONE).fit(loans.X[list(MONOTONE)], *loans[1:])
    assert model.best_genome_["shift"] is None
    assert wrong_way(model, loans.X[:300]) == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotone": [1, -1]}, "must map columns to directions"),
        ({"monotone": {"income": "up"}}, "gives 'income' the direction 'up'"),
        ({"monotone": {"incom": 1}}, "Did you mean 'income'"),
        ({"monotone": {"purpose": 1}}, "categories with no order"),
        ({"monotone": MONOTONE, "learners": ["knn"]}, "Add one that can"),
    ],
)
def test_a_wrong_setting_is_named(loans, settings, message):
    with pytest.raises(InputError, match=message):
        quick(**settings).fit(*loans)
