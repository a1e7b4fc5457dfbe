"""Each group's ratio under a model, against its ratio under the baseline at the same selection rate.

A gain is claimed for the group of an attribute that the baseline most clearly leaves behind. Where the groups of some
rows were held back, that group is picked on the other rows and tested on those, so no choice has seen what tests it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fairgenml._types import Array, Json
from fairgenml.decision._objective import Objective
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.metrics._matching import selecting
from fairgenml.metrics._paired import Paired, RatioChanges, clear_falls, critical


class Gain(NamedTuple):
    """The evidence that a model is less unequal than the baseline at the same selection rate."""

    claims: list[Json]
    falls: list[Json]
    held_back: int | None  # the rows that tested the claims; None where all did


class SideBySide:
    """A model's decisions, and those of the baseline's scores cut to select as many."""

    def __init__(self, rows: OutOfFold, objective: Objective, selected: Array, baseline_scores: Array) -> None:
        self._rows, self._objective = rows, objective
        self._decisions = (
            selected,
            selecting(float(np.average(selected, weights=rows.weights)), baseline_scores, rows.weights),
        )

    def changes(self, attribute: str, rate: str = "selection_rate", among: Array | bool = True) -> RatioChanges:
        return self._paired(attribute, among).changes(self._objective.comparisons[attribute], rate)

    def gain(self, held_back: Array | None) -> tuple[list[Json], list[Json]]:
        """The claims and the falls. A search flatters its model, so a fall needs no rows held back to be real."""
        return list(self._claims(held_back)), list(clear_falls(self.against_controls(), self._rows.groups.levels))

    def against_controls(self) -> dict[str, RatioChanges]:
        """For each attribute, the changes in which a fall would bar the claim of a gain."""
        comparisons = self._objective.comparisons
        return {each: self._paired(each).against_control(comparisons[each]) for each in self._objective.attributes}

    def _paired(self, attribute: str, among: Array | bool = True) -> Paired:
        rows = self._rows
        group = np.where(among, rows.groups.of_rows(attribute), -1)
        return Paired(group, rows.y, *self._decisions, rows.each, rows.clusters, rows.repeats)

    def _claims(self, held_back: Array | None) -> Iterator[Json]:
        """One for each attribute and rate of the goal, with whether it is `sure`."""
        watched = self._objective.watched_rates()
        for attribute, rate in watched:
            seen = self.changes(attribute, rate, True if held_back is None else ~held_back)
            group, count = seen.furthest_behind, int(np.isfinite(seen.before).sum())
            tested = seen if held_back is None else self.changes(attribute, rate, held_back)
            if group is None or np.isnan(tested.gain[group]):
                continue
            sure = tested.beyond_noise(len(watched))[group] > 0
            if held_back is None:  # a search closes the chance gaps of its own rows too
                sure &= seen.before[group] + critical(count * (count - 1)) * seen.error_before[group] < 1
            subject = {"attribute": attribute, "group": self._rows.groups.levels[attribute][group], "rate": rate}
            yield subject | tested.of_group(group, len(watched)) | {"sure": bool(sure)}
