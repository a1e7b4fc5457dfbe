"""A table as the earlier releases read it, to tell whether a stored search ran on it and what its masks stand for.

Their files hold a fingerprint of the encoded table, and masks by position. Nothing is learned from these readings.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import Remarks
from fairgenml._types import Array
from fairgenml.data._groups import Bins, Groups, blanked, crossed
from fairgenml.data._inference import learn_columns
from fairgenml.data._parsing import CURRENCY, is_plain
from fairgenml.data._rows import Rows, scaled_weights
from fairgenml.data._schema import Column, encode
from fairgenml.data._suspects import find_sensitive_columns
from fairgenml.data._training import constrained, left_out
from fairgenml.data._training_data import Reading, fingerprint
from fairgenml.data._values import Levels, key, spell
from fairgenml.data._written import MOSTLY, Written

_FORMAT_1_CATEGORIES = 250


def released_readings(
    given: Rows, positive: Array, settings: Mapping[str, Any], baseline_columns: Sequence[str]
) -> Iterator[Reading]:
    """By the rules of format 6, and then by those of format 1, with which a run of format 6 may have begun."""
    recorded, probabilities = _recorded_groups(given, settings["unknown"], settings["bins"] or {})
    groups, chances = (recorded, None) if probabilities is None else crossed(recorded, probabilities)
    assert groups is not None
    counted = [] if given.sample_weight is None else [scaled_weights(given)]
    counted += [] if chances is None else [chances.data]
    frame = given.X.drop(columns=list(left_out(given.X, settings["exclude"], baseline_columns)))
    for read in (_columns_6, _columns_1):
        columns, matrix = read(frame, constrained(settings["monotone"], given.X))
        sources = recorded, given.s, probabilities, settings["bins"]
        repeating, determined = find_sensitive_columns(columns, matrix, *sources)
        withheld = [] if settings["use_sensitive"] is True else repeating + (determined if read is _columns_6 else [])
        kept = [position for position, column in enumerate(columns) if column.name not in withheld]
        columns = [columns[position] for position in kept]
        digest = fingerprint(columns, matrix[:, kept], positive, groups, *counted)
        yield Reading(digest, [column.name for column in columns], groups.levels)


def _columns_6(frame: pd.DataFrame, ordered: Collection[str]) -> tuple[list[Column], Array]:
    frame = _as_released(frame, plain=False)
    columns = learn_columns(frame, Remarks(silent=True), ordered)[0]
    return columns, encode(frame, columns, Remarks(silent=True))


def _columns_1(frame: pd.DataFrame, ordered: Collection[str]) -> tuple[list[Column], Array]:
    """It had fewer categories, read only plain numbers and ISO 8601 dates, and rounded large numbers."""
    frame = _as_released(frame, plain=True)
    found = learn_columns(frame, Remarks(silent=True), frame.columns)[0]
    columns = [replace(each, categories=each.categories[:_FORMAT_1_CATEGORIES], offset=0.0) for each in found]
    return columns, encode(frame, columns, Remarks(silent=True))


def _as_released(frame: pd.DataFrame, plain: bool) -> pd.DataFrame:
    """With the text that is read otherwise today turned into what it was read as."""
    texts = {name: values for name, values in frame.items() if values.dtype.kind not in "biufmM"}
    return frame.assign(**{str(name): _text_as_released(values, plain) for name, values in texts.items()})


def _text_as_released(values: pd.Series, plain: bool) -> pd.Series:
    for kind in () if isinstance(values.dtype, pd.CategoricalDtype) else ("number", "date"):
        written = Written.of(values, kind)
        unread = [plain and not is_plain(value, kind) for value in written.given]
        lost = written.understood & np.array(unread, bool)
        read = written.sizes[written.understood & ~lost].sum()
        if not read or read < MOSTLY * (written.sizes[written.understood].sum() + written.sizes[written.strays].sum()):
            continue
        kept = values.astype(object).mask(np.append(lost, False)[written.codes])
        if len(written.styles) == 2 and not plain:
            return pd.Series(written.values(0), values.index)
        if kind == "number" and CURRENCY.search(" ".join(map(str, written.given))):
            return kept.map(lambda value: re.sub(CURRENCY, "", value) if isinstance(value, str) else value)
        return kept
    return values.astype("category")


def _recorded_groups(given: Rows, unknown: Any, bins: Bins) -> tuple[Groups | None, pd.DataFrame | None]:
    """Only the values that `unknown` named were unknown, and a code fell in a band."""
    probabilities = given.group_probabilities

    def named(attribute: str) -> list[str]:
        values: Any = unknown.get(attribute) if isinstance(unknown, Mapping) else unknown
        if values is None:
            return []
        return list(map(spell, values if pd.api.types.is_list_like(values) else [values]))

    if probabilities is not None:
        probabilities = probabilities[[name for name in probabilities if key(name) not in map(key, named("group"))]]
    if given.s is None:
        return None, probabilities
    columns = {str(name): blanked(each, Levels.of(each), named(str(name))) for name, each in given.s.items()}
    for name, edges in ((str(name), np.array(edges, float)) for name, edges in bins.items()):
        numbers = pd.to_numeric(columns[name].astype(object), errors="coerce").astype(float)
        inside = np.append(np.nextafter(edges[0], -np.inf), edges)[np.searchsorted(edges, numbers.fillna(0), "right")]
        columns[name] = numbers.where(numbers.isna(), inside)
    return Groups.of(pd.DataFrame(columns), bins, Remarks(silent=True)), probabilities
