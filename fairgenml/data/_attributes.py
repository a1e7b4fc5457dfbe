"""The groups that a search or an audit compares: recorded or probable, less the unknown, and against whom."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fairgenml._errors import InputError, Remarks, listing, nearest
from fairgenml.data import _limits
from fairgenml.data._groups import Bins, Groups
from fairgenml.data._unknowns import blanked, check_named, unknown_values
from fairgenml.data._values import FEWEST_PEOPLE, Levels, key, spell
from fairgenml.data._weights import ROUNDING

PROBABLE = "group"  # the attribute whose groups come from probabilities
PROBABLE_CAVEAT = (
    "Groups are estimated from probabilities, so the true gaps may be larger or smaller. Weighting by them assumes "
    "that they are calibrated, and that people with the same probabilities fare alike whatever their true group. "
    "Where they do not, it tends to understate a gap. The intervals do not allow for that; see regression_ratio "
    "in an audit."
)
_IF_REAL = "If every value is a real group, pass unknown=[]."
_SEED = 0xB156  # of the draw; not 0, whose stream may be the very one that drew a simulated table


def known_groups(
    sensitive: pd.DataFrame | None,
    probabilities: pd.DataFrame | None,
    unknown: Any,
    bins: Bins | None,
    remarks: Remarks,
) -> tuple[Groups | None, pd.DataFrame | None, dict[str, list[str]]]:
    """The recorded and the probable groups, less the values that are unknown; and the common ones of those."""
    if sensitive is None and probabilities is None:
        raise InputError("There are no groups to compare. Pass s or group_probabilities.")
    columns = {} if sensitive is None else {str(name): column for name, column in sensitive.items()}
    if probabilities is not None and PROBABLE in columns:
        raise InputError(
            f"Groups from group_probabilities are called {PROBABLE!r}, and so is a sensitive column. Rename it."
        )
    levels = {name: Levels.of(column) for name, column in columns.items()}
    present = {name: each.values for name, each in levels.items()}
    present |= {} if probabilities is None else {PROBABLE: list(probabilities.columns)}
    named, values = check_named(unknown, present, remarks), unknown_values(unknown, present)
    common = {name: _common(levels[name], found) if name in levels else found for name, found in values.items()}
    for name in (name for name, found in values.items() if {*map(key, found)} - named):
        quoted = listing(common[name]) or "a rare value"
        remarks.notice(f"In {name!r}, {quoted} is taken to mean that the group is unknown. {_IF_REAL}")
    if (
        probabilities is None
        and any(values.values())
        and all(len(present[name]) - len(values[name]) < 2 for name in present)
    ):
        gone = listing(value for found in values.values() for value in found)
        raise InputError(f"With {gone} taken as unknown, there are no two groups to compare. {_IF_REAL}")
    if sensitive is not None:
        sensitive = pd.DataFrame({name: blanked(columns[name], levels[name], values[name]) for name in columns})
    if probabilities is not None:
        probabilities = probabilities[[name for name in probabilities.columns if spell(name) not in values[PROBABLE]]]
    if sensitive is None and bins:
        raise InputError("bins was given, but there is no sensitive column to cut. Remove it, or pass s.")
    groups = None if sensitive is None else Groups.of(sensitive, bins, remarks)
    if probabilities is not None:
        if (probabilities.sum() > 0).sum() < 2:
            raise InputError("group_probabilities has fewer than two known groups with any rows. Pass at least two.")
        count = probabilities.shape[1] * (len(groups.partition().names) if groups else 1)
        if count > _limits.GROUPS:
            raise InputError(f"There are {count:,} groups; the limit is {_limits.GROUPS:,}. Merge the rare ones.")
    return groups, probabilities, {name: found for name, found in common.items() if found}


def _common(levels: Levels, values: list[str]) -> list[str]:
    sizes = dict(zip(map(spell, levels.values), levels.sizes, strict=True))
    return [value for value in values if sizes[value] >= FEWEST_PEOPLE]


def crossed(groups: Groups | None, probabilities: pd.DataFrame) -> tuple[Groups, sparse.csr_array]:
    """A cell for each recorded cell and probable group, and each row's chance of being in each cell.

    Every figure is weighted by the chances. Where a row must be in one cell, as to split the rows, one is drawn.
    """
    table = probabilities.to_numpy()
    rest = 1 - table.sum(axis=1, keepdims=True)
    table = np.hstack([rest * (rest > ROUNDING), table])  # the unknown group comes first
    table /= table.sum(axis=1, keepdims=True)
    groups = groups or Groups({}, np.empty((1, 0), int), np.zeros(len(table), np.int32))
    width, luck = table.shape[1], np.random.default_rng(_SEED).random((len(table), 1))
    drawn = (table.cumsum(axis=1) > luck * table.cumsum(axis=1)[:, -1:]).argmax(axis=1)
    row, level = np.nonzero(table)
    present, cell = np.unique(groups.cell[row] * width + level, return_inverse=True)
    cell_levels = np.column_stack([groups.cell_levels[present // width], present % width - 1])
    levels = groups.levels | {PROBABLE: list(probabilities.columns)}
    own = np.searchsorted(present, groups.cell * width + drawn).astype(np.int32)
    return Groups(levels, cell_levels, own), sparse.csr_array((table[row, level], (row, cell)))


def reference_groups(reference: Any, levels: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """The setting as each attribute's reference group, spelt as the data has it."""
    if reference is None:
        return {}
    if not isinstance(reference, Mapping):
        if len(levels) > 1 or pd.api.types.is_list_like(reference):
            attribute, names = next(iter(levels.items()))
            raise InputError(f'reference must say whose group it is, as in reference={{"{attribute}": "{names[0]}"}}.')
        reference = dict.fromkeys(levels, reference)
    found = {}
    for attribute, value in ((str(name), value) for name, value in reference.items()):
        if attribute not in levels:
            raise InputError(
                f"reference names {attribute!r}, which is not a sensitive attribute. {nearest(attribute, levels)}"
            )
        found[attribute] = next((name for name in levels[attribute] if key(name) == key(value)), "")
        if not found[attribute]:
            hint = nearest(value, levels[attribute])
            raise InputError(f"The reference {value!r} is not a group of {attribute!r}. {hint}")
    return found


def reference_intersection(references: Mapping[str, str], attributes: Sequence[str]) -> str | None:
    """Only if every attribute has a reference group do the intersections have one."""
    if any(attribute not in references for attribute in attributes):
        return None
    return ", ".join(f"{attribute}={references[attribute]}" for attribute in attributes)


def too_small_a_reference(name: str, rows: float, all_rows: int, settings: str) -> InputError:
    return InputError(
        f"The reference group {name!r} has too few rows to count, {rows:,.0f} of {all_rows:,}. Choose a larger group, "
        f"or lower {settings}."
    )


def notice_no_reference(intersection: str, remarks: Remarks) -> None:
    remarks.notice(f"{intersection!r} has too few rows to be the intersections' reference, so the highest rate is.")
