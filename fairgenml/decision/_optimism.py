"""How much a rule's figures gain from its having been chosen on the same rows.

The choice is made again without each part of the rows in turn. What those rules do on all rows, less what they do on
the part that they did not see, is the optimism (Burman's corrected cross-validation, 1989). Taking it off the counts
describes the rule that the model has, which the pooled decisions of several other rules would not.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fairgenml._types import Array
from fairgenml.decision._objective import Objective
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.decision._solve import choose_again
from fairgenml.decision._sweep import Sweep
from fairgenml.decision._weights import Weights

PARTS = 5  # each choice sees four fifths of the rows, and costs a solve


def decisions_without(part: Array, out_of_fold: OutOfFold, objective: Objective, weights: Weights | None) -> Array:
    """Every row's decision under a rule that is chosen without `part`. It has a shift if `weights` are given."""
    rest = out_of_fold.take(~part)
    objective = replace(objective, caution=objective.caution * (1 - part.mean()) ** 0.5)  # the margins of all rows
    weights, cut = choose_again(rest, objective, weights)
    return (weights.apply(out_of_fold) if weights else out_of_fold).scores >= cut


def baseline_decisions_without(part: Array, out_of_fold: OutOfFold, objective: Objective) -> Array:
    sweep = Sweep.of(out_of_fold.take(~part), replace(objective, terms=[], tune_threshold=True))
    return out_of_fold.scores >= sweep.thresholds[sweep.metric("mcc").argmax()]


def optimism(out_of_fold: OutOfFold, parts: Array, decisions: Sequence[Array]) -> Array:
    """In selections, by cell and label. `decisions` are those of the rules chosen without each of the `parts`."""
    stratum, unseen = 2 * out_of_fold.groups.cell + out_of_fold.y, np.choose(parts, decisions)
    weights = out_of_fold.each
    sizes = np.maximum(np.bincount(stratum, weights), 1e-30)
    # Each rule weighs in a cell as its part does, so that rules which are all the same have no optimism.
    seen = sum(
        each * (np.bincount(stratum, (parts == number) * weights) / sizes)[stratum]
        for number, each in enumerate(decisions)
    )
    by_label = np.bincount(stratum, (seen - unseen) * weights, 2 * out_of_fold.groups.n_cells).reshape(-1, 2)
    if out_of_fold.weights is not None:
        return by_label
    return np.diff(by_label.cumsum(axis=0).round(), axis=0, prepend=0)  # rounded so that the totals stay
