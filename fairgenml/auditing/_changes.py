"""Who gained and who lost against a baseline, on the same rows."""

from __future__ import annotations

import numpy as np
import pandas as pd

from fairgenml._types import Array, Json
from fairgenml.auditing._intervals import Z, central
from fairgenml.auditing._summary import POSTERIOR_DRAWS
from fairgenml.data._labels import Labels
from fairgenml.metrics._counts import Counts, divide, performance
from fairgenml.metrics._decisions import Decisions


def group_changes(model: Decisions, baseline: Decisions, attribute: str | None) -> pd.DataFrame:
    """A person gains if the model gives them the favourable outcome and the baseline does not."""
    comparison, favours_positive = model.comparison(attribute), model.labels.favours_positive
    now, before = model.selected == favours_positive, baseline.selected == favours_positive
    moves = Counts.of(before, now, model.groups.cell, model.groups.n_cells).merged(comparison.membership)
    gained, lost, rows = moves.fp, moves.positives - moves.tp, moves.rows
    # Agresti and Min's interval for a difference of paired proportions
    centre = (gained - lost) / (rows + 2)
    reach = Z * np.sqrt(gained + lost + 1 - (gained - lost) ** 2 / (rows + 2)) / (rows + 2)
    change = (gained - lost) / rows
    table = pd.DataFrame(
        {
            "group": model.groups.partition(attribute).names,
            "rows": rows.astype(int),
            "gained": gained.astype(int),
            "lost": lost.astype(int),
            "baseline_selection_rate": moves.positives / rows,
            "selection_rate": (moves.tp + moves.fp) / rows,
            "change": change,
            "change_low": np.clip(centre - reach, -1, change),
            "change_high": np.clip(centre + reach, change, 1),
        }
    )
    for prefix, decisions in (("baseline_", baseline), ("", model)):
        counts = decisions.counts().merged(comparison.membership).toward(favours_positive)
        table[f"{prefix}opportunity"] = divide(*counts.fraction("tpr"))
    table["in_dp"] = comparison.counted("selection_rate")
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
    for rate, included, gap in (
        ("selection_rate", "in_dp", "selection rates"),
        ("opportunity", "in_opportunity_gap", deserving),
    ):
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


def performance_changes(model: Decisions, baseline: Decisions, rng: np.random.Generator) -> list[Json]:
    """The model's performance minus the baseline's, with intervals that use the pairing of their decisions."""
    cells = np.bincount(4 * model.y + 2 * baseline.selected + model.selected, minlength=8)
    draws = np.vstack([cells, rng.dirichlet(cells + 0.25, POSTERIOR_DRAWS) * cells.sum()]).reshape(-1, 2, 2, 2)

    def measure(metric: str, other_axis: int) -> Array:
        table = draws.sum(axis=other_axis)
        counts = Counts(table[:, 1, 1], table[:, 0, 1], table[:, 1].sum(axis=1), table[:, 0].sum(axis=1))
        return performance(metric, counts, model.labels.favours_positive)

    rows = []
    for metric in ("accuracy", "mcc", "tpr", "selection_rate"):
        change = measure(metric, 2) - measure(metric, 3)
        low, high = central(change[1:])
        rows.append({"metric": metric, "change": change[0], "low": min(change[0], low), "high": max(change[0], high)})
    return rows
