"""Which row is each row's partner. Groups are codes from 0, and -1 where unknown."""

from __future__ import annotations

import numpy as np

from fairgenml._types import Array

_LEAST_ROWS = 30  # below this, a group's high rate is likely to be luck


def most_favoured(group: Array, favoured: Array) -> int:
    """The group with the highest favourable rate, among those of 30 rows if there are any."""
    rows, hits = _count(group, favoured)
    large = rows >= min(_LEAST_ROWS, rows.max())
    return int(np.where(large, hits / np.maximum(rows, 1), -1).argmax())


def can_cross(group: Array, favoured: Array, privileged: int) -> bool:
    """Whether both the privileged group and some other have a row with the favourable label."""
    having = set(group[favoured].tolist()) - {-1}
    return privileged in having and len(having) > 1


def draw_partners(group: Array, favoured: Array, privileged: int, generator: np.random.Generator) -> Array:
    """A favoured privileged row gets a favoured row of another group; any other row, one of its own cell.

    A row is its own partner only where it is alone in its cell.
    """
    cell = 2 * (group + 1) + favoured
    order, sizes = np.argsort(cell, kind="stable"), np.bincount(cell)
    first, place = (np.cumsum(sizes) - sizes)[cell], np.argsort(order)
    onward = 1 + generator.integers(np.maximum(sizes[cell] - 1, 1))
    partner = order[first + (place - first + onward) % sizes[cell]]
    if can_cross(group, favoured, privileged):
        anchors = np.flatnonzero(favoured & (group == privileged))
        partner[anchors] = generator.choice(len(group), len(anchors), p=_chances(group, favoured, privileged))
    return partner


def _chances(group: Array, favoured: Array, privileged: int) -> Array:
    """A group is drawn by the favoured rows that it lacks to match the privileged rate; if none lacks any, by size."""
    rows, hits = _count(group, favoured)
    open_to = (hits > 0) & (np.arange(len(rows)) != privileged)
    lacking = np.maximum(rows * hits[privileged] / rows[privileged] - hits, 0) * open_to
    by_group = lacking if lacking.any() else hits * open_to
    chances = np.append(by_group / np.maximum(hits, 1), 0)[group] * favoured
    return chances / chances.sum()


def _count(group: Array, favoured: Array) -> tuple[Array, Array]:
    return np.bincount(group + 1, minlength=2)[1:], np.bincount(group + 1, favoured, minlength=2)[1:]
