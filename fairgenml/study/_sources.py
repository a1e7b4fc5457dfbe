"""The data sets that a configuration names."""

from __future__ import annotations

import hashlib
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
from fairgenml.data._training import check_training_data
from fairgenml.datasets import Dataset
from fairgenml.study._config import Protocol, check_keys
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
_KEYS = ["source", "path", "rows", "target", "positive", "favourable", "sensitive", "bins", "ignore", *_FILE_OPTIONS]


@dataclass(frozen=True)
class Task:
    """A data set whose outcome is 1 for the positive class and whose attributes are already groups."""

    data: Dataset
    favourable: int
    fingerprint: str

    def split(self, protocol: Protocol, seed: int, fold: int) -> tuple[Dataset, Dataset]:
        """The same for every setup: it depends on the labels, the seed and the fold alone."""
        seed = seed if protocol.split_seed is None else protocol.split_seed
        splitter = (
            StratifiedShuffleSplit(1, test_size=protocol.test_size, random_state=seed)
            if protocol.test_size
            else StratifiedKFold(protocol.folds, shuffle=True, random_state=seed)
        )
        train, test = list(splitter.split(self.data.y, self.data.y))[fold]
        return self._take(train), self._take(test)

    def _take(self, rows: Array) -> Dataset:
        return Dataset(*(part.iloc[np.sort(rows)] for part in self.data))


def load_task(name: str, spec: Json, folder: Path) -> Task:
    check_keys(spec, _KEYS, f"[datasets.{name}]")
    path = folder / Path(spec["path"]).expanduser() if "path" in spec else None
    sensitive, ignored = (_as_list(spec.get(key, [])) for key in ("sensitive", "ignore"))
    source = spec.get("source", None if "target" in spec else name)
    if source is None:
        if path is None or not sensitive:
            raise InputError(f"[datasets.{name}] names a target, so it also needs path and sensitive.")
        options = FileOptions(**{key: spec[key] for key in _FILE_OPTIONS if key in spec})
        X = read_table(path, [spec["target"], *sensitive, *ignored], options, Remarks())
        y, s = X.pop(spec["target"]), pd.DataFrame(index=X.index)
    elif source == "loans":
        X, y, s = datasets.make_loans(spec.get("rows", 10_000))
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
    X = X.drop(columns=find_columns(ignored, X, "ignore"))
    favourable = spec.get("favourable", 0 if source in ("credit", "heritage_health") else None)
    labelling: dict[str, Any] = {
        "bins": spec.get("bins"),
        "pos_label": spec.get("positive"),
        "favourable_label": favourable,
    }
    checked = check_training_data(X, y, s, Remarks(), use_sensitive=True, **labelling)
    levels = checked.groups.levels
    groups = {each: pd.Categorical.from_codes(checked.groups.of_rows(each), levels[each]) for each in levels}
    data = Dataset(X.reset_index(drop=True), pd.Series(checked.y.astype(int)), pd.DataFrame(groups))
    favours_positive = int(checked.labels.favours_positive)
    return Task(
        data, favours_positive, hashlib.sha256(f"{checked.fingerprint()}{favours_positive}".encode()).hexdigest()
    )


def _as_list(given: Any) -> list[str]:
    return list(given) if isinstance(given, list) else [given]
