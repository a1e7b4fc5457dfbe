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
from fairgenml.decision._sweep import Sweep
from fairgenml.metrics._counts import divide
from fairgenml.metrics._matching import selecting
from fairgenml.metrics._names import FROM_SCORES
from fairgenml.metrics._paired import CLEARLY, Paired, RatioChanges, clear_falls, critical

_MOST_RECORDED = 12  # groups of one attribute; the largest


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

    def fallen(self) -> float:
        """How far groups' ratios fall beyond their noise, summed. The search steers away from that."""
        return float(
            sum(np.fmax(-each.gain - CLEARLY * each.error, 0).sum() for each in self._against_controls().values())
        )

    def gain(self, held_back: Array | None) -> tuple[list[Json], list[Json]]:
        """The claims and the falls. A search flatters its model, so a fall needs no rows held back to be real."""
        return list(self._claims(held_back)), list(clear_falls(self._against_controls(), self._rows.groups.levels))

    def _against_controls(self) -> dict[str, RatioChanges]:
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


def at_baseline_rate(chosen: Sweep) -> dict[str, float]:
    """The large groups' ratios where these scores select as many as the baseline, and what is measured at that cut."""
    rows, objective = chosen.out_of_fold, chosen.objective
    assert objective.baseline_share is not None
    same = chosen if objective.held_share is not None else Sweep.selecting(objective.baseline_share, rows, objective)
    measured = [bound.metric for bound in objective.losses if bound.metric not in FROM_SCORES]
    return {f"{name}_at_baseline_rate": float(same.metric(name)[0]) for name in measured} | group_ratios(same)


def group_ratios(sweep: Sweep) -> dict[str, float]:
    """Of a sweep's one threshold, under names such as ratio[race=Black]. A chosen reference group has none."""
    ratios = {}
    for attribute in sweep.objective.attributes:
        comparison, names = sweep.objective.comparisons[attribute], sweep.out_of_fold.groups.levels[attribute]
        by_group = sweep.counts.merged(comparison.membership).toward(comparison.favours_positive)
        counted, rates = comparison.counted("selection_rate"), divide(*by_group.fraction("selection_rate"))[0]
        against = (
            np.fmax.reduce(rates[counted], initial=0) if comparison.reference is None else rates[comparison.reference]
        )
        largest = np.argsort(-(comparison.positives + comparison.negatives), kind="stable")[:_MOST_RECORDED]
        for group in (group for group in largest if counted[group] and group != comparison.reference):
            ratios[f"ratio[{attribute}={names[group]}]"] = float(divide(rates[group], against))
    return ratios
