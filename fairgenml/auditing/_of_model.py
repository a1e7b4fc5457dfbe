"""The audit of a fitted model: against its baseline, and with the story of its search."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import numpy as np

from fairgenml._errors import Remarks, listing
from fairgenml._plain import strict
from fairgenml._settings import restore_settings
from fairgenml._types import Array, Json
from fairgenml.auditing._audit import Audit
from fairgenml.auditing._grouping import Output
from fairgenml.auditing._numbers import compute
from fairgenml.auditing._people import People
from fairgenml.auditing._scope import Scope, gather
from fairgenml.data._copies import count_copies
from fairgenml.data._frames import as_series, indexed_like, names_columns, sensitive_table
from fairgenml.data._schema import encode
from fairgenml.data._training import fingerprint
from fairgenml.metrics._names import FAIRNESS, WITHOUT_OUTCOMES
from fairgenml.model._explanation import describe_pipeline, group_caveat, rows_kept
from fairgenml.model._fitted import Fitted

_ALL_SEEN = "the rows that the model was trained on"


def audit_model(
    fitted: Fitted, X: Any, y: Any, s: Any, scope: Scope, resamples: int, seed: int, rows_note: str | None
) -> Audit:
    record, predictor, remarks = fitted.record, fitted.predictor, Remarks()
    frame, target = predictor.frame(X), None if y is None else as_series(y, "y")
    s = record.data.attributes if s is None and scope.group_probabilities is None else s
    sensitive, bins = None, {}
    aligned = {"X": indexed_like(X, frame), "y": None if target is None else indexed_like(y, target)}
    if s is not None:
        sensitive = sensitive_table(s, frame)
        if not names_columns(s, frame):
            aligned["s"] = indexed_like(s, sensitive)
            if not hasattr(s, "keys") and sensitive.shape[1] == len(record.data.attributes):
                sensitive = sensitive.set_axis(record.data.attributes, axis=1)
        bins = {name: edges for name, edges in record.data.bins.items() if name in sensitive.columns}
    truth, least = None if target is None else predictor.labels.encode(target, "y"), record.settings["min_group_size"]
    people = gather(truth, predictor.labels, sensitive, scope, aligned, remarks, bins=bins, min_group_size=least)
    scores = predictor.probability(X, remarks)
    model = Output(predictor.rule.selects(scores), scores)

    baseline, columns = None, fitted.baseline.columns
    absent = [column.name for column in columns if column.name not in frame.columns]
    if absent:
        remarks.warn(
            f"There is no comparison with the baseline, which also needs the column(s) {', '.join(absent)}. Without "
            "them the audit also cannot tell whether the model has seen these rows."
        )
    else:
        scores = fitted.baseline.probability(X, remarks)
        baseline = Output(fitted.baseline.rule.selects(scores), scores)
        matrix, counted = encode(frame, columns, remarks), people.everyone.row
        if seen := _seen_in_training(fitted, matrix, people):
            rows_note = seen if seen == _ALL_SEEN or rows_note is None else f"{rows_note}; {seen}"
            remarks.alarm(f"These are {seen}, so the figures flatter it. Audit new rows.")
        if truth is not None and (copies := count_copies(matrix[counted], truth[counted], None)):
            remarks.alarm(
                f"{copies:,} of these rows are repeated copies of others, so the intervals are too narrow, and if they "
                "were oversampled the rates are wrong too. Drop the duplicates."
            )
    if record.data.clustered:
        remarks.alarm(
            "The model was fitted with groups=, but the audit's intervals take every row as independent. If these rows "
            "hold several for one person, the intervals are too narrow: audit one row for each."
        )
    inputs = frame[[name for name in predictor.names if name in frame.columns]]
    used = record.winner.genome["columns"]
    numbers = compute(
        people,
        model,
        baseline,
        remarks,
        frame=inputs,
        constraints=_own_constraints(fitted, people, remarks),
        used=used,
        resamples=resamples,
        seed=seed,
        rows_note=rows_note,
    )
    numbers["search"] = describe_search(fitted)
    return Audit(numbers, people, model)


def _own_constraints(fitted: Fitted, people: People, remarks: Remarks) -> Any:
    """The bounds that the model was searched under, as far as these rows can check them."""
    constraints = restore_settings(fitted.record.settings)["constraints"]
    same_attributes = set(people.levels) == set(fitted.record.data.attributes)

    def can_check(subject: Any) -> bool:
        metric, attribute = subject if isinstance(subject, tuple) else (subject, None)
        has_groups = metric not in FAIRNESS or (
            same_attributes if attribute is None else str(attribute) in people.levels
        )
        return has_groups and (people.y is not None or metric in WITHOUT_OUTCOMES)

    if unchecked := [subject for subject in constraints or {} if not can_check(subject)]:
        named = (f"{each[0]}[{each[1]}]" if isinstance(each, tuple) else each for each in unchecked)
        remarks.alarm(
            f"The model's bound on {listing(named)} was not checked. That takes the attributes that it was fitted "
            "with and, for any metric but selection rates, the outcomes."
        )
    return {subject: limit for subject, limit in (constraints or {}).items() if can_check(subject)}


def _seen_in_training(fitted: Fitted, matrix: Array, people: People) -> str | None:
    """Which rows these are, if the model has seen any. One of format 1 or 2 knows only all its rows, in their order."""
    if fitted.training_rows:
        share = fitted.training_rows.share_of(matrix[people.everyone.row])
    elif people.y is None or people.groups is None:
        return None
    else:
        share = fitted.record.data.fingerprint == fingerprint(fitted.baseline.columns, matrix, people.y, people.groups)
    if share > 0.995:
        return _ALL_SEEN
    return f"in part, about {share:.0%}, rows that the model was trained on" if share else None


def describe_search(fitted: Fitted) -> Json:
    """What the report tells of the search. All its scores are the search's own estimates."""
    record, trials = fitted.record, fitted.trials
    scored = trials[trials["status"] == "ok"]
    shown = scored[scored["new_best"] | (np.arange(len(scored)) % max(len(scored) // 1500, 1) == 0)]
    return strict(
        {part: value for part, value in asdict(record).items() if part != "front"}
        | {
            "baseline": {"learner": record.baseline.learner, "scores": record.baseline.scores},
            "alarms": record.caveats,
            "pipeline": describe_pipeline(record),
            "caveat": group_caveat(record.winner.genome),
            "rows_kept": rows_kept(record.winner.genome),
            "statuses": trials["status"].value_counts().to_dict(),
            "progress": shown[["trial", "fitness", "new_best"]].to_dict("list"),
            "front": fitted.front[["error", "unfairness"]].to_dict("list"),
        }
    )
