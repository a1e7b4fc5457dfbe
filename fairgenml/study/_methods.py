"""What a setup can be: a FairAutoML configuration, FairContrast, a baseline, or the user's own estimator."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from sklearn.model_selection import GroupShuffleSplit, StratifiedShuffleSplit

from fairgenml._errors import InputError, Remarks, check_number, collected_warnings, nearest
from fairgenml._settings import Evolution
from fairgenml._types import Json
from fairgenml.automl import FairAutoML
from fairgenml.contrastive import FairContrastClassifier
from fairgenml.data._frames import find_columns
from fairgenml.data._rows import Rows
from fairgenml.data._training import check_training_data
from fairgenml.datasets import Dataset
from fairgenml.metrics._bounds import parse_constraints
from fairgenml.search._settings import Settings
from fairgenml.study._baselines import CONSTRAINTS, apply_baseline, unknown_params
from fairgenml.study._config import check_keys, refuse_idle
from fairgenml.study._estimator import OwnMethod, check_use_sensitive, is_own
from fairgenml.study._outcome import Outcome, Selection, Split
from fairgenml.study._sweeps import method_of

Setup = Json | OwnMethod
# The experiment sets these itself.
_NOT_FOR_SETUPS = {"random_state", "n_jobs", "verbose", "checkpoint", "bins", "pos_label", "favourable_label"}
_KEYS = {
    "fairautoml": [*sorted(FairAutoML().get_params().keys() - _NOT_FOR_SETUPS), "validation_size"],
    "faircontrast": sorted(FairContrastClassifier().get_params().keys() - _NOT_FOR_SETUPS),
    "lightgbm": ["use_sensitive", "params"],
    "exponentiated_gradient": ["use_sensitive", "params", "constraint", "bound"],
    "threshold_optimizer": ["use_sensitive", "params", "constraint"],
}
_OF_PAIRS = ("weight", "temperature", "partner_share")
GENERATION_METRICS = ("fitness", "dp", "eo", "abroca", "mcc", "tpr")
_RESAMPLES = 99  # for the audit that checks the constraints, whose verdicts use no p-value


def check_setup(name: str, given: Json, budget: Json) -> Setup:
    """The setup with its method and its limits filled in."""
    method = given.get("method", method_of(name) if method_of(name) in _KEYS else "fairautoml")
    if not is_own(method):
        if method not in _KEYS:
            raise InputError(
                f"[setups.{name}] has the unknown method {method!r}. {nearest(method, _KEYS)} "
                "Name one of your own as package.module:Class."
            )
        check_keys(given, ["method", *_KEYS[method]], f"[setups.{name}]")
        for key in ("params", "evolution"):
            if not isinstance(given.get(key, {}), Mapping):
                raise InputError(f"In [setups.{name}], {key} must be a table of settings, not {given[key]!r}.")
    try:
        if is_own(method):
            return OwnMethod.of(given)
        setup = {"method": method} | (budget if method == "fairautoml" else {}) | given
        check_use_sensitive(setup.get("use_sensitive", False))
        if method == "fairautoml":
            Settings.check(_search(setup, 0, False).get_params(deep=False))
        if method == "faircontrast":
            _contrastive(setup, 0)._check_settings()
        if setup.get("constraint", "dp") not in CONSTRAINTS:
            raise InputError("constraint must be 'dp' or 'eo'.")
        check_number("bound", setup.get("bound", 0.01), 0, 1)
    except InputError as error:
        raise InputError(f"In [setups.{name}]: {error}") from error
    return setup


def check_setups(given: dict[str, Json], budget: Json) -> dict[str, Setup]:
    """A key of a sweep must have an effect on some of its points."""
    setups = {name: check_setup(name, each, budget) for name, each in given.items()}
    idle = {name: {} if isinstance(setup, OwnMethod) else _idle(setup) for name, setup in setups.items()}
    for name, keys in idle.items():
        points = [each for point, each in idle.items() if method_of(point) == method_of(name)]
        refuse_idle(
            {key: keys[key] for key in keys if all(key in each for each in points)}, f"[setups.{method_of(name)}]"
        )
    return {name: setup if isinstance(setup, OwnMethod) else without_idle(setup) for name, setup in setups.items()}


def _idle(setup: Json) -> dict[str, str]:
    """The keys of one of our methods that can have no effect, each with the reason."""
    idle = {f"params.{name}": reason for name, reason in unknown_params(setup.get("params", {})).items()}
    if "validation_size" in setup and "cv" in setup:
        idle["cv"] = "validation_size takes its place"
    if setup.get("loss") == "none":
        idle |= {name: 'loss = "none" makes no pairs' for name in _OF_PAIRS if name in setup}
    return idle


def without_idle(setup: Json) -> Json:
    if setup["method"] not in _KEYS:
        return setup
    idle = _idle(setup)
    params = {name: value for name, value in setup.get("params", {}).items() if f"params.{name}" not in idle}
    kept = {name: value for name, value in setup.items() if name not in (*idle, "params")}
    return kept | {"params": params} if params else kept


def check_on_data(setup: Setup, data: Dataset) -> None:
    """What a setup names must be in every data set."""
    named = {"use_sensitive": setup.use_sensitive} if isinstance(setup, OwnMethod) else setup
    for key in ("use_sensitive", "exclude", "monotone"):
        if isinstance(names := named.get(key), str | list | Mapping):
            find_columns(names if isinstance(names, str) else list(names), data.X, key)
    parse_constraints(_constraints(named), list(data.s))


def time_budget_of(setup: Setup) -> float | None:
    return getattr(setup.estimator, "time_budget", None) if isinstance(setup, OwnMethod) else setup.get("time_budget")


def apply_setup(setup: Setup, split: Split, seed: int, n_jobs: int) -> Outcome:
    train, test = split.train, split.test
    if isinstance(setup, OwnMethod):
        estimator = setup.fresh(seed, split.favourable)
        outcome = setup.apply(estimator, split, seed)
        return _with_search(outcome, estimator, test) if isinstance(estimator, FairAutoML) else outcome
    if setup["method"] == "faircontrast":
        network = _contrastive(setup, seed).set_params(favourable_label=split.favourable).fit(*train)
        data = check_training_data(
            Rows(*train), Remarks(), use_sensitive=network.use_sensitive, exclude=network.exclude
        )
        scores = network.predict_proba(test.X)[:, 1]
        return Outcome(network.predict(test.X), scores, "faircontrast", Selection.of_all(data))
    if setup["method"] != "fairautoml":
        return apply_baseline(setup, split, seed)
    model = _search(setup, seed, split.clusters is not None)
    model.set_params(favourable_label=split.favourable, n_jobs=n_jobs).fit(*train, groups=split.clusters)
    return _with_search(Outcome(model.predict(test.X), model.predict_proba(test.X)[:, 1], ""), model, test)


def _with_search(outcome: Outcome, model: FairAutoML, test: Dataset) -> Outcome:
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


def _search(setup: Json, seed: int, clustered: bool) -> FairAutoML:
    params = {name: value for name, value in setup.items() if name not in ("method", "validation_size")}
    if "evolution" in setup:
        check_keys(setup["evolution"], [each.name for each in fields(Evolution)], "evolution")
        params["evolution"] = Evolution(**_with_nulls(setup["evolution"], list(setup["evolution"])))
    if "validation_size" in setup:
        check_number("validation_size", setup["validation_size"], 0.01, 0.9)
        splitter = GroupShuffleSplit if clustered else StratifiedShuffleSplit
        params["cv"] = splitter(1, test_size=setup["validation_size"], random_state=seed)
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
