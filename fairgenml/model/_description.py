"""A search as plain data, for a report. All its scores are the search's own estimates."""

from __future__ import annotations

from dataclasses import asdict

import numpy as np
import pandas as pd
from scipy.special import logit

from fairgenml._plain import strict
from fairgenml._types import Json
from fairgenml.metrics._bounds import parse_max_loss
from fairgenml.metrics._names import FROM_SCORES
from fairgenml.model._alternatives import alternatives_table, column_effects_table, nearest_in_words
from fairgenml.model._effects import MEANS, effects_in_words, in_steps, in_words, method_of
from fairgenml.model._explanation import (
    describe_pipeline,
    group_caveat,
    readability_in_words,
    rows_kept,
    stability_in_words,
)
from fairgenml.model._fitted import Fitted

_MOST_POINTS = 1_500  # in a plot, beside the leaders
_MOST_EFFECTS = 12  # columns in a plot


def describe_search(fitted: Fitted) -> Json:
    record, trials = fitted.record, fitted.trials
    scored = trials[trials["status"] == "ok"]
    shown = scored[scored["new_best"] | (np.arange(len(scored)) % max(len(scored) // _MOST_POINTS, 1) == 0)]
    return strict(
        {part: value for part, value in asdict(record).items() if part not in ("front", "without_column")}
        | {
            "baseline": {name: getattr(record.baseline, name) for name in ("learner", "scores", "given")},
            "alarms": record.caveats,
            "pipeline": describe_pipeline(record),
            "caveat": group_caveat(record.winner.genome),
            "rows_kept": rows_kept(record.winner.genome),
            "statuses": trials["status"].value_counts().to_dict(),
            "progress": shown[["trial", "fitness", "new_best"]].to_dict("list"),
            "front": fitted.front[: record.on_front][["error", "unfairness"]].to_dict("list"),
            "alternatives": _alternatives(fitted, shown) if record.baseline.ratios else None,
            "column_effects": column_effects_table(fitted).reset_index().to_dict("records"),
            "nearest": nearest_in_words(record),
            "readability": readability_in_words(record),
            "stability": stability_in_words(record),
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


def describe_effects(fitted: Fitted) -> Json:
    """The columns that the model leans on most, in steps; and the whole table, if the model is one."""
    predictor, method = fitted.predictor, method_of(fitted.predictor)
    used = {column.name for column in predictor.columns}
    names = [predictor.names[each] for each in np.argsort(-fitted.importances, kind="stable")]
    names = [name for name in names if name in used][:_MOST_EFFECTS]
    drawn = [
        {
            "column": column.name,
            "values": list(map(in_words, values)),
            "edges": [in_words(each.right) for each in values if isinstance(each, pd.Interval)][:-1],
            "categorical": column.kind == "category",
            "log_odds": log_odds,
        }
        for column, values, log_odds in sorted(
            in_steps(predictor, names)[1], key=lambda each: names.index(each[0].name)
        )
    ]
    table = None if method == MEANS else effects_in_words(predictor).to_dict("records")
    found = {"method": method, "positive": predictor.labels.names[1], "cut": logit(predictor.threshold)}
    return strict(found | {"columns": len(used), "drawn": drawn, "table": table})


def _alternatives(fitted: Fitted, trials: pd.DataFrame) -> Json:
    """Performance, by the first measure of `max_loss` or else AUC, and each group's ratio at the baseline's rate."""
    record = fitted.record
    loss = next(iter(parse_max_loss(record.settings["max_loss"])), None)
    metric, baseline = loss.metric if loss else "auc", record.baseline
    column, groups = metric if metric in FROM_SCORES else f"{metric}_at_baseline_rate", list(baseline.ratios)
    model = record.winner.scores | record.winner.ratios
    return {
        "metric": metric,
        "same_rate": baseline.ratios == baseline.matched_ratios,  # whether the table's points are at the trials' rate
        "table": alternatives_table(fitted).reset_index().to_dict("records") if record.alternatives else [],
        "limit": loss and loss.against(baseline.scores).limit,
        "baseline": {"performance": baseline.scores[metric]} | baseline.ratios,
        "model": {"performance": model.get(column, model[metric])} | {group: model.get(group) for group in groups},
        "trials": trials.reindex(columns=[column, "constraints_met", *groups])
        .rename(columns={column: "performance"})
        .to_dict("list"),
    }
