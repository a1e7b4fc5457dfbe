"""What a model keeps of each training column: its codes, its typical value and its range, and nothing of one person."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from fairgenml._errors import Remarks, listing
from fairgenml._types import Array
from fairgenml.data._codes import find_codes
from fairgenml.data._percentiles import percentiles
from fairgenml.data._persons import count_people
from fairgenml.data._schema import UNSEEN, Column
from fairgenml.data._values import FEWEST_PEOPLE

_ENOUGH_BLANKS, _ENOUGH_SHARE = 20, 0.001  # for a learner to find out what a blank means
_LEAST_SHARED = 0.1  # of a column's filled cells; with fewer in categories that people share, it is free text


def profiled(column: Column, values: Array, clusters: Array | None, remarks: Remarks) -> Column | None:
    """The column as a model stores it, or None for free text. Its `values` become what learners see, in place."""
    if column.kind == "category":
        people = count_people(np.nan_to_num(values, nan=UNSEEN).astype(int), len(column.categories), clusters)
        shared = people >= FEWEST_PEOPLE
        known = ~np.isnan(values)
        values[known] = np.append(np.where(shared, np.cumsum(shared) - 1, UNSEEN), UNSEEN)[values[known].astype(int)]
        if (values >= 0).sum() < max(_LEAST_SHARED * known.sum(), 1):
            return None
        column = replace(column, categories=tuple(np.array(column.categories, object)[shared]))
        lacking = ~(values >= 0)
        column = replace(column, fill=_fill(0.0, np.isnan(values)), other=_fill(0.0, lacking))
    else:
        lacking = np.isnan(values)
        if not column.offset:
            column = replace(column, codes=tuple(find_codes(values, column.kind).tolist()))
        coded = np.isin(values, column.codes)
        if coded.any():
            remarks.notice(
                f"In column {column.name!r}, {listing(map(column.spell_code, column.codes))} stands far from the other "
                f"values, so it is a code: {coded.sum():,} row(s) count as missing. If it is a measurement, give it a "
                "value nearer to the others."
            )
        measured = values[~lacking & ~coded]
        column = replace(column, fill=_fill(float(np.median(measured)), lacking | coded), span=span_of(measured))
    values[:] = column.complete(values)
    seen = percentiles(values, column.kind, to_store=True)
    return replace(column, missing=float(lacking.mean()), percentiles=tuple(each + column.offset for each in seen))


def _fill(typical: float, lacking: Array) -> float | None:
    return typical if lacking.sum() < max(_ENOUGH_BLANKS, _ENOUGH_SHARE * len(lacking)) else None


def span_of(measured: Array) -> tuple[float, float] | None:
    """The range, less any wild value, and rounded outwards to one digit so that it is nobody's own value."""
    inner = min(FEWEST_PEOPLE, (len(measured) + 1) // 2) - 1
    least, low, high, most = np.sort(measured)[[0, inner, -1 - inner, -1]].astype(float)
    if high > low:
        least, most = max(least, low - 2 * (high - low)), min(most, high + 2 * (high - low))
    if most == least:
        return None
    step = 10.0 ** math.floor(math.log10(most - least))
    return math.floor(least / step) * step, math.ceil(most / step) * step
