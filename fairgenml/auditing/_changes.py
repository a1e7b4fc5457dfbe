"""Who gained and who lost against a baseline, on the same rows."""

from __future__ import annotations

import numpy as np
import pandas as pd

from fairgenml._types import Array, Json
from fairgenml.auditing._grouping import Grouping, Output, confusion
from fairgenml.auditing._intervals import Z, central
from fairgenml.auditing._summary import POSTERIOR_DRAWS, measurable
from fairgenml.data._labels import Labels
from fairgenml.metrics._counts import divide, performance
from fairgenml.metrics._weighted import effective_size, redraw

PAIRED_PRIOR = 0.25  # rows for each outcome and pair of decisions: Jeffreys' half a row, split in two


def group_changes(grouping: Grouping, model: Output, baseline: Output) -> pd.DataFrame:
    """A person gains if the model gives them the favourable outcome and the baseline does not."""
    comparison, favours_positive = grouping.comparison, grouping.favours_positive
    paired = grouping.tables(model.selected, baseline.selected)
    weight, square = (each.sum(axis=1).reshape(-1, 4)[:, :: 1 if favours_positive else -1] for each in paired)
    (_, lost, gained, both), total = weight.T, weight.sum(axis=1)
    change, moved = divide(gained - lost, total), divide(gained + lost, total)
    # Agresti and Min's interval for a difference of paired proportions
    size = effective_size(weight, square, np.array([0.0, -1.0, 1.0, 0.0]))
    centre = size * change / (size + 2)
    reach = Z * np.sqrt(size * moved + 1 - (size * change) ** 2 / (size + 2)) / (size + 2)
    table = pd.DataFrame(
        {
            "group": grouping.names,
            "rows": grouping.shown_rows,
            "gained": grouping.people(gained),
            "lost": grouping.people(lost),
            "baseline_selection_rate": divide(lost + both, total),
            "selection_rate": divide(gained + both, total),
            "change": change,
            "change_low": np.clip(centre - reach, -1, change),
            "change_high": np.clip(centre + reach, change, 1),
            "in_dp": comparison.counted("selection_rate"),
        }
    )
    if grouping.y is not None:
        for prefix, other_axis in (("baseline_", 2), ("", 3)):
            counts = confusion(paired[0].sum(axis=other_axis)).toward(favours_positive)
            table.insert(table.shape[1] - 1, f"{prefix}opportunity", divide(*counts.fraction("tpr")))
        table["in_opportunity_gap"] = comparison.counted("tpr" if favours_positive else "fpr")
    return table


def levelling_down(changes: pd.DataFrame, title: str, labels: Labels) -> str | None:
    """Say so where a gap closed and those at the bottom got nothing from it."""
    assumed, outcome = labels.favourable is None, labels.selected_outcome
    counted, notices = changes[changes["in_dp"]], []
    if len(counted) > 1 and (counted["change"] < 0).all():
        notices.append(
            f"fewer people of every group get {outcome} than under the baseline, which can shrink a gap "
            "without helping anyone"
        )
    deserving = "true positive rates" if assumed else "the share favoured among those with a favourable true outcome"
    gaps = [("selection_rate", "in_dp", "selection rates"), ("opportunity", "in_opportunity_gap", deserving)]
    for rate, included, gap in (each for each in gaps if each[0] in changes):
        part = changes[changes[included]].set_index("group")
        before, now = part[f"baseline_{rate}"].dropna(), part[rate].dropna()
        if len(now) > 1 and np.ptp(now) < np.ptp(before) - 1e-12 and now.min() <= before.min():
            top = before.idxmax()
            notices.append(
                f"the gap in {gap} closed only because a group was made worse off: {top!r} fell from "
                f"{before[top]:.1%} to {now[top]:.1%}, while the lowest rate went from {before.min():.1%} to "
                f"{now.min():.1%}"
            )
            break
    premise = f"if people want {outcome}: " * assumed
    return f"By {title}, {premise}{'; and '.join(notices)}." if notices else None


def performance_changes(everyone: Grouping, model: Output, baseline: Output, rng: np.random.Generator) -> list[Json]:
    """The model's performance minus the baseline's, with intervals that use the pairing of their decisions."""
    draws = redraw(*everyone.tables(baseline.selected, model.selected), PAIRED_PRIOR, POSTERIOR_DRAWS, rng)[:, 0]
    now, before, rows = confusion(draws.sum(axis=2)), confusion(draws.sum(axis=3)), []
    for metric in measurable(("accuracy", "mcc", "tpr", "selection_rate"), everyone):
        change = np.subtract(*(performance(metric, each, everyone.favours_positive) for each in (now, before)))
        rows.append(paired_change(metric, change))
    return rows


def paired_change(metric: str, draws: Array) -> Json:
    """From the observed change, followed by its posterior draws."""
    low, high = central(draws[1:])
    return {"metric": metric, "change": draws[0], "low": np.minimum(low, draws[0]), "high": np.maximum(high, draws[0])}
