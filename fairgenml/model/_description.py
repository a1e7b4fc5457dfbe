"""A search as plain data, for a report. All its scores are the search's own estimates."""

from __future__ import annotations

from dataclasses import asdict

import numpy as np
import pandas as pd

from fairgenml._plain import strict
from fairgenml._types import Json
from fairgenml.metrics._bounds import parse_max_loss
from fairgenml.metrics._names import FROM_SCORES
from fairgenml.model._explanation import describe_pipeline, group_caveat, rows_kept
from fairgenml.model._fitted import Fitted
from fairgenml.model._record import Record

_MOST_POINTS = 1_500  # in a plot, beside the leaders


def describe_search(fitted: Fitted) -> Json:
    record, trials = fitted.record, fitted.trials
    scored = trials[trials["status"] == "ok"]
    shown = scored[scored["new_best"] | (np.arange(len(scored)) % max(len(scored) // _MOST_POINTS, 1) == 0)]
    return strict(
        {part: value for part, value in asdict(record).items() if part != "front"}
        | {
            "baseline": {name: getattr(record.baseline, name) for name in ("learner", "scores", "given")},
            "alarms": record.caveats,
            "pipeline": describe_pipeline(record),
            "caveat": group_caveat(record.winner.genome),
            "rows_kept": rows_kept(record.winner.genome),
            "statuses": trials["status"].value_counts().to_dict(),
            "progress": shown[["trial", "fitness", "new_best"]].to_dict("list"),
            "front": fitted.front[["error", "unfairness"]].to_dict("list"),
            "alternatives": _alternatives(record, shown) if record.baseline.ratios else None,
        }
    )


def describe_importances(fitted: Fitted, of_current: dict[str, float] | None = None) -> list[Json]:
    """Each column that the model or the baseline uses. Those of a user's baseline must be measured on rows."""
    of_baseline = of_current
    if fitted.current is None:
        of_baseline = dict(zip(fitted.baseline.names, fitted.baseline_importances.tolist(), strict=True))
    return [
        {"column": name, "model": share, "baseline": None if of_baseline is None else of_baseline.get(name, 0.0)}
        for name, share in zip(fitted.predictor.names, fitted.importances.tolist(), strict=True)
        if name in fitted.record.winner.genome["columns"] or (of_baseline and of_baseline.get(name))
    ]


def _alternatives(record: Record, trials: pd.DataFrame) -> Json:
    """Performance, by the first measure of `max_loss` or else AUC, and each group's ratio at the baseline's rate."""
    loss = next(iter(parse_max_loss(record.settings["max_loss"])), None)
    metric, baseline = loss.metric if loss else "auc", record.baseline
    column, groups = metric if metric in FROM_SCORES else f"{metric}_at_baseline_rate", list(baseline.ratios)
    model = record.winner.scores | record.winner.ratios
    return {
        "metric": metric,
        "limit": loss and loss.against(baseline.scores).limit,
        "baseline": {"performance": baseline.scores[metric]} | baseline.ratios,
        "model": {"performance": model.get(column)} | {group: model.get(group) for group in groups},
        "trials": trials.reindex(columns=[column, "constraints_met", *groups])
        .rename(columns={column: "performance"})
        .to_dict("list"),
    }
