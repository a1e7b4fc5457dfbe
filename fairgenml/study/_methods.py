"""The methods that a setup can name: fairgenml's search, FairContrast, plain LightGBM, and fairlearn's two around it.

A method is one entry in `METHODS`, at the end: the keys of its setups, and a function from those and a `Split` to an
`Outcome`.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupShuffleSplit, StratifiedShuffleSplit

from fairgenml._errors import InputError, Remarks, check_number, collected_warnings, notice
from fairgenml._settings import Evolution
from fairgenml._types import Array, Json
from fairgenml.automl import FairAutoML
from fairgenml.contrastive import FairContrastClassifier
from fairgenml.data._rows import Rows
from fairgenml.data._training import check_training_data
from fairgenml.data._training_data import TrainingData
from fairgenml.datasets import Dataset
from fairgenml.search._settings import Settings
from fairgenml.study._config import check_keys
from fairgenml.study._datasets import Split

GENERATION_METRICS = ("fitness", "dp", "eo", "abroca", "mcc", "tpr")  # of a search's leader, in generations.csv
_SET_BY_EXPERIMENT = {"random_state", "n_jobs", "verbose", "checkpoint", "bins", "pos_label", "favourable_label"}
_RESAMPLES = 99  # for the audit that checks a search's constraints, whose verdicts use no p-value
_FAIRLEARN_CONSTRAINTS = {"dp": "demographic_parity", "eo": "equalized_odds"}
_USUAL_CONSTRAINT, _USUAL_BOUND = "dp", 0.01


class Selection(NamedTuple):
    """The rows and columns that a model was trained on."""

    columns: list[str]
    allowed: list[str]  # the columns that it could have chosen
    sensitive_columns: list[str]
    instance_mask: Array | None = None  # None keeps all rows

    @classmethod
    def of_all(cls, data: TrainingData) -> Selection:
        names = [column.name for column in data.columns]
        return cls(names, names, data.sensitive_columns)


@dataclass(frozen=True)
class Outcome:
    """A method's output on the test rows. What it does not have, or does not tell, is None."""

    predictions: Array
    scores: Array | None
    learner: str
    selection: Selection | None = None
    constraints_met: bool | None = None  # by its own estimates
    check_constraints: Callable[[], bool] | None = None  # on the test rows, which is no part of the method's time
    genome: Json | None = None
    evaluations: int | None = None
    generations: list[Json] = field(default_factory=list)


class Method(NamedTuple):
    """What a name stands for. One with the key time_budget or max_evaluations gets the configuration's by default."""

    keys: list[str]
    apply: Callable[[Json, Split], Outcome]  # fits on the training rows, and decides the test rows
    check: Callable[[Json], None] | None = None  # refuses bad settings before anything runs


def _apply_search(settings: Json, split: Split) -> Outcome:
    model = _search(settings, split.seed, clustered=split.clusters is not None)
    model.set_params(favourable_label=split.favourable, n_jobs=split.n_jobs).fit(*split.train, groups=split.clusters)
    outcome = Outcome(model.predict(split.test.X), model.predict_proba(split.test.X)[:, 1], learner="")
    return with_search(outcome, model, split.test)


def _check_search(settings: Json) -> None:
    Settings.check(_search(settings, seed=0, clustered=False).get_params(deep=False))


def _search(settings: Json, seed: int, clustered: bool) -> FairAutoML:
    params = settings | {"constraints": constraints_in(settings)}
    if "evolution" in params:
        check_keys(params["evolution"], [each.name for each in fields(Evolution)], "evolution")
        params["evolution"] = Evolution(**{name: _nullable(value) for name, value in params["evolution"].items()})
    if "validation_size" in params:
        share = params.pop("validation_size")
        check_number("validation_size", share, 0.01, 0.9)
        splitter = GroupShuffleSplit if clustered else StratifiedShuffleSplit
        params["cv"] = splitter(1, test_size=share, random_state=seed)
    return FairAutoML(**params, random_state=seed, verbose=False)


def constraints_in(settings: Json) -> Any:
    """TOML's keys are text, so "dp:sex" stands for ("dp", "sex")."""
    given = settings.get("constraints")
    if not isinstance(given, dict):
        return given
    return {tuple(name.split(":", 1)) if ":" in name else name: limit for name, limit in given.items()}


def with_search(outcome: Outcome, model: FairAutoML, test: Dataset) -> Outcome:
    """With what the search chose, how it went, and whether its constraints hold."""
    genome, trials, constrained = model.best_genome_, model.trials_, bool(model.constraints or model.max_loss)
    leaders = trials[list(GENERATION_METRICS)].where(trials["new_best"]).ffill()

    def check() -> bool:
        with collected_warnings():  # they would repeat the search's
            return model.audit(*test, n_resamples=_RESAMPLES).constraints_met

    allowed, sensitive = genome["columns"] + genome["dropped_columns"], model._fitted.record.data.sensitive_columns
    return replace(
        outcome,
        learner=genome["learner"],
        selection=Selection(genome["columns"], allowed, sensitive, model.instance_mask_),
        constraints_met=model.constraints_met_ if constrained else None,
        check_constraints=check if constrained else None,
        genome=genome,
        evaluations=len(trials),
        generations=leaders.groupby(trials["generation"]).last().reset_index().to_dict("records"),
    )


def _apply_faircontrast(settings: Json, split: Split) -> Outcome:
    network = _network(settings).set_params(random_state=split.seed, favourable_label=split.favourable)
    network.fit(*split.train)
    data = check_training_data(
        Rows(*split.train), Remarks(), use_sensitive=network.use_sensitive, exclude=network.exclude
    )
    scores = network.predict_proba(split.test.X)[:, 1]
    return Outcome(network.predict(split.test.X), scores, "faircontrast", Selection.of_all(data))


def _check_faircontrast(settings: Json) -> None:
    _network(settings)._check_settings()


def _network(settings: Json) -> FairContrastClassifier:
    params = {name: _nullable(value) if name == "patience" else value for name, value in settings.items()}
    return FairContrastClassifier(**params)


def _nullable(value: Any) -> Any:
    """TOML has no null, so "none" stands for it."""
    return None if value == "none" else value


class _Boosting:
    """What the methods around LightGBM start from: a split as arrays, and a learner that is not yet fitted."""

    def __init__(self, settings: Json, split: Split) -> None:
        from lightgbm import LGBMClassifier

        self._data, self.X_test = split.encoded(settings.get("use_sensitive", False))
        self.X, self.y = self._data.matrix, self._data.y.astype(int)
        self.groups, self.test_groups = (  # each row's intersection, as text
            np.array([json.dumps(row) for row in part.s.astype(object).to_numpy().tolist()])
            for part in (split.train, split.test)
        )
        categorical = [position for position, column in enumerate(self._data.columns) if column.categories]
        defaults = {"random_state": split.seed, "n_jobs": 1, "verbosity": -1, "categorical_column": categorical}
        self.learner: Any = LGBMClassifier(**defaults | settings.get("params", {}))

    def outcome(self, predictions: Array, scores: Array) -> Outcome:
        return Outcome(predictions, scores, "lightgbm", Selection.of_all(self._data))


def _apply_lightgbm(settings: Json, split: Split) -> Outcome:
    given = _Boosting(settings, split)
    model = given.learner.fit(given.X, given.y)
    return given.outcome(model.predict(given.X_test), model.predict_proba(given.X_test)[:, 1])


def _apply_exponentiated_gradient(settings: Json, split: Split) -> Outcome:
    from fairlearn.reductions import DemographicParity, EqualizedOdds, ExponentiatedGradient

    given = _Boosting(settings, split)
    moment = DemographicParity if settings.get("constraint", _USUAL_CONSTRAINT) == "dp" else EqualizedOdds
    reduction = ExponentiatedGradient(given.learner, moment(difference_bound=settings.get("bound", _USUAL_BOUND)))
    reduction.fit(given.X, given.y, sensitive_features=given.groups)
    members = [(reduction.predictors_[index], weight) for index, weight in reduction.weights_.items() if weight]
    # A member may have seen one class only, and then gives one column of probabilities.
    scores = [weight * (member.predict_proba(given.X_test) @ member.classes_) for member, weight in members]
    return given.outcome(reduction.predict(given.X_test, random_state=split.seed), np.sum(scores, axis=0))


def _apply_threshold_optimizer(settings: Json, split: Split) -> Outcome:
    from fairlearn.postprocessing import ThresholdOptimizer

    given = _Boosting(settings, split)
    groups, test_groups = _with_both_labels(given.groups, given.y, given.test_groups)
    constraint = _FAIRLEARN_CONSTRAINTS[settings.get("constraint", _USUAL_CONSTRAINT)]
    optimizer = ThresholdOptimizer(estimator=given.learner, constraints=constraint, predict_method="predict_proba")
    optimizer.fit(given.X, given.y, sensitive_features=groups)
    predictions = optimizer.predict(given.X_test, sensitive_features=test_groups, random_state=split.seed)
    return given.outcome(predictions, optimizer.estimator_.predict_proba(given.X_test)[:, 1])


def _with_both_labels(groups: Array, y: Array, test_groups: Array) -> list[Array]:
    """ThresholdOptimizer fails on a group with one label, and refuses everyone in a group that it has not seen."""
    usable = np.intersect1d(groups[y == 0], groups[y == 1])
    others = np.setdiff1d(np.union1d(groups, test_groups), usable)
    if not len(others) or not len(usable):
        return [groups, test_groups]
    largest = max(usable, key=lambda group: np.count_nonzero(groups == group))
    notice(
        f"threshold_optimizer needs both labels among a group's training rows, so {len(others):,} group(s) get the "
        "largest group's threshold."
    )
    return [np.where(np.isin(each, others), largest, each) for each in (groups, test_groups)]


def _check_constraint(settings: Json) -> None:
    if settings.get("constraint", _USUAL_CONSTRAINT) not in _FAIRLEARN_CONSTRAINTS:
        raise InputError("constraint must be 'dp' or 'eo'.")
    check_number("bound", settings.get("bound", _USUAL_BOUND), 0, 1)


def _parameters(estimator: Any) -> list[str]:
    return sorted(estimator.get_params().keys() - _SET_BY_EXPERIMENT)


_BOOSTING_KEYS = ["use_sensitive", "params"]  # params are LightGBM's, for any method that has the key
METHODS = {
    "fairautoml": Method([*_parameters(FairAutoML()), "validation_size"], _apply_search, _check_search),
    "faircontrast": Method(_parameters(FairContrastClassifier()), _apply_faircontrast, _check_faircontrast),
    "lightgbm": Method(_BOOSTING_KEYS, _apply_lightgbm),
    "exponentiated_gradient": Method(
        [*_BOOSTING_KEYS, "constraint", "bound"], _apply_exponentiated_gradient, _check_constraint
    ),
    "threshold_optimizer": Method([*_BOOSTING_KEYS, "constraint"], _apply_threshold_optimizer, _check_constraint),
}
