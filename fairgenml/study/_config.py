"""An experiment's configuration: read, checked, and expanded into its runs."""

from __future__ import annotations

import itertools
import json
import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from fairgenml._errors import InputError, check_number, nearest
from fairgenml._plain import plain
from fairgenml._types import Json
from fairgenml.metrics import fitness
from fairgenml.metrics._definitions import FAIRNESS, FROM_SCORES, METRICS, subject_of
from fairgenml.metrics._fitness import parse_terms

Source = str | os.PathLike[str] | Mapping[str, Any]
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
_USUAL_FITNESS = {"fairness_metrics": ["dp", "eo", "abroca"], "performance_metrics": ["mcc", "tpr"]}
_LARGEST_SEED = 2**31 - 1
_POINT_OF_SWEEP = re.compile(r"(.+?)\[.+=.+\]", re.DOTALL)  # as in ours[alpha=0.5]


class RunKey(NamedTuple):
    """What names one run of an experiment: a setup on one fold of a data set."""

    dataset: str
    setup: str
    seed: int
    fold: int


KEYS = list(RunKey._fields)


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
        """What is unset stays out, so that stored runs still match after a release has added a setting."""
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

    def split_columns(self, seed: int) -> Json:
        """What statistics must know of a run's split: which runs share it, and how much of the data it tests."""
        split_seed = seed if self.split_seed is None else self.split_seed
        return {"split_seed": split_seed, "test_share": self.test_size or 1 / self.folds}


@dataclass(frozen=True)
class Config:
    """An experiment's data sets, setups and protocol, as read from its TOML file."""

    datasets: dict[str, Json]
    setups: dict[str, Json]  # with one for each point of a sweep
    seeds: list[int]
    protocol: Protocol
    budget: Json  # time_budget and max_evaluations, for each search that has none of its own
    store_predictions: bool
    folder: Path  # where relative paths start

    @classmethod
    def read(cls, source: Source) -> Config:
        if isinstance(source, Mapping):
            given, folder = dict(source), Path()
        else:
            given, folder = _read_toml(Path(source)), Path(source).parent
        check_keys(given, _DEFAULTS, "The configuration")
        if "folds" in given and "test_size" in given:
            raise InputError("The configuration has both folds and test_size. Keep one.")
        given = _DEFAULTS | given
        seeds = _seeds(given["seeds"])
        _check_values(given)
        if given["test_size"]:
            given["folds"] = 1
        setups = given["setups"]
        if isinstance(setups, Mapping):  # from Python, an estimator may stand for its table
            setups = {name: {"method": each} if hasattr(each, "fit") else each for name, each in setups.items()}
        return cls(
            datasets=_tables(given["datasets"], "datasets"),
            setups=_expand_sweeps(_tables(setups, "setups")),
            seeds=seeds,
            protocol=Protocol(**{field.name: given[field.name] for field in fields(Protocol)}),
            budget={name: given[name] for name in ("time_budget", "max_evaluations")},
            store_predictions=given["store_predictions"],
            folder=folder,
        )

    def runs(self) -> list[RunKey]:
        """Seed by seed with the setups side by side, so that an unfinished experiment already has pairs."""
        return [
            RunKey(dataset, setup, seed, fold)
            for seed in self.seeds
            for dataset in self.datasets
            for fold in range(self.protocol.folds)
            for setup in self.setups
        ]


def check_keys(given: Mapping[str, Any], known: Collection[str], where: str) -> None:
    for name in given:
        if name not in known:
            raise InputError(f"{where} has the unknown key {name!r}. {nearest(name, known)}")


def refuse_ineffective(reasons: Mapping[str, str], where: str) -> None:
    """`reasons` has the keys that can have no effect, if any, each with the reason."""
    for name, reason in reasons.items():
        raise InputError(f"{where} has the key {name}, which has no effect: {reason}. Remove it.")


def ineffective_in_protocol(given: Json) -> dict[str, str]:
    weightless = {0: "fairness_metrics", 1: "performance_metrics"}.get(given["alpha"])
    if weightless is None or given.get(weightless) is None:
        return {}
    return {weightless: f"alpha = {given['alpha']:g} gives them no weight"}


def sweep_name(setup: str) -> str:
    """The name of the sweep that a setup is a point of, or else its own."""
    return found[1] if (found := _POINT_OF_SWEEP.fullmatch(setup)) else setup


def _read_toml(path: Path) -> Json:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}. Correct it there.") from None


def _seeds(given: Any) -> list[int]:
    if not isinstance(given, list):
        check_number("seeds, a count or a list,", given, 1, 10_000, whole=True)
        return list(range(given))
    for seed in given or [None]:  # an empty list is refused too
        check_number("Each seed", seed, 0, _LARGEST_SEED, whole=True)
    if len(set(given)) < len(given):
        raise InputError(f"The configuration lists a seed twice, in {given}. List each once.")
    return given


def _check_values(given: Json) -> None:
    check_number("folds", given["folds"], 2, 1_000, whole=True)
    check_number("alpha", given["alpha"], 0, 1)
    check_number("min_group_size", given["min_group_size"], 0, whole=True)
    if given["test_size"] is not None:
        check_number("test_size", given["test_size"], 0.01, 0.9)
    if given["split_seed"] is not None:
        check_number("split_seed", given["split_seed"], 0, _LARGEST_SEED, whole=True)
    if not isinstance(given["store_predictions"], bool):
        raise InputError(f"store_predictions must be true or false, not {given['store_predictions']!r}.")
    if given["time_budget"] is not None:
        check_number("time_budget", given["time_budget"], 0.001)
    if given["max_evaluations"] is not None:
        check_number("max_evaluations", given["max_evaluations"], 1, whole=True)
    refuse_ineffective(ineffective_in_protocol(given), "The configuration")


def _tables(given: Any, what: str) -> dict[str, Json]:
    if isinstance(given, list) and all(isinstance(name, str) for name in given):
        given = {name: {} for name in given}
    if not isinstance(given, Mapping) or not given or not all(isinstance(each, Mapping) for each in given.values()):
        raise InputError(f"The configuration needs {what}: give each a table of its own, [{what}.NAME].")
    return {name: dict(table) for name, table in given.items()}


def _expand_sweeps(setups: dict[str, Json]) -> dict[str, Json]:
    expanded: dict[str, Json] = {}
    for name, given in setups.items():
        for point, setup in _points(name, given) if "sweep" in given else [(name, given)]:
            if point in expanded:
                raise InputError(f"Two setups are called {point!r}. List each value of a sweep once.")
            expanded[point] = setup
    return expanded


def _points(name: str, given: Json) -> Iterator[tuple[str, Json]]:
    """The name and the settings of each point of a sweep. Several lists give every combination."""
    lists = dict(_swept_lists(given["sweep"], (), name))
    for path in lists:
        if _is_set(given, path):
            raise InputError(f"[setups.{name}] both sets and sweeps {'.'.join(path)}. Keep one.")
    for values in itertools.product(*lists.values()):
        setup, labels = {key: value for key, value in given.items() if key != "sweep"}, []
        for path, value in zip(lists, values, strict=True):
            setup = _with_value(setup, path, value)
            labels.append(f"{'.'.join(path)}={value if isinstance(value, str) else json.dumps(plain(value))}")
        yield f"{name}[{', '.join(labels)}]", setup


def _swept_lists(given: Any, path: tuple[str, ...], name: str) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    """Each list, with the keys that lead to its setting. constraints.dp means the same in quotes or without."""
    if isinstance(given, Mapping) and given:
        for key, each in given.items():
            keys = [key] if path else key.split(".", 1)
            yield from _swept_lists(each, (*path, *keys), name)
    elif path and isinstance(given, list | tuple) and given:
        yield path, list(given)
    else:
        raise InputError(
            f"[setups.{name}.sweep] needs a list of values for {'.'.join(path) or 'a setting'}, not {given!r}. "
            "Write it as in alpha = [0.2, 0.5, 0.8] or constraints.dp = [0.02, 0.05]."
        )


def _is_set(table: Any, path: tuple[str, ...]) -> bool:
    return not path or (isinstance(table, Mapping) and path[0] in table and _is_set(table[path[0]], path[1:]))


def _with_value(table: Any, path: tuple[str, ...], value: Any) -> Json:
    kept = dict(table) if isinstance(table, Mapping) else {}
    return kept | {path[0]: _with_value(kept.get(path[0]), path[1:], value) if len(path) > 1 else value}
