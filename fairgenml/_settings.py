"""The settings that stand apart from the search, so that a saved model loads without it."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairgenml._errors import InputError, check_number
from fairgenml._types import Json


@dataclass(frozen=True, kw_only=True)
class Evolution:
    """How the genetic algorithm breeds. The first six defaults are those of Simões and Correia.

    Parameters
    ----------
    population_size : int, default=25
        Genomes in a generation.
    crossover_rate : float, default=0.7
        The chance that two parents exchange genes.
    mutation_rate : float, default=0.3
        The chance that a child has one gene changed.
    tournament_size : int, default=3
        Genomes that compete to be a parent.
    elite_size : int, default=1
        The best genomes, which pass unchanged into the next generation and survive a restart.
    restart_after : int or None, default=5
        Generations without gain before all but the elite are drawn anew. 0 gives random search; None never restarts.
    patience : int or None, default=5
        Generations without a gain beyond noise, after which the search ends. With None it uses the whole time budget,
        as published. A search under `max_evaluations` goes on to that number.
    instance_selection : {"cells", "labels", "rows", None}, default="cells"
        The instance gene: keep-rates by group and label, keep-rates by label alone, one bit a row as published,
        or no instance mask. Only "cells" uses groups in training, so only with it is there a shift.
    feature_selection : bool, default=True
        Whether genomes may drop columns, or weigh them.
    weigh_columns : bool, default=True
        Whether each column has a weight from 0 to 1, evolved with no refit. Otherwise it is either in or out.
    weight_effort : float, default=1.0
        A factor on the generations for which column weights and the shift evolve.
    tune_threshold : bool, default=True
        Whether each genome is cut to hold the selection rate. Otherwise the learner's own score is cut at 0.5, with no
        weights and no shift.
    guided_share : float, default=0.2
        The share of a generation that are close variations of the best genomes so far. Above 0, the first generation
        is also half the size, so that breeding starts sooner.
    front_share : float, default=0.1
        The share of a generation that is bred from the whole Pareto front, to fill it.
    drop_hopeless : bool, default=True
        Whether a genome that does far worse than the leaders on its first fold is spared the other folds.
    rescore_finalists : bool, default=True
        Whether the leaders are scored again on fresh folds before one is chosen.
    ensemble_size : int, default=4
        The most finalists that are averaged. Each joins only if it lowers the log loss. 1 gives the smallest and
        fastest model.
    sample_rows : int or None, default=50_000
        On a table at least three times this long, early genomes are ranked on a sample of so many rows. One fifteen
        times as long is searched on five times as many, and the winner learns from the others. None forbids both, and
        also the sample that a table is cut to when the time budget is too short for all of it.

    Examples
    --------
    >>> from fairgenml import Evolution, FairAutoML
    >>> from fairgenml.datasets import make_loans
    >>> evolution = Evolution(population_size=10, instance_selection=None)
    >>> model = FairAutoML(max_evaluations=3, learners=["logistic_regression"], evolution=evolution)
    >>> model.fit(*make_loans(2_000)).best_genome_["rows_kept"]
    1.0
    """

    population_size: int = 25
    crossover_rate: float = 0.7
    mutation_rate: float = 0.3
    tournament_size: int = 3
    elite_size: int = 1
    restart_after: int | None = 5
    patience: int | None = 5
    instance_selection: str | None = "cells"
    feature_selection: bool = True
    weigh_columns: bool = True
    weight_effort: float = 1.0
    tune_threshold: bool = True
    guided_share: float = 0.2
    front_share: float = 0.1
    drop_hopeless: bool = True
    rescore_finalists: bool = True
    ensemble_size: int = 4
    sample_rows: int | None = 50_000

    def __post_init__(self) -> None:
        check_number("population_size", self.population_size, 2, whole=True)
        check_number("tournament_size", self.tournament_size, 1, whole=True)
        check_number("elite_size", self.elite_size, 0, self.population_size - 1, whole=True)
        check_number("ensemble_size", self.ensemble_size, 1, whole=True)
        check_number("weight_effort", self.weight_effort, 0.01, 100)
        for name in ("crossover_rate", "mutation_rate"):
            check_number(name, getattr(self, name), 0, 1)
        for name in ("guided_share", "front_share"):
            check_number(name, getattr(self, name), 0, 0.5)
        for name, least in (("restart_after", 0), ("patience", 1), ("sample_rows", 100)):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), least, whole=True)
        if self.instance_selection not in ("cells", "labels", "rows", None):
            raise InputError(
                f"instance_selection must be 'cells', 'labels', 'rows' or None, not {self.instance_selection!r}."
            )


def restore_settings(stored: Json) -> Json:
    """The estimator's parameters from their plain form. A user's own objects remain the text that describes them."""

    def tupled(value: Any) -> Any:
        return tuple(map(tupled, value)) if isinstance(value, list) else value

    return stored | {
        "constraints": {tupled(subject): tupled(limit) for subject, limit in stored["constraints"] or []} or None,
        "fairness_metrics": tupled(stored["fairness_metrics"]),
        "performance_metrics": tupled(stored["performance_metrics"]),
        "evolution": stored["evolution"] and Evolution(**stored["evolution"]),
        "checkpoint": None,
        "baseline": tupled(stored.get("baseline")),
    }


def check_random_state(state: Any) -> None:
    if not isinstance(state, np.random.RandomState | np.random.Generator | None):
        check_number("random_state", state, 0, 2**32 - 1, whole=True)


def draw_seed(state: Any) -> int:
    """Without a state, the seed comes from the operating system and not from numpy's global generator."""
    if isinstance(state, numbers.Integral):
        return int(state) % 2**31
    return int.from_bytes((state or np.random.default_rng()).bytes(4), "little") % 2**31
