"""What a setup can be: a FairAutoML configuration, FairContrast, or a baseline."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedShuffleSplit

from fairgenml._errors import InputError, Remarks, check_number, nearest
from fairgenml._settings import Evolution
from fairgenml._types import Array, Json
from fairgenml.automl import FairAutoML
from fairgenml.contrastive import FairContrastClassifier
from fairgenml.data._frames import as_frame
from fairgenml.data._schema import encode
from fairgenml.data._training import check_training_data
from fairgenml.data._training_data import TrainingData
from fairgenml.datasets import Dataset
from fairgenml.metrics._bounds import parse_constraints
from fairgenml.search._settings import Settings
from fairgenml.study._config import check_keys

# The experiment sets these itself.
_NOT_FOR_SETUPS = {"random_state", "n_jobs", "verbose", "checkpoint", "bins", "pos_label", "favourable_label"}
_KEYS = {
    "fairautoml": [*sorted(FairAutoML().get_params().keys() - _NOT_FOR_SETUPS), "validation_size"],
    "faircontrast": sorted(FairContrastClassifier().get_params().keys() - _NOT_FOR_SETUPS),
    "lightgbm": ["use_sensitive", "params"],
    "exponentiated_gradient": ["use_sensitive", "params", "constraint", "bound"],
    "threshold_optimizer": ["use_sensitive", "params", "constraint"],
}
_CONSTRAINTS = {"dp": "demographic_parity", "eo": "equalized_odds"}
GENERATION_METRICS = ("fitness", "dp", "eo", "abroca", "mcc", "tpr")


@dataclass(frozen=True)
class Result:
    """A setup's output on the test rows, and what it was trained on."""

    predictions: Array
    scores: Array
    learner: str
    columns: list[str]
    allowed: list[str]
    sensitive_columns: list[str]
    instance_mask: Array
    genome: Json | None = None
    evaluations: int | None = None
    generations: list[Json] = field(default_factory=list)


def check_setup(name: str, given: Json, budget: Json) -> Json:
    """The setup with its method and its limits filled in."""
    method = given.get("method", name if name in _KEYS else "fairautoml")
    if method not in _KEYS:
        raise InputError(f"[setups.{name}] has the unknown method {method!r}. {nearest(method, _KEYS)}")
    check_keys(given, ["method", *_KEYS[method]], f"[setups.{name}]")
    setup = {"method": method} | (budget if method == "fairautoml" else {}) | given
    try:
        if method == "fairautoml":
            Settings.check(_estimator(setup, 0).get_params(deep=False))
        if method == "faircontrast":
            _contrastive(setup, 0)._check_settings()
        if setup.get("constraint", "dp") not in _CONSTRAINTS:
            raise InputError("constraint must be 'dp' or 'eo'.")
        check_number("bound", setup.get("bound", 0.01), 0, 1)
    except InputError as error:
        raise InputError(f"In [setups.{name}]: {error}") from error
    return setup


def check_attributes(setup: Json, attributes: list[str]) -> None:
    parse_constraints(_constraints(setup), attributes)


def apply_setup(setup: Json, train: Dataset, test: Dataset, favourable: int, seed: int, n_jobs: int) -> Result:
    if setup["method"] == "faircontrast":
        network = _contrastive(setup, seed).set_params(favourable_label=favourable).fit(*train)
        data = check_training_data(*train, Remarks(), use_sensitive=network.use_sensitive, exclude=network.exclude)
        return _unmasked(network.predict(test.X), network.predict_proba(test.X)[:, 1], "faircontrast", data)
    if setup["method"] != "fairautoml":
        return _apply_baseline(setup, train, test, seed)
    model = _estimator(setup, seed).set_params(favourable_label=favourable, n_jobs=n_jobs).fit(*train)
    genome, trials = model.best_genome_, model.trials_
    leaders = trials[list(GENERATION_METRICS)].where(trials["new_best"]).ffill()
    return Result(
        model.predict(test.X),
        model.predict_proba(test.X)[:, 1],
        genome["learner"],
        genome["columns"],
        genome["columns"] + genome["dropped_columns"],
        model._fitted.record.data.sensitive_columns,
        model.instance_mask_,
        genome,
        len(trials),
        leaders.groupby(trials["generation"]).last().reset_index().to_dict("records"),
    )


def _estimator(setup: Json, seed: int) -> FairAutoML:
    params = {name: value for name, value in setup.items() if name not in ("method", "validation_size")}
    if "evolution" in setup:
        check_keys(setup["evolution"], [each.name for each in fields(Evolution)], "evolution")
        params["evolution"] = Evolution(**_with_nulls(setup["evolution"], list(setup["evolution"])))
    if "validation_size" in setup:
        check_number("validation_size", setup["validation_size"], 0.01, 0.9)
        params["cv"] = StratifiedShuffleSplit(1, test_size=setup["validation_size"], random_state=seed)
    return FairAutoML(**params | {"constraints": _constraints(setup)}, random_state=seed, verbose=False)


def _contrastive(setup: Json, seed: int) -> FairContrastClassifier:
    params = {name: value for name, value in setup.items() if name != "method"}
    return FairContrastClassifier(**_with_nulls(params, ["patience"]), random_state=seed)


def _with_nulls(table: Json, nullable: list[str]) -> Json:
    """TOML has no null, so "none" stands for it."""
    return {name: None if name in nullable and value == "none" else value for name, value in table.items()}


def _constraints(setup: Json) -> Any:
    """TOML's keys are text, so "dp:sex" stands for ("dp", "sex")."""
    given = setup.get("constraints")
    if not isinstance(given, dict):
        return given
    return {tuple(name.split(":", 1)) if ":" in name else name: limit for name, limit in given.items()}


def _apply_baseline(setup: Json, train: Dataset, test: Dataset, seed: int) -> Result:
    from fairlearn import postprocessing, reductions
    from lightgbm import LGBMClassifier

    data = check_training_data(*train, Remarks(), use_sensitive=setup.get("use_sensitive", False))
    X, X_test, y = data.matrix, encode(as_frame(test.X), data.columns, Remarks()), data.y.astype(int)
    categorical = [position for position, column in enumerate(data.columns) if column.categories]
    defaults = {"random_state": seed, "n_jobs": 1, "verbosity": -1, "categorical_column": categorical}
    learner: Any = LGBMClassifier(**defaults | setup.get("params", {}))
    groups, test_groups = (
        np.array([json.dumps(row) for row in part.s.astype(object).to_numpy().tolist()]) for part in (train, test)
    )
    constraint = setup.get("constraint", "dp")
    if setup["method"] == "lightgbm":
        predictions, scores = learner.fit(X, y).predict(X_test), learner.predict_proba(X_test)[:, 1]
    elif setup["method"] == "threshold_optimizer":
        optimizer = postprocessing.ThresholdOptimizer(
            estimator=learner, constraints=_CONSTRAINTS[constraint], predict_method="predict_proba"
        ).fit(X, y, sensitive_features=groups)
        predictions = optimizer.predict(X_test, sensitive_features=test_groups, random_state=seed)
        scores = optimizer.estimator_.predict_proba(X_test)[:, 1]
    else:
        moment = reductions.DemographicParity if constraint == "dp" else reductions.EqualizedOdds
        reduction = reductions.ExponentiatedGradient(learner, moment(difference_bound=setup.get("bound", 0.01)))
        predictions = reduction.fit(X, y, sensitive_features=groups).predict(X_test, random_state=seed)
        members = ((reduction.predictors_[index], weight) for index, weight in reduction.weights_.items() if weight)
        scores = np.sum([weight * _positive_probability(member, X_test) for member, weight in members], axis=0)
    return _unmasked(predictions, scores, "lightgbm", data)


def _unmasked(predictions: Array, scores: Array, learner: str, data: TrainingData) -> Result:
    names = [column.name for column in data.columns]
    return Result(predictions, scores, learner, names, names, data.sensitive_columns, np.ones(len(data.y), bool))


def _positive_probability(member: Any, X: Array) -> Array:
    """A member of fairlearn's mixture may have seen one class only."""
    return member.predict_proba(X) @ member.classes_
