"""A table's columns by name: those whose name repeats, and those that a model knows under another spelling."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

import pandas as pd

from fairgenml._errors import InputError, Remarks, listing
from fairgenml.data._values import same_name

_AS_GIVEN = "fairgenml names as given"  # among a frame's attrs


def without_repeats(frame: pd.DataFrame, what: str, needed: Collection[str] | None = None) -> pd.DataFrame:
    """Identical columns of one name count once. Others are refused if they are `needed`, as all are by default."""
    if not frame.columns.has_duplicates:
        return frame
    again = frame.columns.duplicated()
    differing = [name for name in frame.columns[again].unique() if not _identical(frame[name])]
    sought = {same_name(name) for name in needed or () if name not in frame.columns}
    if refused := [name for name in differing if needed is None or name in needed or same_name(name) in sought]:
        raise InputError(f"{what} has several columns named {listing(refused)}, which differ. Give each its own name.")
    kept = frame.loc[:, ~again & ~frame.columns.isin(differing)]
    kept.attrs = {_AS_GIVEN: tuple(frame.columns)}
    return kept


def by_position(frame: pd.DataFrame) -> Sequence[str]:
    """The names at the positions that the user knows, which count the repeats."""
    names: Sequence[str] = frame.attrs.get(_AS_GIVEN, frame.columns)
    return names


def respelt(given: Collection[str], needed: Iterable[str], known: Collection[str], remarks: Remarks) -> dict[str, str]:
    """The `given` names that stand for absent `needed` ones, each with that name. `known` are all the model's."""
    absent = [name for name in dict.fromkeys(needed) if name not in given]
    if not absent:
        return {}
    strangers, lacking = _by_key(given, set(known)), _by_key(dict.fromkeys([*known, *absent]), given)
    found: dict[str, str] = {}
    for name in absent:
        alike, rivals = strangers.get(same_name(name), []), lacking[same_name(name)]
        if alike and len(alike) + len(rivals) > 2:
            raise InputError(
                f"The model needs the column {name!r}, and cannot tell which of {listing(alike)} stands for which of "
                f"{listing(rivals)}. Name them exactly as at fit."
            )
        found |= dict.fromkeys(alike, name)
    if found:
        pairs = [f"{own!r} as {name!r}" for own, name in found.items()]
        more = f" and {len(pairs) - 8:,} more" if len(pairs) > 8 else ""
        remarks.notice(f"Columns are taken under the names that they had at fit: {', '.join(pairs[:8])}{more}.")
    return found


def _by_key(names: Iterable[str], less: Collection[str]) -> dict[str, list[str]]:
    alike: dict[str, list[str]] = {}
    for name in names:
        if name not in less:
            alike.setdefault(same_name(name), []).append(name)
    return alike


def _identical(columns: pd.DataFrame) -> bool:
    first, *others = (column for _, column in columns.items())
    return all(first.equals(other) for other in others)
