"""The data sets that a configuration names."""

from __future__ import annotations

import hashlib
import json
import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit

from fairgenml import datasets
from fairgenml._errors import InputError, Remarks, check_number, listing, nearest
from fairgenml._types import Array, Json
from fairgenml.data._frames import find_columns
from fairgenml.data._labels import obvious_positive
from fairgenml.data._rows import Rows
from fairgenml.data._splits import cluster_codes, deal, hold_out
from fairgenml.data._training import check_training_data
from fairgenml.data._values import Levels
from fairgenml.data._written import days
from fairgenml.datasets import Dataset
from fairgenml.evaluation._folds import Fold, stratified_folds
from fairgenml.study._config import Protocol, check_keys, refuse_idle
from fairgenml.study._outcome import Split
from fairgenml.tables._reading import FileOptions, read_table

_LOADERS: dict[str, Callable[..., Dataset]] = {
    "adult": datasets.load_adult,
    "credit": datasets.load_credit,
    "bank": datasets.load_bank,
    "german": datasets.load_german,
    "census": datasets.load_census,
    "heritage_health": datasets.load_heritage_health,
}
_FILE_OPTIONS = [field.name for field in fields(FileOptions)]
_KEYS = ["rows", "positive", "favourable", "sensitive", "bins", "ignore", "groups"]
_OWN_KEYS: dict[str | None, list[str]] = {  # by source, where None is a user's file
    None: ["path", "target", *_FILE_OPTIONS],
    **{source: ["source", "path"] for source in _LOADERS},
    "heritage_health": ["source", "path", "binarise"],
    "loans": ["source"],
}
_AS_KEYS = {"pos_label": "positive", "favourable_label": "favourable", "exclude": "ignore"}


@dataclass(frozen=True, eq=False)
class Task:
    """A data set whose outcome is 1 for the positive class and whose attributes are already groups."""

    data: Dataset
    favourable: int
    clusters: Array | None  # rows with the same code stay on one side of every split
    recorded: pd.DataFrame  # the attributes that have no bins, as they were given
    hints: list[str]  # why stored runs of the same configuration might be of other data

    def definition(self) -> dict[str, str]:
        """A digest of the table itself, which does not depend on what a release makes of its values."""
        X, y, s = self.data
        digest = hashlib.sha256(repr((list(X), list(s), self.favourable)).encode())
        attributes = (self.recorded.get(name, column) for name, column in s.items())
        people = [] if self.clusters is None else [pd.Series(self.clusters)]
        for column in (*(column for _, column in X.items()), y, *attributes, *people):
            if column.dtype.kind in "biufM":
                values = days(column) if column.dtype.kind == "M" else column.to_numpy(float, na_value=np.nan)
            else:
                levels = Levels.of(column)
                values = levels.codes
                digest.update(json.dumps(levels.keys).encode())
            digest.update(np.nan_to_num(np.asarray(values, "<f8"), nan=np.inf).tobytes())
        return {"table": digest.hexdigest()}

    def split(self, protocol: Protocol, seed: int, fold: int) -> Split:
        """The same for every setup: it depends on the labels, the clusters, the seed and the fold alone."""
        train, test = map(np.sort, self._folds(protocol, protocol.of_run(seed)["split_seed"])[fold])
        parts = (Dataset(*(part.iloc[rows] for part in self.data)) for rows in (train, test))
        return Split(next(parts), next(parts), None if self.clusters is None else self.clusters[train], self.favourable)

    def check_clusters(self, protocol: Protocol, name: str) -> None:
        needed = math.ceil(1 / protocol.test_size) if protocol.test_size else protocol.folds
        if self.clusters is not None and self.clusters.max() + 1 < needed:
            raise InputError(
                f"In [datasets.{name}], groups has {self.clusters.max() + 1} distinct values, and the splits need "
                f"{needed}. It names each row's person, whose rows stay together; attributes go in sensitive."
            )

    def _folds(self, protocol: Protocol, seed: int) -> list[Fold]:
        y, generator = self.data.y.to_numpy(), np.random.default_rng(seed)
        if self.clusters is None and protocol.test_size:
            return list(StratifiedShuffleSplit(1, test_size=protocol.test_size, random_state=seed).split(y, y))
        if self.clusters is None:
            return list(StratifiedKFold(protocol.folds, shuffle=True, random_state=seed).split(y, y))
        if protocol.test_size:
            held = hold_out(y, self.clusters, protocol.test_size, generator)
            return [(np.flatnonzero(~held), np.flatnonzero(held))]
        return stratified_folds(y, y, self.clusters, protocol.folds, generator)


def load_task(name: str, spec: Json, folder: Path) -> Task:
    where = f"[datasets.{name}]"
    check_keys(spec, dict.fromkeys([*_KEYS, *(key for keys in _OWN_KEYS.values() for key in keys)]), where)
    source = spec.get("source", None if "target" in spec else name)
    if not isinstance(source, str | None) or source not in _OWN_KEYS:
        raise InputError(
            f"{where} is not one of ours. {nearest(source, filter(None, _OWN_KEYS))} "
            "For a file of your own, give path, target and sensitive."
        )
    reason = f"{source or 'a file of your own'} does not take it"
    refuse_idle({key: reason for key in spec if key not in (*_KEYS, *_OWN_KEYS[source])}, where)
    try:
        return _task(source, spec, folder)
    except InputError as error:
        message = re.sub(rf"\b({'|'.join(_AS_KEYS)})\b(?!')", lambda found: _AS_KEYS[found[1]], str(error))
        raise InputError(f"In {where}: {message}") from error


def _task(source: str | None, spec: Json, folder: Path) -> Task:
    sensitive, ignored, person = (_as_list(spec.get(key, [])) for key in ("sensitive", "ignore", "groups"))
    if person[1:]:
        raise InputError("groups must name one column, the code of each row's person.")
    if "sensitive" in spec and not sensitive:
        raise InputError("sensitive is empty. Name at least one attribute.")
    if "rows" in spec:
        check_number("rows", spec["rows"], 1, whole=True)
    X, y, s = _load(source, spec, folder)
    # A loader's attribute is already cut into bands, unless the configuration cuts the column anew.
    binned = list(bins) if isinstance(bins := spec.get("bins"), Mapping) else []
    both = X.assign(**s.drop(columns=binned, errors="ignore"))
    s = both[find_columns(sensitive or list(s), both, "sensitive")]
    person = find_columns(person, X, "groups")
    clusters = X[person[0]] if person else None
    X = X.drop(columns=list({*find_columns(ignored, X, "ignore"), *person}))
    if sampled := spec.get("rows", len(X)) != len(X):
        rows = _sample(spec["rows"], y, clusters)
        X, y, s, clusters = X.iloc[rows], y.iloc[rows], s.iloc[rows], None if clusters is None else clusters.iloc[rows]
    usual = None if source is None else int(source not in ("credit", "heritage_health"))
    labelling: dict[str, Any] = {"pos_label": spec.get("positive"), "favourable_label": spec.get("favourable", usual)}
    checked = check_training_data(Rows(X, y, s, groups=clusters), Remarks(), bins=bins, use_sensitive=True, **labelling)
    if (
        checked.labels.favourable is None
        and "positive" not in spec
        and obvious_positive(checked.labels.classes) is None
    ):
        raise InputError(f"Nothing says which of {listing(checked.labels.classes)} people want. Set favourable.")
    levels = checked.groups.levels
    groups = {each: pd.Categorical.from_codes(checked.groups.of_rows(each), levels[each]) for each in levels}
    data = Dataset(X.reset_index(drop=True), pd.Series(checked.y.astype(int)), pd.DataFrame(groups))
    hints = ["If those runs had all rows of the data set, remove its key rows."] if sampled else []
    if clusters is None and checked.clusters is not None:
        hints.append("Those runs may also have split rows that are copies, or of one person.")
    return Task(data, int(checked.labels.favours_positive), checked.clusters, s.drop(columns=binned), hints)


def _load(source: str | None, spec: Json, folder: Path) -> Dataset:
    if not isinstance(spec.get("path", ""), str | os.PathLike):
        raise InputError(f"path must name one file or folder, not {spec['path']!r}.")
    path = folder / Path(spec["path"]).expanduser() if "path" in spec else None
    sensitive, ignored, person = (_as_list(spec.get(key, [])) for key in ("sensitive", "ignore", "groups"))
    if source == "loans":
        return datasets.make_loans(spec.get("rows", 10_000))
    if source == "heritage_health":
        if not isinstance(binarise := spec.get("binarise", False), bool):
            raise InputError(f"binarise must be true or false, not {binarise!r}.")
        return datasets.load_heritage_health(path, binarise=binarise, with_sex="sex" in sensitive)
    if source is not None:
        return _LOADERS[source](path)
    if path is None or not sensitive:
        raise InputError("It names a target, so it also needs path and sensitive.")
    options = FileOptions(**{key: spec[key] for key in _FILE_OPTIONS if key in spec})
    options.check_needed([path])
    kinds = {column: "category" for column in person if column not in sensitive}  # so that 007 is not 7
    X = read_table(path, [spec["target"], *sensitive, *ignored, *person], options, Remarks(), kinds=kinds)
    y = X.pop(spec["target"])
    return Dataset(X, y, pd.DataFrame(index=X.index))


def _sample(size: int, y: pd.Series, people: pd.Series | None) -> Array:
    """The same rows for every seed, with each outcome in its share. People come whole, so there may be a few less."""
    if size > len(y):
        raise InputError(f"rows is {size:,}, but the data set has only {len(y):,}. Lower it, or remove it.")
    generator, outcome = np.random.default_rng(0), Levels.of(y).codes
    if people is None:
        return np.sort(np.argsort(deal(outcome, None, generator))[(2 * np.arange(size) + 1) * len(y) // (2 * size)])
    codes = cluster_codes(people)
    order = generator.permutation(codes.max() + 1)
    rows = np.flatnonzero(np.isin(codes, order[np.bincount(codes)[order].cumsum() <= size]))
    if not len(rows):
        raise InputError(f"rows is {size:,}, which is less than one person's rows. Raise it, or correct groups.")
    return rows


def _as_list(given: Any) -> list[str]:
    return list(given) if isinstance(given, list) else [given]
