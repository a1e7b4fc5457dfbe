"""Which style settles a cell with two meanings, such as 1,234 or 01/02/2024, in a DataFrame and in a file alike."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fairgenml._errors import InputError, Remarks
from fairgenml.data._written import Written, styles_among

_LEEWAY = 3  # times beyond the training rows' sizes that a number is still likely; its two meanings differ by 1,000


class Shown(NamedTuple):
    """What a table's columns of one kind show."""

    style: int | None = None  # if they agree on one
    changed: bool = False  # whether one of them was in the other style in training

    @classmethod
    def by(cls, columns: Iterable[tuple[set[int], int | None]]) -> Shown:
        """From each column's styles, and the one that it had in training."""
        pairs = [(style, trained) for styles, trained in columns for style in styles]
        return cls(_only({style for style, _ in pairs}), any(trained == 1 - style for style, trained in pairs))


def settle(
    name: str,
    written: Written,
    shown: Shown,
    remarks: Remarks,
    trained: int | None = None,
    percentiles: Sequence[float] = (),
    plain: bool = True,
) -> int | None:
    """None if nothing settles it. With `plain`, 1.234 has a decimal point unless something shows otherwise."""
    own, pointed = _only(written.styles), bool(written.ambiguous) and not written.needs_style
    evidence = own, shown.style if shown.changed else None, trained, shown.style, 0 if plain and pointed else None
    style, sized = next((each for each in evidence if each is not None), None), _by_size(written, percentiles)
    if style is None or not written.ambiguous:
        return sized if style is None else style
    if sized not in (None, style) and own is None:
        raise InputError(
            f"{written.doubt(name)}: how the table is written says one, and the sizes seen in training the other. "
            "Write it so that it has one meaning, or give it as a number."
        )
    if pointed and style == 1 and 1 not in (sized, trained):
        where = "its other cells" if own is not None else "other columns"
        remarks.notice(f"In column {name!r}, a point separates thousands, since {where} have a decimal comma.")
    return style


def _by_size(written: Written, percentiles: Sequence[float]) -> int | None:
    """The style in which alone the ambiguous numbers are of a size seen in training."""
    sizes = np.abs([each for each in percentiles if each])
    if written.kind != "number" or not len(sizes):
        return None
    meant = np.abs(written.meanings[written.ambiguous])
    return _only(styles_among((meant >= sizes.min() / _LEEWAY) & (meant <= sizes.max() * _LEEWAY)))


def _only(styles: set[int]) -> int | None:
    return min(styles) if len(styles) == 1 else None
