"""The estimator's parameters, checked."""

from __future__ import annotations

import math
import numbers
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from fairgenml._errors import InputError, Remarks, check_number, listing
from fairgenml._plain import plain
from fairgenml._settings import Evolution, check_random_state
from fairgenml._types import Json
from fairgenml.data._frames import as_frame
from fairgenml.data._groups import Bins
from fairgenml.data._preparation import MOST_INDICATORS
from fairgenml.data._rows import Rows
from fairgenml.data._training import DATA_SETTINGS, check_monotone, check_training_data
from fairgenml.data._training_data import TrainingData
from fairgenml.decision._objective import Objective
from fairgenml.evolution._genome import GenomeSpace
from fairgenml.learners._additive import Additive
from fairgenml.learners._base import Learner, Shape
from fairgenml.learners._own import weight_parameter
from fairgenml.learners._registry import family_of, resolve_learners, settings_of
from fairgenml.metrics._bounds import parse_constraints, parse_max_loss
from fairgenml.metrics._definitions import check_attribute, parse_costs, require_costs, subject_of
from fairgenml.metrics._fitness import parse_terms
from fairgenml.search._code_digest import code_digest

_FREE_ON_RESUME = ("time_budget", "max_evaluations", "n_jobs", "verbose", "checkpoint", "patience")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The parameters of `FairAutoML`, checked as far as can be without the data."""

    time_budget: float | None
    max_evaluations: int | None
    objective: Objective  # without the bounds of `constraints`, which name attributes of the data
    constraints: Any
    baseline: Any
    bins: Bins | None
    cv: Any
    checkpoint: str | os.PathLike[str] | None
    n_jobs: int | None
    random_state: Any
    verbose: bool | str
    learners: dict[str, Learner]
    evolution: Evolution
    notices: list[str]
    given: Json  # all parameters as the user gave them, for the record

    @classmethod
    def check(cls, given: Json) -> Settings:
        _check_values(given)
        evolution = given["evolution"] or Evolution()
        learners = resolve_learners(given["learners"], family_of(given["baseline"]))
        notices: list[str] = []
        if not given["train_on_groups"]:
            evolution, learners = _without_groups(evolution, learners, given["use_sensitive"], notices)
        if any((given["monotone"] or {}).values()):
            learners = _obeying_monotone(learners, notices)
        objective = Objective(
            terms=parse_terms(given["fairness_metrics"], given["performance_metrics"]),
            bounds=parse_max_loss(given["max_loss"]),
            costs=parse_costs(given["error_costs"]),
            tune_threshold=evolution.tune_threshold,
            effort=evolution.weight_effort,
            users_baseline=given["baseline"] is not None,
            **{name: given[name] for name in ("alpha", "caution", "mcc_floor", "min_group_size")},
        )
        values: Json = given | {"objective": objective, "learners": learners, "evolution": evolution, "given": given}
        values["notices"] = notices
        return cls(**{field.name: values[field.name] for field in fields(cls)})

    @property
    def most_trials(self) -> float:
        return math.inf if self.max_evaluations is None else self.max_evaluations

    @property
    def by_clock(self) -> bool:
        """Under `max_evaluations` the clock decides nothing but the end, so that a seeded search repeats."""
        return self.max_evaluations is None

    @property
    def patience(self) -> float:
        return (self.by_clock and self.evolution.patience) or math.inf

    def with_learners(self, stored: Iterable[str]) -> Settings:
        """Default learners are joined by those of a stored search, which its release or its baseline had added."""
        names = [name for name in dict.fromkeys(stored) if self.given["learners"] is None and name not in self.learners]
        return replace(self, learners=self.learners | resolve_learners(names)) if names else self

    def check_data(self, rows: Rows, remarks: Remarks, baseline_columns: Sequence[str]) -> TrainingData:
        settings = {name: self.given[name] for name in (*DATA_SETTINGS, "reference", "unknown", "monotone")}
        return check_training_data(rows, remarks, baseline_columns=baseline_columns, **settings)

    def notices_for(self, data: TrainingData) -> list[str]:
        """Of the settings that cannot take full effect."""
        notices = list(self.notices)
        unweighted = [name for name, learner in self.learners.items() if not learner.takes_weights]
        if needs_fitting(self.baseline) and not weight_parameter(self.baseline):
            unweighted.append("the baseline")
        if data.weighted and unweighted:
            notices.append(
                f"Trained without sample_weight, which they do not take, but judged with it: {listing(unweighted)}."
            )
        if data.monotone.all() and self.evolution.instance_selection == "cells":
            notices.append("Every column is monotone, and a shift reads no such column. So the model has no shift.")
        if list(self.learners) == [Additive.name] and self.evolution.instance_selection == "cells":
            notices.append("A shift is no sum of one table for each column, so the scorecard has none.")
        return notices

    def objective_for(self, data: TrainingData) -> Objective:
        attributes, terms = list(data.groups.levels), self.objective.terms
        seen = [column.name for column in data.columns if column.name in data.sensitive_columns]
        if seen and not self.given["train_on_groups"]:
            raise InputError(
                f"use_sensitive gives the groups to the learners through {listing(seen)}, which train_on_groups=False "
                "forbids. Change one."
            )
        bounds = parse_constraints(self.constraints, attributes) + self.objective.bounds
        built_in = [term.name for term in terms if not term.function] + [bound.metric for bound in bounds]
        require_costs(self.objective.costs, built_in)
        for term in terms:
            check_attribute(term.attribute, attributes, "fairness_metrics")
            if term.function and not term.takes_weights and (data.weighted or data.chances is not None):
                raise InputError(
                    f"Your metric {term.name} takes no sample_weight, so it cannot count weighted rows or probable "
                    "groups. Give it that keyword argument."
                )
        return replace(self.objective, bounds=bounds)

    def space(self, data: TrainingData, training_rows: int) -> GenomeSpace:
        sizes = np.array([len(column.categories) for column in data.columns])
        needed = {"imputer": np.isnan(data.matrix)[:, sizes == 0].any(), "scaler": True, "encoder": sizes.any()}
        shape = Shape(training_rows, len(sizes), int(sizes.clip(1, MOST_INDICATORS).sum()), bool(data.monotone.any()))
        n_levels = sum(map(len, data.groups.levels.values()))
        choices = tuple(choice for choice in needed if needed[choice])
        family = family_of(self.baseline)
        of_baseline = (family, settings_of(self.baseline, shape)) if family in self.learners else None
        return GenomeSpace(self.learners, shape, len(data.y), n_levels, choices, self.evolution, of_baseline)

    def identity(self) -> Json:
        """What a resumed run must share. Defaults of `Evolution` are left out, so that a later release may add more."""
        usual, given = asdict(Evolution()), asdict(self.given["evolution"] or Evolution())
        unusual = {name: value for name, value in given.items() if value != usual[name] and name not in _FREE_ON_RESUME}
        settings = self.to_json() | {"evolution": plain(unusual) or None}
        return {name: value for name, value in settings.items() if name not in _FREE_ON_RESUME}

    def own_code(self) -> dict[str, str]:
        """A digest for each setting that holds the user's own functions or learners."""
        learners = self.given["learners"]
        listed = learners if isinstance(learners, list | tuple) else [learners]
        own = {"learners": [each for each in listed if not isinstance(each, str | None)]}
        own["baseline"] = [self.baseline] if needs_fitting(self.baseline) else []
        for setting, fairness in (("fairness_metrics", True), ("performance_metrics", False)):
            own[setting] = [
                term.function for term in self.objective.terms if term.function and term.fairness == fairness
            ]
        return {setting: code_digest(values) for setting, values in own.items() if values}

    def to_json(self) -> Json:
        """Keys that are pairs cannot stay so: constraints become a list, and metrics take their names in tables."""
        cv = self.cv
        replaced = {
            "constraints": self.constraints and list(self.constraints.items()),
            "cv": cv if isinstance(cv, numbers.Integral) or hasattr(cv, "split") else "the user's own splits",
            "evolution": self.given["evolution"] and asdict(self.given["evolution"]),
            "checkpoint": self.checkpoint and os.path.basename(self.checkpoint),
            "random_state": self.random_state if isinstance(self.random_state, numbers.Integral) else None,
        }
        if isinstance(chosen := self.given["fairness_metrics"], Mapping):
            names = (subject_of(plain(each[0]), each[1]) if isinstance(each, tuple) else each for each in chosen)
            replaced["fairness_metrics"] = dict(zip(names, chosen.values(), strict=True))
        return plain(self.given | replaced)


def named_columns(baseline: Any) -> list[str]:
    """Those of X that the setting `baseline` names; none if it is a classifier."""
    match baseline:
        case str():
            return [baseline]
        case (str(scores), str(decisions)):
            return [scores, decisions]
        case (str(scores), numbers.Real() as cut) if math.isfinite(cut):
            return [scores]
    return []


def needs_fitting(baseline: Any) -> bool:
    return not (baseline is None or named_columns(baseline) or isinstance(baseline, FrozenEstimator))


def check_not_text(baseline: Any, X: Any) -> None:
    if isinstance(baseline, str) and re.fullmatch(r"[A-Z]\w*\(.*\)", baseline) and baseline not in as_frame(X):
        raise InputError(
            f"baseline is only the text {baseline!r:.60}…, as a loaded model has it. Give it the classifier again, "
            "with set_params(baseline=...)."
        )


def _check_values(given: Json) -> None:
    """Each parameter that can be checked alone."""
    if given["time_budget"] is None and given["max_evaluations"] is None:
        raise InputError("time_budget and max_evaluations are both None, so the search would not end. Set one.")
    if given["time_budget"] is not None:
        check_number("time_budget", given["time_budget"], 0.001)
    if given["max_evaluations"] is not None:
        check_number("max_evaluations", given["max_evaluations"], 1, whole=True)
    check_number("alpha", given["alpha"], 0, 1)
    check_number("mcc_floor", given["mcc_floor"], 0, 1)
    check_number("caution", given["caution"], 0, 10)
    check_number("min_group_size", given["min_group_size"], 0, whole=True)
    check_random_state(given["random_state"])
    n_jobs, verbose = given["n_jobs"], given["verbose"]
    counts_cores = n_jobs is None or (isinstance(n_jobs, numbers.Integral) and n_jobs)
    for name, valid, expected in (
        ("n_jobs", counts_cores, "a count, or -1 for all cores"),
        ("verbose", verbose in ("auto", True, False) or isinstance(verbose, int), "'auto', True or False"),
        ("train_on_groups", given["train_on_groups"] in (True, False), "True or False"),
        ("evolution", isinstance(given["evolution"], Evolution | None), "an Evolution(...) or None"),
        ("checkpoint", isinstance(given["checkpoint"], str | os.PathLike | None), "a file's path or None"),
    ):
        if not valid:
            raise InputError(f"{name} must be {expected}, not {given[name]!r}.")
    _check_baseline(given["baseline"])
    check_monotone(given["monotone"])


def _check_baseline(baseline: Any) -> None:
    if baseline is None or named_columns(baseline):
        return
    scoring = hasattr(baseline, "predict_proba") or hasattr(baseline, "decision_function")
    if isinstance(baseline, type) or not (scoring and hasattr(baseline, "predict") and hasattr(baseline, "get_params")):
        raise InputError(
            "baseline must be an instance of a scikit-learn classifier with predict_proba or decision_function, or "
            'name a column of X that holds your model\'s scores, as in "score", ("score", 0.2) with its cut-off, or '
            f'("score", "decision"); an array\'s columns are "x0", "x1" and so on. It is {baseline!r:.200}.'
        )


def _obeying_monotone(learners: dict[str, Learner], notices: list[str]) -> dict[str, Learner]:
    """The learners that can keep columns monotone."""
    barred = [name for name, learner in learners.items() if not learner.obeys_monotone]
    if len(barred) == len(learners):
        raise InputError(
            f"The learner {listing(barred)} cannot keep a column monotone. Add one that can, such as 'lightgbm', or a "
            "classifier with the parameter monotonic_cst or monotone_constraints."
        )
    if barred:
        notices.append(f"The learner {listing(barred)} cannot keep a column monotone, so it is left out.")
    return {name: learner for name, learner in learners.items() if name not in barred}


def _without_groups(
    evolution: Evolution, learners: dict[str, Learner], use_sensitive: Any, notices: list[str]
) -> tuple[Evolution, dict[str, Learner]]:
    """The settings under which groups only score candidates."""
    if use_sensitive is True:
        raise InputError(
            "use_sensitive=True gives the groups to the learners, which train_on_groups=False forbids. Change one."
        )
    allowed = {name: learner for name, learner in learners.items() if not learner.uses_groups}
    if not allowed:
        raise InputError(
            f"The learner {listing(learners)} pairs rows by group, which train_on_groups=False forbids. Choose another."
        )
    if barred := [name for name in learners if name not in allowed]:
        notices.append(f"The learner {listing(barred)} pairs rows by group, so train_on_groups=False leaves it out.")
    by_label = evolution.instance_selection == "cells"
    return replace(evolution, instance_selection="labels") if by_label else evolution, allowed
