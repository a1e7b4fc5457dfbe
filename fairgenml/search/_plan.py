"""The estimator's settings, checked."""

from __future__ import annotations

import numbers
import os
from dataclasses import asdict, dataclass
from typing import Any

from fairgenml._errors import InputError, Remarks, check_number
from fairgenml._plain import plain
from fairgenml._seeds import check_random_state
from fairgenml._settings import Evolution
from fairgenml._types import Json
from fairgenml.data._training import DATA_SETTINGS, TrainingData, check_training_data
from fairgenml.learners._base import Learner
from fairgenml.learners._registry import resolve_learners
from fairgenml.metrics._fitness import Term, parse_terms

_FREE_ON_RESUME = ("time_budget", "max_evaluations", "n_jobs", "verbose", "checkpoint")


@dataclass(frozen=True)
class Plan:
    params: Json  # as the user gave them
    learners: dict[str, Learner]
    terms: list[Term]
    evolution: Evolution

    @classmethod
    def check(cls, params: Json) -> Plan:
        if params["time_budget"] is None and params["max_evaluations"] is None:
            raise InputError("time_budget and max_evaluations are both None, so the search would not end. Set one.")
        if params["time_budget"] is not None:
            check_number("time_budget", params["time_budget"], 0.001)
        if params["max_evaluations"] is not None:
            check_number("max_evaluations", params["max_evaluations"], 1, whole=True)
        check_number("alpha", params["alpha"], 0, 1)
        check_number("mcc_floor", params["mcc_floor"], 0, 1)
        check_number("caution", params["caution"], 0, 10)
        check_number("min_group_size", params["min_group_size"], 0, whole=True)
        check_random_state(params["random_state"])
        n_jobs = params["n_jobs"]
        for name, valid, expected in (
            (
                "n_jobs",
                n_jobs is None or (isinstance(n_jobs, numbers.Integral) and n_jobs),
                "a count, or -1 for all cores",
            ),
            (
                "verbose",
                params["verbose"] in ("auto", True, False) or isinstance(params["verbose"], int),
                "'auto', True or False",
            ),
            ("evolution", isinstance(params["evolution"], Evolution | None), "an Evolution(...) or None"),
            ("checkpoint", isinstance(params["checkpoint"], str | os.PathLike | None), "a file's path or None"),
        ):
            if not valid:
                raise InputError(f"{name} must be {expected}, not {params[name]!r}.")
        terms = parse_terms(params["fairness_metrics"], params["performance_metrics"])
        return cls(params, resolve_learners(params["learners"]), terms, params["evolution"] or Evolution())

    def check_data(self, X: Any, y: Any, s: Any, clusters: Any, remarks: Remarks) -> TrainingData:
        settings = {name: self.params[name] for name in DATA_SETTINGS}
        return check_training_data(X, y, s, remarks, clusters=clusters, **settings)

    def identity(self) -> Json:
        """What a resumed run must share. Defaults of `Evolution` are left out, so that a later release may add more."""
        usual = asdict(Evolution())
        unusual = {name: value for name, value in asdict(self.evolution).items() if value != usual[name]}
        settings = self.described() | {"evolution": plain(unusual) or None}
        return {name: value for name, value in settings.items() if name not in _FREE_ON_RESUME}

    def described(self) -> Json:
        """The settings as plain data. Constraints become a list, since their keys may be pairs."""
        params = self.params
        cv = params["cv"]
        return plain(
            params
            | {
                "constraints": params["constraints"] and list(params["constraints"].items()),
                "cv": cv if isinstance(cv, numbers.Integral) or hasattr(cv, "split") else "the user's own splits",
                "evolution": params["evolution"] and asdict(self.evolution),
                "checkpoint": params["checkpoint"] and os.path.basename(params["checkpoint"]),
                "random_state": params["random_state"]
                if isinstance(params["random_state"], numbers.Integral)
                else None,
            }
        )
