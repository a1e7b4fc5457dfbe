"""The baseline at the model's selection rate, and how surely the model's gaps differ from it."""

from __future__ import annotations

import numpy as np

from fairgenml._types import Json
from fairgenml.auditing._changes import PAIRED_PRIOR, paired_change
from fairgenml.auditing._grouping import Grouping, Output
from fairgenml.auditing._people import People
from fairgenml.auditing._summary import measurable
from fairgenml.metrics._definitions import RATE_GAPS
from fairgenml.metrics._intervals import confusion
from fairgenml.metrics._scores import in_line

_DRAWS = 1_000  # leaves 25 beyond each end of a 95% interval


def at_same_rate(people: People, baseline: Output, model: Output) -> Output | None:
    """The baseline's scores, cut to select as many people as the model does. None without scores that can be cut.

    The cut may fall inside a weighted row, which is then selected in part.
    """
    weights = people.weights
    wanted = weights @ model.selected
    if np.isclose(weights @ baseline.selected, wanted, rtol=1e-12, atol=0):
        return baseline
    if baseline.scores is None or people.scores_fall(baseline):
        return None
    y = np.zeros(len(people), bool) if people.y is None else people.y
    order = np.argsort(-in_line(baseline.scores, y, people.cell))
    order = order[weights[order] > 0]
    selected = np.zeros(len(people))
    selected[order] = np.clip((wanted - np.cumsum(weights[order])) / weights[order] + 1, 0, 1)
    return Output(selected, baseline.scores)


def gap_changes(grouping: Grouping, model: Output, other: Output, rng: np.random.Generator) -> list[Json]:
    """Each of the model's gaps minus the other's, with intervals that use the pairing of their decisions."""
    draws = grouping.tally(model.selected, other.selected).redraw(PAIRED_PRIOR, _DRAWS, rng)
    now, before, disparity = confusion(draws.sum(axis=4)), confusion(draws.sum(axis=3)), grouping.comparison.disparity
    return [
        paired_change(metric, disparity(metric, now) - disparity(metric, before))
        for metric in measurable(RATE_GAPS, grouping)
    ]
