"""Who gained and who lost against a baseline, on the same rows."""

from __future__ import annotations

import numpy as np
import pandas as pd

from fairgenml._types import Array, Json
from fairgenml.auditing._by_group import group_sizes
from fairgenml.auditing._grouping import Grouping, Output, too_few
from fairgenml.auditing._summary import POSTERIOR_DRAWS, measurable
from fairgenml.data._labels import Labels
from fairgenml.metrics._counts import divide, performance
from fairgenml.metrics._intervals import Tally, Z, central, confusion, ranged

PAIRED_PRIOR = 0.25  # rows for each outcome and pair of decisions: Jeffreys' half a row, split in two


def group_changes(grouping: Grouping, model: Output, baseline: Output) -> pd.DataFrame:
    """A person gains if the model gives them the favourable outcome and the baseline does not."""
    comparison, tally = grouping.comparison, grouping.tally(model.selected, baseline.selected)
    deserving, now, before = np.indices((2, 2, 2)).reshape(3, -1) == grouping.favours_positive
    weight, everyone, step = tally.weight.reshape(-1, 8), np.ones(8, bool), 1.0 * now - before

    def share(favoured: Array, among: Array) -> Array:
        return divide(weight @ (favoured & among), weight @ among)

    columns = group_sizes(grouping) | {
        "gained": grouping.people(weight @ (step > 0)),
        "lost": grouping.people(weight @ (step < 0)),
        "baseline_selection_rate": share(before, everyone),
        "selection_rate": share(now, everyone),
        **ranged("change", *_paired_difference(tally, step, everyone)),
        "in_dp": comparison.counted("selection_rate"),
    }
    if grouping.y is not None:
        columns |= {
            "baseline_opportunity": share(before, deserving),
            "opportunity": share(now, deserving),
            **ranged("opportunity_change", *_paired_difference(tally, step, deserving)),
            "in_opportunity_gap": comparison.counted("tpr" if grouping.favours_positive else "fpr"),
        }
    return pd.DataFrame(columns)


def _paired_difference(tally: Tally, step: Array, among: Array) -> tuple[Array, Array, Array]:
    """With Agresti and Min's interval. `step` is 1 for the kinds of row that gain, and -1 for those that lose."""
    weight, size = tally.weight.reshape(-1, 8) * among, tally.effective_size(step, among * 1.0)
    change, moved = (divide(weight @ each, weight.sum(axis=1)) for each in (step, np.abs(step)))
    centre = size * change / (size + 2)
    reach = Z * np.sqrt(size * moved + 1 - (size * change) ** 2 / (size + 2)) / (size + 2)
    return change, np.clip(centre - reach, -1, change), np.clip(centre + reach, change, 1)


def levelling_down(title: str, same_rate: pd.DataFrame, own_cut: pd.DataFrame | None, labels: Labels) -> str | None:
    """Say so where some clearly lost, and those at the bottom got nothing from it.

    Whether a gap closed is judged on `same_rate`, as in the rest of a report. The changes at the baseline's `own_cut`
    matter only if somebody uses that cut-off.
    """
    assumed, outcome, found = labels.favourable is None, labels.selected_outcome, []
    counted = own_cut[own_cut["in_dp"]] if own_cut is not None else same_rate[:0]
    if len(counted) > 1 and (counted["change"] < 0).all() and (counted["change_high"] < 0).any():
        found.append(f"fewer people of every group get {outcome} than under the baseline")
    deserving = "true positive rates" if assumed else "the share favoured among those with a favourable true outcome"
    for rate, change, included, gap in (
        ("selection_rate", "change", "in_dp", "selection rates"),
        ("opportunity", "opportunity_change", "in_opportunity_gap", deserving),
    )[: None if "opportunity" in same_rate else 1]:
        part = same_rate[same_rate[included] & ~too_few(same_rate)].set_index("group")
        before, now = part[f"baseline_{rate}"].dropna(), part[rate].dropna()
        closed = len(now) > 1 and np.ptp(now) < np.ptp(before) - 1e-12 and now.min() <= before.min()
        if closed and part[f"{change}_high"][top := before.idxmax()] < 0:
            found.append(
                f"the gap in {gap} closed only because a group was made worse off: {top!r} fell from "
                f"{before[top]:.1%} to {now[top]:.1%}, while the lowest rate went from {before.min():.1%} to "
                f"{now.min():.1%}"
            )
            break
    premise = f"if people want {outcome}: " if assumed else ""
    return f"By {title}, {premise}{'; and '.join(found)}." if found else None


def overall_changes(everyone: Grouping, model: Output, baseline: Output, rng: np.random.Generator) -> Json:
    """How many gained and lost, and the model's performance minus the baseline's, with paired intervals."""
    draws = everyone.tally(model.selected, baseline.selected).redraw(PAIRED_PRIOR, POSTERIOR_DRAWS, rng)[:, 0]
    now, before, rows = confusion(draws.sum(axis=3)), confusion(draws.sum(axis=2)), []
    for metric in measurable(("accuracy", "mcc", "tpr", "selection_rate"), everyone):
        change = np.subtract(*(performance(metric, each, everyone.favours_positive) for each in (now, before)))
        rows.append(paired_change(metric, change))
    [moved] = group_changes(everyone, model, baseline)[["gained", "lost"]].to_dict("records")
    return {"cost": rows, **moved}


def paired_change(metric: str, draws: Array) -> Json:
    """From the observed change, followed by its posterior draws."""
    low, high = central(draws[1:])
    return {"metric": metric, "change": draws[0], "low": np.minimum(low, draws[0]), "high": np.maximum(high, draws[0])}
