"""The audit of a fitted model: against its baseline, and with the story of its search."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import Remarks, listing
from fairgenml._plain import strict
from fairgenml._types import Array
from fairgenml.auditing._audit import Audit
from fairgenml.auditing._confirmation import confirm
from fairgenml.auditing._grouping import Output
from fairgenml.auditing._inherited import own_bounds, own_metrics, own_unknowns, with_own_references
from fairgenml.auditing._numbers import compute
from fairgenml.auditing._people import People
from fairgenml.auditing._scope import Scope, gather
from fairgenml.data._arrow import is_arrow_table
from fairgenml.data._copies import count_copies
from fairgenml.data._frames import as_series, has_names, indexed_like, names_columns, sensitive_table
from fairgenml.data._schema import encode
from fairgenml.data._training_data import fingerprint
from fairgenml.metrics._fitness import Term
from fairgenml.model._current import ScoreColumn
from fairgenml.model._description import describe_importances, describe_search
from fairgenml.model._fitted import Fitted
from fairgenml.model._importances import importances_of_current
from fairgenml.model._predictor import Predictor

_ALL_SEEN = "the rows that the model was trained on"


def audit_model(
    fitted: Fitted,
    X: Any,
    y: Any,
    s: Any,
    scope: Scope,
    own: Sequence[Term],
    resamples: int,
    seed: int,
    rows_note: str | None,
) -> Audit:
    record, predictor, remarks = fitted.record, fitted.predictor, Remarks()
    recorded = record.data.attributes[: -1 if record.data.probable else None]
    by_default = recorded if s is None and (scope.group_probabilities is None or record.data.probable) else []
    table, frame = _tables(fitted, X, s, by_default, remarks)
    target = None if y is None else as_series(y, "y")
    if by_default:
        s, table = by_default, frame
    sensitive, bins = None, {}
    aligned = {"X": indexed_like(X, frame), "y": None if target is None else indexed_like(y, target)}
    if s is not None:
        sensitive = sensitive_table(s, table)
        if not names_columns(s, table):
            aligned["s"] = indexed_like(s, sensitive)
            if not _has_own_names(s, sensitive, recorded) and sensitive.shape[1] == len(recorded):
                sensitive = sensitive.set_axis(recorded, axis=1)
        bins = {name: edges for name, edges in record.data.bins.items() if name in sensitive.columns}
    truth, least = None if target is None else predictor.labels.encode(target, "y"), record.settings["min_group_size"]
    scope, costs = own_unknowns(record, scope, sensitive), record.settings.get("error_costs")
    people = gather(
        truth, predictor.labels, sensitive, scope, aligned, remarks, bins=bins, min_group_size=least, error_costs=costs
    )
    people = with_own_references(record, people, remarks) if scope.reference is None else people
    model = _output(predictor, frame, remarks)

    columns, seen = fitted.baseline.columns, None
    absent = [column.name for column in columns if column.name not in frame.columns]
    baseline = _baseline_output(fitted, X, frame, people, absent, remarks)
    if not absent:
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
    of_current = None if baseline is None else _importances_of_current(fitted, X, frame, remarks)
    inputs = frame[[name for name in predictor.names if name in frame.columns]]
    used = record.winner.genome["columns"]
    numbers = compute(
        people,
        model,
        baseline,
        remarks,
        frame=inputs,
        bounds=own_bounds(record, people, baseline is not None, remarks),
        own=own_metrics(record, people, own, remarks),
        used=used,
        resamples=resamples,
        seed=seed,
        rows_note=rows_note,
    )
    numbers["search"] = describe_search(fitted)
    numbers["importances"] = describe_importances(fitted, of_current)
    if record.baseline.given:
        numbers["confirmation"] = strict(confirm(record, people, model, None if seen else baseline, numbers["bounds"]))
    return Audit(numbers, people, model)


def _tables(
    fitted: Fitted, X: Any, s: Any, attributes: list[str], remarks: Remarks
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """X under its own names, and with the model's for the `attributes` and all that it or its baseline reads."""
    inputs = fitted.predictor.inputs
    needed = [column.name for column in (*inputs.columns, *fitted.baseline.columns)] + attributes
    named = [s] if isinstance(s, str) else s if isinstance(s, list | tuple) else []
    table = inputs.table(X, remarks, {*needed, *(name for name in named if isinstance(name, str))})
    return table, inputs.renamed(table, needed, remarks)


def _has_own_names(s: Any, sensitive: pd.DataFrame, recorded: list[str]) -> bool:
    """If not, its columns are the model's attributes in their order."""
    return hasattr(s, "keys") or is_arrow_table(s) or (has_names(s) and sensitive.columns.isin(recorded).any())


def _output(predictor: Predictor, frame: pd.DataFrame, remarks: Remarks) -> Output:
    """The frame has the model's names by now, even if it was fitted on an array."""
    scores = predictor.probability_of(predictor.inputs._replace(named=True).encode(frame, remarks)[0])
    return Output(predictor.rule.selects(scores), scores)


def _baseline_output(
    fitted: Fitted, X: Any, frame: pd.DataFrame, people: People, absent: list[str], remarks: Remarks
) -> Output | None:
    """`absent` are the columns of the fit that X lacks."""
    unseen = "cannot tell whether the model has seen these rows"
    if fitted.current is None and absent:
        remarks.warn(
            f"There is no comparison with the baseline, which also needs the column(s) {', '.join(absent)}. Without "
            f"them the audit also {unseen}."
        )
        return None
    if fitted.current is None:
        return _output(fitted.baseline, frame, remarks)
    if absent:
        remarks.warn(f"Without the column(s) {listing(absent)}, the audit {unseen}.")
    try:
        scores, selected = fitted.current.output(X)
    except Exception as error:  # a user's classifier may raise anything
        remarks.alarm(f"There is no comparison with your baseline, which could not score these rows. {error}")
        return None
    if people.scores_fall(Output(selected, scores)):
        remarks.alarm(
            "There is no comparison with your baseline, whose scores or decisions run the other way on these rows "
            "than in fit. Give them as they were there."
        )
        return None
    return Output(selected, scores)


def _importances_of_current(fitted: Fitted, X: Any, frame: pd.DataFrame, remarks: Remarks) -> dict[str, float] | None:
    """Only a classifier has any: a column of scores does not show what they came from."""
    current = fitted.current
    if current is None or isinstance(current.source, ScoreColumn) or not isinstance(X, pd.DataFrame | np.ndarray):
        return None
    try:
        return dict(zip(frame.columns, importances_of_current(current, X).tolist(), strict=True))
    except Exception as error:  # a user's classifier may raise anything
        remarks.notice(f"Your baseline's importances are left out, since it could not score shuffled columns: {error}")
        return None


def _seen_in_training(fitted: Fitted, matrix: Array, people: People) -> str | None:
    """Which rows these are, if the model has seen any. One without a sketch knows only all its rows, in their order."""
    if fitted.training_rows:
        share = fitted.training_rows.share_of(matrix[people.everyone.row])
    elif people.y is None or people.groups is None:
        return None
    else:
        share = fitted.record.data.fingerprint == fingerprint(fitted.baseline.columns, matrix, people.y, people.groups)
    if share > 0.995:
        return _ALL_SEEN
    return f"in part, about {share:.0%}, rows that the model was trained on" if share else None
