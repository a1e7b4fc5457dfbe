"""Which groups a search compares, and against which."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from fairgenml._errors import Remarks
from fairgenml._types import Array
from fairgenml.data._attributes import notice_no_reference, reference_intersection, too_small_a_reference
from fairgenml.data._training_data import TrainingData
from fairgenml.metrics._costs import Costs
from fairgenml.metrics._counts import Comparison, Counts
from fairgenml.metrics._decisions import describe_left_out


def comparisons_of(
    data: TrainingData,
    tested: Array,
    named: Sequence[str | None],
    min_group_size: int,
    costs: Costs | None,
    remarks: Remarks,
) -> dict[str | None, Comparison]:
    """For each attribute, and under None for the intersections. Small groups of the `named` get a notice."""
    entries, groups, comparisons = data.entries(tested), data.groups, {}
    y, cell, weights = data.y[tested][entries.place], entries.cell, entries.weights
    sums = [] if weights is None else [Counts.of(y, y, cell, groups.n_cells, each) for each in (weights, weights**2)]
    for attribute in (*groups.levels, None):
        partition = groups.partition(attribute)
        membership, names = partition.membership(), partition.names
        comparison = Comparison.of(y, cell, membership, min_group_size, data.labels.favours_positive, entries.chances)
        weighted = (sums[0].merged(membership), sums[1].merged(membership)) if sums else None
        name = (
            data.references.get(attribute)
            if attribute
            else reference_intersection(data.references, list(groups.levels))
        )
        place = names.index(name) if name in names else None
        if name is not None and (place is None or not comparison.counted("selection_rate")[place]):
            if attribute is not None:
                rows = float((comparison.positives + comparison.negatives)[names.index(name)])
                raise too_small_a_reference(name, rows, len(tested), "min_group_size")
            notice_no_reference(name, remarks)
            place = None
        comparisons[attribute] = replace(comparison, reference=place, costs=costs, weighted=weighted)
    for attribute in named:
        if left_out := describe_left_out(comparisons[attribute], groups.partition(attribute).names, len(tested)):
            remarks.notice(left_out)
    return comparisons
