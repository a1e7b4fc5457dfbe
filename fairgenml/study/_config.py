"""An experiment's configuration, checked."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from fairgenml._errors import InputError, check_number, nearest
from fairgenml._plain import plain
from fairgenml._types import Json
from fairgenml.metrics import fitness
from fairgenml.metrics._fitness import parse_terms
from fairgenml.metrics._names import FAIRNESS, FROM_SCORES, METRICS, subject_of
from fairgenml.study._sweeps import expand

Source = str | os.PathLike[str] | Mapping[str, Any]
_USUAL_FITNESS = {"fairness_metrics": ["dp", "eo", "abroca"], "performance_metrics": ["mcc", "tpr"]}
_DEFAULTS: Json = {
    "seeds": 1,
    "folds": 5,
    "test_size": None,
    "split_seed": None,
    "time_budget": None,
    "max_evaluations": None,
    "alpha": 0.8,
    "fairness_metrics": None,
    "performance_metrics": None,
    "min_group_size": 30,
    "store_predictions": False,
    "datasets": None,
    "setups": None,
}


class Cell(NamedTuple):
    """One run of an experiment: a setup on one fold of a data set."""

    dataset: str
    setup: str
    seed: int
    fold: int


@dataclass(frozen=True)
class Protocol:
    """How every setup is split and scored."""

    folds: int
    alpha: float
    min_group_size: int
    test_size: float | None = None  # one held-out share for each seed, instead of folds
    split_seed: int | None = None  # the same splits for every seed
    fairness_metrics: Any = None  # of the held-out fitness; None for the default ones
    performance_metrics: Any = None

    def definition(self) -> Json:
        """What is unset stays out, so that a setting which a later release adds does not disown stored cells."""
        return plain({name: value for name, value in asdict(self).items() if value is not None})

    def fitness_metrics(self) -> Json:
        """As arguments of `fitness`."""
        return {name: self.definition().get(name, usual) for name, usual in _USUAL_FITNESS.items()}

    def fitness_needs_scores(self) -> bool:
        return any(term.name in FROM_SCORES for term in parse_terms(**self.fitness_metrics()))

    def check_fitness(self, attributes: list[str]) -> None:
        known = [*METRICS, *(subject_of(name, attribute) for name in FAIRNESS for attribute in attributes)]
        try:
            fitness(dict.fromkeys(known, 0.0), self.alpha, **self.fitness_metrics())
        except InputError as error:
            raise InputError(f"The configuration's held-out fitness cannot be measured: {error}") from error

    def of_run(self, seed: int) -> Json:
        """What statistics must know of a run's split: which runs share it, and how much of the data it tests."""
        split_seed = seed if self.split_seed is None else self.split_seed
        return {"split_seed": split_seed, "test_share": self.test_size or 1 / self.folds}


@dataclass(frozen=True)
class Config:
    """An experiment's data sets, setups and protocol, as read from its TOML file."""

    datasets: dict[str, Json]
    setups: dict[str, Json]
    seeds: list[int]
    protocol: Protocol
    budget: Json  # the default limits of a FairAutoML setup
    store_predictions: bool
    folder: Path  # where relative paths start

    @classmethod
    def read(cls, source: Source) -> Config:
        given, folder = (
            (dict(source), Path()) if isinstance(source, Mapping) else (_parse(Path(source)), Path(source).parent)
        )
        check_keys(given, _DEFAULTS, "The configuration")
        if "folds" in given and "test_size" in given:
            raise InputError("The configuration has both folds and test_size. Keep one.")
        given = _DEFAULTS | given
        seeds = given["seeds"]
        if not isinstance(seeds, list):
            check_number("seeds, a count or a list,", seeds, 1, 10_000, whole=True)
            seeds = list(range(seeds))
        for seed in seeds or [None]:
            check_number("Each seed", seed, 0, 2**31 - 1, whole=True)
        if len(set(seeds)) < len(seeds):
            raise InputError(f"The configuration lists a seed twice, in {seeds}. List each once.")
        check_number("folds", given["folds"], 2, 1_000, whole=True)
        check_number("alpha", given["alpha"], 0, 1)
        check_number("min_group_size", given["min_group_size"], 0, whole=True)
        if given["test_size"] is not None:
            check_number("test_size", given["test_size"], 0.01, 0.9)
        if given["split_seed"] is not None:
            check_number("split_seed", given["split_seed"], 0, 2**31 - 1, whole=True)
        if not isinstance(given["store_predictions"], bool):
            raise InputError(f"store_predictions must be true or false, not {given['store_predictions']!r}.")
        for name, limit in (("time_budget", 0.001), ("max_evaluations", 1)):
            if given[name] is not None:
                check_number(name, given[name], limit, whole=name == "max_evaluations")
        refuse_idle(idle_in_protocol(given), "The configuration")
        given["folds"] = 1 if given["test_size"] else given["folds"]
        setups = given["setups"]
        if isinstance(setups, Mapping):  # from Python, an estimator may stand for its table
            setups = {name: {"method": each} if hasattr(each, "fit") else each for name, each in setups.items()}
        return cls(
            _tables(given["datasets"], "datasets"),
            expand(_tables(setups, "setups")),
            seeds,
            Protocol(*(given[field.name] for field in fields(Protocol))),
            {name: given[name] for name in ("time_budget", "max_evaluations")},
            given["store_predictions"],
            folder,
        )

    def cells(self) -> list[Cell]:
        """Seed by seed with the setups side by side, so that a partial run already has pairs."""
        return [
            Cell(dataset, setup, seed, fold)
            for seed in self.seeds
            for dataset in self.datasets
            for fold in range(self.protocol.folds)
            for setup in self.setups
        ]


def check_keys(given: Mapping[str, Any], known: Collection[str], where: str) -> None:
    for name in given:
        if name not in known:
            raise InputError(f"{where} has the unknown key {name!r}. {nearest(name, known)}")


def refuse_idle(idle: Mapping[str, str], where: str) -> None:
    """`idle` has the keys that can have no effect, each with the reason."""
    for name, reason in idle.items():
        raise InputError(f"{where} has the key {name}, which has no effect: {reason}. Remove it.")


def idle_in_protocol(given: Json) -> dict[str, str]:
    weightless = {0: "fairness_metrics", 1: "performance_metrics"}.get(given["alpha"], "")
    return {} if given.get(weightless) is None else {weightless: f"alpha = {given['alpha']:g} gives them no weight"}


def _parse(path: Path) -> Json:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}. Correct it there.") from None


def _tables(given: Any, what: str) -> dict[str, Json]:
    if isinstance(given, list) and all(isinstance(name, str) for name in given):
        given = {name: {} for name in given}
    if not isinstance(given, Mapping) or not given or not all(isinstance(each, Mapping) for each in given.values()):
        raise InputError(f"The configuration needs {what}: give each a table of its own, [{what}.NAME].")
    return {name: dict(table) for name, table in given.items()}
