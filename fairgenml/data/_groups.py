"""The groups that a search or an audit compares: each attribute's alone, and their intersections.

`known_groups` takes out the values that mean "we do not know", and makes `Groups` of the rest. `crossed` adds groups
that are only probable, and `reference_groups` finds those against which the others are compared.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fairgenml._errors import InputError, Remarks, listing, nearest
from fairgenml._types import Array
from fairgenml.data import _limits
from fairgenml.data._distributions import find_codes
from fairgenml.data._rows import ROUNDING
from fairgenml.data._values import BLANK, FEWEST_PEOPLE, NO_NUMBER, Levels, key, spell

Bins = Mapping[str, Sequence[float]]
_MOST_NUMBERS = 20  # more distinct numbers than this are a measurement, not codes for groups
PROBABLE = "group"  # the attribute whose groups come from probabilities
PROBABLE_CAVEAT = (
    "Groups are estimated from probabilities, so the true gaps may be larger or smaller. Weighting by them assumes "
    "that they are calibrated, and that people with the same probabilities fare alike whatever their true group. "
    "Where they do not, it tends to understate a gap. The intervals do not allow for that; see regression_ratio "
    "in an audit."
)
_IF_REAL = "If every value is a real group, pass unknown=[]."
_SEED = 0xB156  # of the draw; not 0, whose stream may be the very one that drew a simulated table

# Values that stand for "we do not know", such as Unknown or Declined
_SAYS_UNKNOWN = re.compile(
    r"\b(unk|unkn|unknown|undisclosed|unspecified|unreported|undeclared|unrecorded|unanswered|unavailable|unstated"
    r"|undetermined|missing|declined?|declines|refused?|refusal|withheld|null|nan|blank|empty|invalid|nonresponse"
    r"|unable|prefers? not|rather not)\b"
    r"|\b(not|no|non|none|dont|didnt)( \w+){0,4} (provided?|available|applicable|known?|specif(y|ied)|report(ed)?|"
    r"disclosed?|stated?|given|answer(ed)?|respon(se|d)|say|identif(y|ied)|recorded|collected|obtained|declared?|"
    r"asked|entered|set|data|information)\b"
)
# Beside those words, any but these names a group, as in "Asian, not specified" or "Hispanic, origin unknown".
_NAMES_NO_GROUP = re.compile(
    r"i|to|by|in|on|or|and|the|a|my|is|was|do|does|did|would|wish(es)?|want|cho+ses?|prefer(s|red)?|rather|self|not"
    r"|answer|say|state|disclose|respond|identify|specify|provide|report|obtain|collect|determine|know|dont"
    r"|information|data|value|applicant|patient|client|respondent|employee|mail|internet|telephone|application"
    r"|race|ethnicity|sex|gender|age|\d+"
)
_EVERYONE_HAS_ONE = re.compile(r"(?<![a-z])(race|ethnic\w*|sex|gender|age)(?![a-z])", re.IGNORECASE)
# A real answer for a religion or a disability, as "No known disability" is.
_HAS_NONE = re.compile(r"none|(no|none)\b.*\b(known|declared|reported|disclosed|recorded|identified)\b.*")
_CODE = re.compile(r"(?!(MALE|MAN|MEN|YES|NO)$)[A-Z]{2,4}")
_MISSPELT = 0.85  # difflib's likeness of two words that differ by a slip of the hand


@dataclass(frozen=True)
class Partition:
    """One way to sort the cells into groups."""

    names: list[str]
    of_cell: Array  # each cell's group, or -1 where it is unknown

    def membership(self) -> Array:
        """Cells by groups, 1 where the cell belongs to the group."""
        return (self.of_cell[:, None] == np.arange(len(self.names))).astype(float)


@dataclass(frozen=True)
class Groups:
    """Rows sorted into cells, one for each combination of levels that occurs, unknown levels included.

    A row that lacks one attribute belongs to no intersection, but still counts for the attributes that it has.
    """

    levels: dict[str, list[str]]  # by attribute
    cell_levels: Array  # cells by attributes; -1 is unknown
    cell: Array  # each row's cell

    @classmethod
    def of(cls, table: pd.DataFrame, bins: Bins | None, remarks: Remarks) -> Groups:
        edges = check_bins(bins, list(table.columns))
        if table.shape[1] == 0:
            raise InputError("s has no columns. Name at least one sensitive attribute.")
        levels, codes = {}, []
        cell: Array = np.zeros(len(table), np.int64)
        for name in table.columns:
            found = Levels.of(table[name])
            levels[name], code = (
                _bands(name, found, edges[name], remarks) if name in edges else _categories(table[name], found, remarks)
            )
            codes.append(code)
            cell = pd.factorize(cell * (len(levels[name]) + 1) + code + 1, sort=True)[0]
        first = np.unique(cell, return_index=True)[1]
        groups = cls(levels, np.column_stack([code[first] for code in codes]), cell.astype(np.int32))
        count = int((groups.cell_levels >= 0).all(axis=1).sum())
        if count > _limits.GROUPS:
            raise InputError(
                f"The sensitive attributes {listing(levels)} form {count:,} groups; the limit is {_limits.GROUPS:,}. "
                "Use fewer attributes, or merge their rare values."
            )
        if count < 2:
            formed = f"a single group, {listing(groups.partition().names)}" if count else "no group"
            raise InputError(
                f"The sensitive attributes form {formed}, so there is nothing to compare. Pass rows of at least "
                "two groups."
            )
        return groups

    @property
    def n_cells(self) -> int:
        return len(self.cell_levels)

    def partition(self, attribute: str | None = None) -> Partition:
        """The groups of one attribute, or by default the intersections of all."""
        if attribute is not None:
            return Partition(self.levels[attribute], self.cell_levels[:, list(self.levels).index(attribute)])
        known = (self.cell_levels >= 0).all(axis=1)
        names = [
            ", ".join(f"{name}={self.levels[name][level]}" for name, level in zip(self.levels, row, strict=True))
            for row in self.cell_levels[known]
        ]
        return Partition(names, np.where(known, np.cumsum(known) - 1, -1))

    def of_rows(self, attribute: str | None = None) -> Array:
        """Each row's group in that `partition`, or -1."""
        return self.partition(attribute).of_cell[self.cell]

    def take(self, rows: Array) -> Groups:
        """The same cells, for some of the rows."""
        return replace(self, cell=self.cell[rows])

    def level_membership(self) -> Array:
        """Cells by the levels of every attribute in turn."""
        return np.hstack([self.partition(attribute).membership() for attribute in self.levels])


def check_bins(bins: Any, attributes: list[str]) -> dict[str, list[float]]:
    """The setting as each attribute's edges."""
    if bins is None:
        return {}
    if not isinstance(bins, Mapping):
        raise InputError(f'bins must map attributes to edges, as in {{"age": [25, 61]}}, not be {bins!r}.')
    checked = {}
    for name, edges in bins.items():
        if str(name) not in attributes:
            raise InputError(f"bins names {name!r}, which is not a sensitive attribute. {nearest(name, attributes)}")
        numbers = pd.to_numeric(pd.Series(edges, dtype=object), errors="coerce").to_numpy(float)
        if not pd.api.types.is_list_like(edges) or not len(numbers) or not np.isfinite(numbers).all():
            raise InputError(f"The bins of {name!r} must be a list of inner edges such as [25, 61], not {edges!r}.")
        if (np.diff(numbers) <= 0).any():
            raise InputError(f"The bins of {name!r} must rise from left to right, unlike {edges!r}.")
        checked[str(name)] = numbers.tolist()
    return checked


def _numbers(levels: Levels) -> Array:
    return pd.to_numeric(pd.Series(levels.keys, dtype=object), errors="coerce").to_numpy(float)


def _categories(column: pd.Series, levels: Levels, remarks: Remarks) -> tuple[list[str], Array]:
    count = int(np.isfinite(_numbers(levels)).sum())
    if count > _MOST_NUMBERS and not isinstance(column.dtype, pd.CategoricalDtype):
        raise InputError(
            f"Sensitive column {column.name!r} has {count:,} distinct numbers. Cut it into groups, for example "
            f'bins={{"{column.name}": [25, 61]}}. If the numbers are codes, give the column the dtype "category".'
        )
    levels.report_merged(f"sensitive column {column.name!r}", remarks)
    return [spell(value) for value in levels.values], levels.codes


def _bands(name: str, levels: Levels, edges: list[float], remarks: Remarks) -> tuple[list[str], Array]:
    numbers = _numbers(levels)
    words = [each for each, number in zip(levels.keys, numbers, strict=True) if np.isnan(number)]
    if set(words) - NO_NUMBER:
        raise InputError(
            f"Sensitive column {name!r} has bins but holds text: {listing(sorted(set(words) - NO_NUMBER))}. "
            "Replace that with numbers or empty cells, or remove the bins."
        )
    if len(codes := find_codes(levels.spread(numbers))):
        remarks.notice(
            f"In sensitive column {name!r}, {listing(map(spell, codes))} stands far from the other values, so it is a "
            f"code: {levels.sizes[np.isin(numbers, codes)].sum():,} row(s) count as unknown."
        )
        numbers = np.where(np.isin(numbers, codes), np.nan, numbers)
    shown = [spell(edge) for edge in edges]
    names = [f"<{shown[0]}", *(f"{low} to <{high}" for low, high in pairwise(shown)), f">={shown[-1]}"]
    band = np.where(np.isnan(numbers), -1, np.searchsorted(edges, numbers, side="right"))
    present = np.unique(band[band >= 0])
    code = np.where(band < 0, -1, np.searchsorted(present, band))
    return [names[each] for each in present], np.append(code, -1)[levels.codes]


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
    named, values = _check_named(unknown, present, remarks), unknown_values(unknown, present)
    common = {name: _common(levels[name], found) if name in levels else found for name, found in values.items()}
    for name in (name for name, found in values.items() if {*map(key, found)} - named):
        quoted = listing(common[name]) or "a rare value"
        remarks.notice(f"In {name!r}, {quoted} is taken to mean that the group is unknown. {_IF_REAL}")
    two_left = any(len(present[name]) - len(values[name]) >= 2 for name in present)
    if probabilities is None and any(values.values()) and not two_left:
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


def unknown_values(unknown: Any, groups: Mapping[str, Sequence[Any]]) -> dict[str, list[str]]:
    """For each attribute, those of its values that say they are unknown, and those that the setting adds.

    The setting is one list for all attributes, or a list for each. An empty list says that every value is real.
    """
    named, found = _by_attribute(unknown, groups), {}
    for name, values in groups.items():
        own = named.get(name)
        found[name] = [
            spell(value)
            for value in values
            if own != {} and (key(value) in (own or ()) or _says_unknown(value, name, values))
        ]
    return found


def _check_named(unknown: Any, groups: Mapping[str, Sequence[Any]], remarks: Remarks) -> set[str]:
    """The keys of the values that the setting names.

    These rows need not have every one, but a slip of the hand would leave a false group.
    """
    named, found = _by_attribute(unknown, groups), unknown_values(unknown, groups)
    present = {each for name, own in named.items() for each in map(key, groups[name]) if each in own}
    for name, own in named.items():
        real = {key(value): value for value in groups[name] if spell(value) not in found[name]}
        for each in (each for each in own if each not in present):
            absent = f"No row has the value {own[each]!r} that was named as unknown."
            if not each.lstrip("-").isdecimal() and (close := difflib.get_close_matches(each, real, 1, _MISSPELT)):
                raise InputError(f"{absent} Did you mean {listing([real[close[0]]])}? If not, leave it out.")
            remarks.notice(absent)
    return present


def blanked(column: pd.Series, levels: Levels, values: Sequence[str]) -> pd.Series:
    """The column with these values missing."""
    keys = {key(value) for value in values}
    if not keys:
        return column
    gone = np.isin(levels.codes, [code for code, each in enumerate(levels.keys) if each in keys])
    return (column if isinstance(column.dtype, pd.CategoricalDtype) else column.astype(object)).mask(gone)


def _by_attribute(unknown: Any, groups: Mapping[str, Sequence[Any]]) -> dict[str, dict[str, Any]]:
    """The values that the setting names, by their keys, for each attribute that it speaks of."""
    given = unknown if isinstance(unknown, Mapping) else dict.fromkeys(groups, unknown)
    for name in given:
        if str(name) not in groups:
            raise InputError(f"unknown names {name!r}, which is not a sensitive attribute. {nearest(name, groups)}")
    return {str(name): _by_key(values) for name, values in given.items() if values is not None}


def _by_key(values: Any) -> dict[str, Any]:
    """One value or several, without those that are missing anyway."""
    listed = values if pd.api.types.is_list_like(values) else [values]
    return {key(value): value for value in listed if not pd.isna(value) and key(value) not in BLANK}


def _says_unknown(value: Any, attribute: str, values: Sequence[Any]) -> bool:
    if not isinstance(value, str):
        return False
    text = key(value).strip("()[]<>_ ")
    if text == "na":  # among other short codes it may be North America, or Native American
        return not any(_CODE.fullmatch(str(other)) for other in values if key(other) != key(value))
    if _HAS_NONE.fullmatch(text) and not _EVERYONE_HAS_ONE.search(attribute):
        return False
    if text == "u":
        return {"m", "f"} <= set(map(key, values))
    if text in NO_NUMBER or re.fullmatch(r"n\.a\.?|-{2,}|\?+|\\n", text):
        return True
    rest, count = _SAYS_UNKNOWN.subn(" ", " ".join(re.findall(r"[^\W_]+", re.sub("['’]", "", text))))
    own = re.findall(r"[^\W_]+", key(attribute))
    return count > 0 and all(word in own or _NAMES_NO_GROUP.fullmatch(word) for word in rest.split())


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
