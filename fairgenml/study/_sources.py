"""The data sets that a configuration names."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit

from fairgenml import datasets
from fairgenml._errors import InputError, Remarks, nearest
from fairgenml._types import Array, Json
from fairgenml.data._frames import find_columns
from fairgenml.data._splits import hold_out
from fairgenml.data._training import check_training_data
from fairgenml.datasets import Dataset
from fairgenml.evaluation._folds import Fold, stratified_folds
from fairgenml.study._config import Protocol, check_keys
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
_KEYS = [
    "source", "path", "rows", "target", "positive", "favourable", "sensitive", "bins", "ignore", "groups", "binarise",
    *_FILE_OPTIONS,
]  # fmt: skip


@dataclass(frozen=True)
class Task:
    """A data set whose outcome is 1 for the positive class and whose attributes are already groups."""

    data: Dataset
    favourable: int
    fingerprint: str
    clusters: Array | None = None  # rows with the same code stay on one side of every split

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
    check_keys(spec, _KEYS, f"[datasets.{name}]")
    path = folder / Path(spec["path"]).expanduser() if "path" in spec else None
    sensitive, ignored, person = (_as_list(spec.get(key, [])) for key in ("sensitive", "ignore", "groups"))
    source = spec.get("source", None if "target" in spec else name)
    if person[1:]:
        raise InputError(f"In [datasets.{name}], groups must name one column, the code of each row's person.")
    if "binarise" in spec and source != "heritage_health":
        raise InputError(f"[datasets.{name}] has binarise, which only heritage_health takes. Remove it.")
    if source is None:
        if path is None or not sensitive:
            raise InputError(f"[datasets.{name}] names a target, so it also needs path and sensitive.")
        options = FileOptions(**{key: spec[key] for key in _FILE_OPTIONS if key in spec})
        kinds = {column: "category" for column in person if column not in sensitive}  # so that 007 is not 7
        X = read_table(path, [spec["target"], *sensitive, *ignored, *person], options, Remarks(), kinds=kinds)
        y, s = X.pop(spec["target"]), pd.DataFrame(index=X.index)
    elif source == "loans":
        X, y, s = datasets.make_loans(spec.get("rows", 10_000))
    elif source == "heritage_health":
        prepared = {"binarise": spec.get("binarise", False), "with_sex": "sex" in sensitive}
        X, y, s = datasets.load_heritage_health(path, **prepared)
    elif source in _LOADERS:
        X, y, s = _LOADERS[source](path)
    else:
        raise InputError(
            f"[datasets.{name}] is not one of ours. {nearest(source, [*_LOADERS, 'loans'])} "
            "For a file of your own, give path, target and sensitive."
        )
    if sensitive:
        # A loader's attribute is already cut into bands, unless the configuration cuts the column anew.
        ready = s.drop(columns=list(spec.get("bins", {})), errors="ignore")
        both = X.assign(**{column: ready[column] for column in ready})
        s = both[find_columns(sensitive, both, "sensitive")]
    person = find_columns(person, X, "groups")
    clusters = X[person[0]] if person else None
    X = X.drop(columns=list({*find_columns(ignored, X, "ignore"), *person}))
    favourable = spec.get("favourable", 0 if source in ("credit", "heritage_health") else None)
    labelling: dict[str, Any] = {
        "bins": spec.get("bins"),
        "pos_label": spec.get("positive"),
        "favourable_label": favourable,
    }
    checked = check_training_data(X, y, s, Remarks(), clusters=clusters, use_sensitive=True, **labelling)
    levels = checked.groups.levels
    groups = {each: pd.Categorical.from_codes(checked.groups.of_rows(each), levels[each]) for each in levels}
    data = Dataset(X.reset_index(drop=True), pd.Series(checked.y.astype(int)), pd.DataFrame(groups))
    favours_positive = int(checked.labels.favours_positive)
    digest = hashlib.sha256(f"{checked.reading().fingerprint}{favours_positive}".encode())
    digest.update(b"" if checked.clusters is None else checked.clusters.astype("<i8").tobytes())
    return Task(data, favours_positive, digest.hexdigest(), checked.clusters)


def _as_list(given: Any) -> list[str]:
    return list(given) if isinstance(given, list) else [given]
