"""A stored run of an earlier format, as today's. Nothing else in this package knows of those formats."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from fairgenml._types import Array, Json
from fairgenml.data._inference import Merging, are_codes, offset_for
from fairgenml.data._parsing import days
from fairgenml.data._values import EXACT_IN_DOUBLE, Levels, key, spell
from fairgenml.data._written import Written
from fairgenml.study._config import ineffective_in_protocol
from fairgenml.study._datasets import LoadedDataset
from fairgenml.study._methods import METHODS
from fairgenml.study._setups import without_ineffective

_MOST_CATEGORIES = {"0.1.0": 250, "0.2.0": 1_000}  # by the releases that wrote format 1
_DIGESTS: WeakKeyDictionary[LoadedDataset, dict[str, str]] = WeakKeyDictionary()  # by release; each serves many runs
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|index|no|number)$|^id[\W_]|^unnamed)|[a-z]I[Dd]$")


def from_format_1(record: Json, dataset: LoadedDataset | None, setup_now: Json) -> Json:
    """`dataset` and `setup_now` are what the run's names now stand for; None and {} with no configuration at hand.

    Settings that had no effect are taken out, as the user must now take them out of the configuration. Its
    searches used their whole budget, which the configuration may now say.
    """
    data, setup, protocol = (record["definition"][part] for part in ("data", "setup", "protocol"))
    release = "0.1.0" if record["versions"]["fairgenml"] == "0.1.0" else "0.2.0"
    if dataset is not None and release not in _DIGESTS.setdefault(dataset, {}):
        _DIGESTS[dataset][release] = _digest(dataset, release)
    if setup_now.get("evolution", {}).get("patience") == "none":
        setup = setup | {"evolution": setup.get("evolution", {}) | {"patience": "none"}}
    ineffective = ineffective_in_protocol(protocol)
    definition = {
        "data": dataset.definition()
        if dataset and data == _DIGESTS[dataset][release]
        else {f"matrix of {release}": data},
        "setup": without_ineffective(setup) if setup["method"] in METHODS else setup,
        "protocol": {name: value for name, value in protocol.items() if name not in ineffective},
    }
    return {"predictions": False} | record | {"format": 2, "definition": definition}


def _digest(dataset: LoadedDataset, release: str) -> str:
    """Format 1 did not digest the table, but the matrix that its releases made of it. So their rules are kept here."""
    described, columns = [], []
    for name, values in dataset.data.X.items():
        description, encoded = _encoded(values, release)
        if _is_identifier(name, description[0], values, encoded):
            continue
        if description[0] == "number" and release != "0.1.0":
            description, encoded = _kept_apart(values, encoded)
        if pd.Series(encoded).nunique(dropna=False) > 1:
            described.append((name, *description))
            columns.append(encoded)
    levels, codes = {}, []
    cell: Array = np.zeros(len(dataset.data.y), np.int64)
    for name, names, code in _attributes(dataset):
        levels[name], cell = names, pd.factorize(cell * (len(names) + 1) + code + 1, sort=True)[0]
        codes.append(code)
    cell_levels = np.column_stack(codes)[np.unique(cell, return_index=True)[1]]
    inner = hashlib.sha256(repr((described, levels)).encode())
    for array in (*columns, dataset.data.y, cell, cell_levels):
        inner.update(np.nan_to_num(np.asarray(array, "<f4"), nan=np.inf).tobytes())
    digest = hashlib.sha256(f"{inner.hexdigest()}{dataset.favourable}".encode())
    digest.update(b"" if dataset.clusters is None else dataset.clusters.astype("<i8").tobytes())
    return digest.hexdigest()


def _attributes(dataset: LoadedDataset) -> Iterator[tuple[str, list[str], Array]]:
    """A word such as Unknown was a group like any other."""
    for name, groups in dataset.data.s.items():
        if name in dataset.recorded:
            levels = Levels.of(dataset.recorded[name])
            yield name, list(map(spell, levels.values)), levels.codes
        else:
            yield name, groups.cat.categories.tolist(), groups.cat.codes.to_numpy(int)


def _encoded(values: pd.Series, release: str) -> tuple[tuple, Array]:
    if values.dtype.kind == "M":
        return ("date", ()), days(values)
    if values.dtype.kind in "biufm":
        numbers = values / pd.Timedelta(days=1) if values.dtype.kind == "m" else values
        return ("number", ()), numbers.astype(float).mask(lambda each: each.abs() > np.finfo("f4").max).to_numpy()
    levels = Levels.of(values)
    coded = isinstance(values.dtype, pd.CategoricalDtype) or any(re.fullmatch(r"0\d+", each) for each in levels.keys)
    for kind in () if coded else ("number", "date"):
        written = Written.of(values, kind)
        if release == "0.1.0":
            written = replace(written, meanings=np.where(_is_plain(written)[:, None], written.meanings, np.nan))
        read = written.sizes[written.understood].sum()
        if read and read >= 0.8 * (read + written.sizes[written.strays].sum()):
            return (kind, ()), written.values(0)
    return _categories(levels, release)


def _is_plain(written: Written) -> Array:
    pattern = r"\d{4}-\d\d-\d\d.*" if written.kind == "date" else r"[+-]?[\d.]+(e[+-]?\d+)?|true|false"
    return np.array([not isinstance(each, str) or bool(re.fullmatch(pattern, key(each))) for each in written.given])


def _categories(levels: Levels, release: str = "0.2.0") -> tuple[tuple, Array]:
    commonest = np.argsort(-levels.sizes, kind="stable")[: _MOST_CATEGORIES[release]]
    codes = np.full(len(levels.keys), np.nan)
    codes[commonest] = np.arange(len(commonest))
    return ("category", tuple(spell(levels.values[place]) for place in commonest)), levels.spread(codes)


def _kept_apart(values: pd.Series, numbers: Array) -> tuple[tuple, Array]:
    merging = Merging.of(values, numbers)
    if offset := offset_for(values, numbers, merging):
        return ("number", (), offset), numbers - offset
    if offset is None and are_codes(values, merging, _MOST_CATEGORIES["0.2.0"]):
        return _categories(Levels.of(values))
    return ("number", ()), numbers


def _is_identifier(name: str, kind: str, values: pd.Series, encoded: Array) -> bool:
    present = values.dropna() if kind == "category" else pd.Series(encoded).dropna()
    if kind == "date" or len(present) < 20:
        return False
    if kind == "category":
        return bool(present.nunique() >= 0.95 * len(present))
    exact = values.iloc[present.index] if present.abs().max() >= EXACT_IN_DOUBLE else present
    if not exact.is_unique or (present % 1 != 0).any():
        return False
    return bool(len(present) ** 2 >= 20 * (present.max() - present.min() + 1) or _ID_NAME.search(name))
