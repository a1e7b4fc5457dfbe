"""The estimator's parameters, checked."""

from __future__ import annotations

import math
import numbers
import os
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np

from fairgenml._errors import InputError, Remarks, check_number, listing, warn
from fairgenml._plain import plain
from fairgenml._seeds import check_random_state
from fairgenml._settings import Evolution
from fairgenml._types import Json
from fairgenml.data._groups import Bins
from fairgenml.data._preparation import MOST_INDICATORS
from fairgenml.data._training import DATA_SETTINGS, InputRules, TrainingData, check_training_data
from fairgenml.decision._objective import Objective
from fairgenml.evolution._space import GenomeSpace
from fairgenml.learners._base import Learner, Shape
from fairgenml.learners._registry import resolve_learners
from fairgenml.metrics._bounds import parse_constraints
from fairgenml.metrics._fitness import parse_terms
from fairgenml.search._code_digest import code_digest

_FREE_ON_RESUME = ("time_budget", "max_evaluations", "n_jobs", "verbose", "checkpoint")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The parameters of `FairAutoML`, checked as far as can be without the data."""

    time_budget: float | None
    max_evaluations: int | None
    objective: Objective  # without its bounds, which name attributes of the data
    constraints: Any
    bins: Bins | None
    cv: Any
    checkpoint: str | os.PathLike[str] | None
    n_jobs: int | None
    random_state: Any
    verbose: bool | str
    learners: dict[str, Learner]
    evolution: Evolution
    given: Json  # all parameters as the user gave them, for the record

    @classmethod
    def check(cls, given: Json) -> Settings:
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
        evolution, learners = given["evolution"] or Evolution(), resolve_learners(given["learners"])
        if not given["train_on_groups"]:
            evolution, learners = _without_groups(evolution, learners, given["use_sensitive"])
        objective = Objective(
            terms=parse_terms(given["fairness_metrics"], given["performance_metrics"]),
            tune_threshold=evolution.tune_threshold,
            **{name: given[name] for name in ("alpha", "caution", "mcc_floor", "min_group_size")},
        )
        values: Json = given | {"objective": objective, "learners": learners, "evolution": evolution, "given": given}
        return cls(**{field.name: values[field.name] for field in fields(cls)})

    @property
    def most_trials(self) -> float:
        return math.inf if self.max_evaluations is None else self.max_evaluations

    @property
    def by_clock(self) -> bool:
        """Under `max_evaluations` the clock decides nothing but the end, so that a seeded search repeats."""
        return self.max_evaluations is None

    def check_data(self, X: Any, y: Any, s: Any, clusters: Any, remarks: Remarks, rules: InputRules) -> TrainingData:
        settings = {name: self.given[name] for name in DATA_SETTINGS}
        return check_training_data(X, y, s, remarks, clusters=clusters, rules=rules, **settings)

    def objective_for(self, data: TrainingData) -> Objective:
        return replace(self.objective, bounds=parse_constraints(self.constraints, list(data.groups.levels)))

    def space(self, data: TrainingData, training_rows: int) -> GenomeSpace:
        sizes = np.array([len(column.categories) for column in data.columns])
        needed = {"imputer": np.isnan(data.matrix)[:, sizes == 0].any(), "scaler": True, "encoder": sizes.any()}
        shape = Shape(training_rows, len(sizes), int(sizes.clip(1, MOST_INDICATORS).sum()))
        n_levels = sum(map(len, data.groups.levels.values()))
        choices = tuple(choice for choice in needed if needed[choice])
        return GenomeSpace(self.learners, shape, len(data.y), n_levels, choices, self.evolution)

    def identity(self) -> Json:
        """What a resumed run must share. Defaults of `Evolution` are left out, so that a later release may add more."""
        usual, given = asdict(Evolution()), asdict(self.given["evolution"] or Evolution())
        unusual = {name: value for name, value in given.items() if value != usual[name]}
        settings = self.to_json() | {"evolution": plain(unusual) or None}
        return {name: value for name, value in settings.items() if name not in _FREE_ON_RESUME}

    def own_code(self) -> dict[str, str]:
        """A digest for each setting that holds the user's own functions or learners."""
        learners = self.given["learners"]
        listed = learners if isinstance(learners, list | tuple) else [learners]
        own = {"learners": [each for each in listed if not isinstance(each, str | None)]}
        for setting, fairness in (("fairness_metrics", True), ("performance_metrics", False)):
            own[setting] = [
                term.function for term in self.objective.terms if term.function and term.fairness == fairness
            ]
        return {setting: code_digest(values) for setting, values in own.items() if values}

    def to_json(self) -> Json:
        """Constraints become a list, since their keys may be pairs."""
        cv = self.cv
        replaced = {
            "constraints": self.constraints and list(self.constraints.items()),
            "cv": cv if isinstance(cv, numbers.Integral) or hasattr(cv, "split") else "the user's own splits",
            "evolution": self.given["evolution"] and asdict(self.given["evolution"]),
            "checkpoint": self.checkpoint and os.path.basename(self.checkpoint),
            "random_state": self.random_state if isinstance(self.random_state, numbers.Integral) else None,
        }
        return plain(self.given | replaced)


def _without_groups(
    evolution: Evolution, learners: dict[str, Learner], use_sensitive: Any
) -> tuple[Evolution, dict[str, Learner]]:
    """The settings under which groups only score candidates."""
    if use_sensitive:
        raise InputError(
            "use_sensitive=True gives the groups to the learners, which train_on_groups=False forbids. Change one."
        )
    allowed = {name: learner for name, learner in learners.items() if not learner.uses_groups}
    if not allowed:
        raise InputError(
            f"The learner {listing(learners)} pairs rows by group, which train_on_groups=False forbids. Choose another."
        )
    if barred := [name for name in learners if name not in allowed]:
        warn(f"The learner {listing(barred)} pairs rows by group, so train_on_groups=False leaves it out.")
    by_label = evolution.instance_selection == "cells"
    return replace(evolution, instance_selection="labels") if by_label else evolution, allowed
