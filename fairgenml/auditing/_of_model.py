"""The audit of a fitted model: with the settings of its fit, against its baseline, and with what its search found."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._plain import strict
from fairgenml._settings import restore_settings
from fairgenml._types import Array, Json
from fairgenml.auditing._audit import Audit
from fairgenml.auditing._baseline import confirm
from fairgenml.auditing._compute import compute
from fairgenml.auditing._grouping import Output
from fairgenml.auditing._people import People, Scope, gather
from fairgenml.auditing._summary import Options
from fairgenml.data._clusters import joined
from fairgenml.data._copies import first_copies
from fairgenml.data._frames import as_series, has_names, indexed_like, is_arrow_table, names_columns, sensitive_table
from fairgenml.data._groups import PROBABLE, unknown_values
from fairgenml.data._schema import encode
from fairgenml.data._training import with_small_groups_unnamed
from fairgenml.data._training_data import fingerprint
from fairgenml.data._values import FEWEST_PEOPLE, Levels
from fairgenml.metrics._bounds import Bound, parse_constraints, parse_max_loss
from fairgenml.metrics._definitions import FAIRNESS, ON_FAVOURABLE, WITHOUT_OUTCOMES
from fairgenml.metrics._fitness import Term
from fairgenml.model._current import ScoreColumn, importances_of_current
from fairgenml.model._effects import describe_effects
from fairgenml.model._explanation import describe_importances, describe_search
from fairgenml.model._fitted import Fitted, Record
from fairgenml.model._influence import rows_to_explain
from fairgenml.model._predictor import Predictor
from fairgenml.model._reasons import BLANK, Reasons, Wording, wording_of

_ALL_SEEN = "the rows that the model was trained on"
_QUOTED = re.compile(r"""(?<!\w)('(\\.|[^'\\])*'|"(\\.|[^"\\])*")""")  # as repr writes text
_TOP_REASONS, _MOST_EXPLAINED = 4, 1_000  # reasons that are counted for a refused row, and such rows


def audit_model(
    fitted: Fitted,
    X: Any,
    y: Any,
    s: Any,
    scope: Scope,
    own_metrics: Sequence[Term],
    resamples: int,
    seed: int,
    rows_note: str | None,
    wording: Any,
) -> Audit:
    record, predictor, remarks = fitted.record, fitted.predictor, Remarks()
    if wording is not None and predictor.labels.favourable is None:
        raise InputError("wording is for reasons, which need the outcome that people want. Fit with favourable_label.")
    wording = wording_of(predictor, wording, remarks)
    frame, people = _read_rows(fitted, X, y, s, scope, remarks)
    model = _output(predictor, frame, remarks)

    absent = [column.name for column in fitted.baseline.columns if column.name not in frame.columns]
    as_in_fit, seen = _as_in_fit(predictor, X, frame), None
    baseline = _baseline_output(fitted, as_in_fit, frame, people, absent, remarks)
    if not absent:
        matrix = encode(frame, fitted.baseline.columns, remarks)
        if seen := _seen_in_training(fitted, matrix, people):
            rows_note = seen if seen == _ALL_SEEN or rows_note is None else f"{rows_note}; {seen}"
            remarks.alarm(f"These are {seen}, so the figures flatter it. Audit new rows.")
        people = _with_copies_joined(people, matrix, remarks)
    of_current = None if baseline is None else _importances_of_current(fitted, as_in_fit, remarks)

    settings = restore_settings(record.settings)
    bounds = parse_constraints(settings["constraints"], record.data.attributes)
    bounds += parse_max_loss(settings.get("max_loss"))
    unchecked = _unchecked(bounds, record, people, baseline is not None, remarks)
    numbers = compute(
        people,
        model,
        baseline,
        Options(resamples, seed, _measurable(own_metrics, record, people, remarks)),
        remarks,
        bounds=bounds,
        rows_note=rows_note,
        X=frame[[name for name in predictor.names if name in frame.columns]],
        used_columns=record.winner.genome["columns"],
        unchecked=unchecked,
        baseline_in_use=record.baseline.given,
    )
    numbers["search"] = describe_search(fitted)
    numbers["importances"] = describe_importances(fitted, of_current)
    numbers["effects"] = describe_effects(fitted)
    numbers["reasons"] = strict(_count_reasons(predictor, frame, people, model, wording))
    if record.baseline.given:
        on_new_rows = None if seen else baseline
        evidence = confirm(record.winner.gain, record.data.attributes, people, model, on_new_rows, numbers)
        numbers["confirmation"] = strict(evidence)
    return Audit(numbers, people, model)


def _read_rows(fitted: Fitted, X: Any, y: Any, s: Any, scope: Scope, remarks: Remarks) -> tuple[pd.DataFrame, People]:
    """X under the model's names for its columns, and who is audited. What the user leaves out is as in `fit`."""
    record, labels = fitted.record, fitted.predictor.labels
    recorded = record.data.attributes[:-1] if record.data.probable else record.data.attributes
    by_default = recorded if s is None and (scope.group_probabilities is None or record.data.probable) else []
    table, frame = _tables(fitted, X, s, by_default, remarks)
    if by_default:
        s, table = by_default, frame
    target = None if y is None else as_series(y, "y")
    aligned = {"X": indexed_like(X, frame), "y": None if target is None else indexed_like(y, target)}
    sensitive, bins = None, {}
    if s is not None:
        sensitive = sensitive_table(s, table)
        if not names_columns(s, table):
            aligned["s"] = indexed_like(s, sensitive)
            if not _names_attributes(s, sensitive, recorded) and sensitive.shape[1] == len(recorded):
                sensitive = sensitive.set_axis(recorded, axis=1)
        bins = {name: edges for name, edges in record.data.bins.items() if name in sensitive.columns}
    people = gather(
        None if target is None else labels.encode(target, "y"),
        labels,
        sensitive,
        replace(
            scope,
            reference=None,  # until small groups have lost their names
            unknown=_unknown(record, scope, sensitive),
            sample_weight=_sample_weight(record, scope.sample_weight),
            groups=_persons(record, frame, remarks) if scope.groups is None else scope.groups,
        ),
        aligned,
        remarks,
        bins=bins,
        min_group_size=record.settings["min_group_size"],
        error_costs=record.settings.get("error_costs"),
    )
    if groups := people.groups:  # a model's report travels with the model
        people = replace(people, groups=with_small_groups_unnamed(groups, groups, people.person, bins))
    reference = _references(record, people, remarks) if scope.reference is None else scope.reference
    return frame, people.with_references(reference, remarks)


def _tables(
    fitted: Fitted, X: Any, s: Any, attributes: list[str], remarks: Remarks
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """X under its own names, and with the model's for the `attributes` and all that it or its baseline reads."""
    inputs = fitted.predictor.inputs
    needed = [column.name for column in (*inputs.columns, *fitted.baseline.columns)] + attributes
    needed += inputs.names if fitted.current else []
    named = [s] if isinstance(s, str) else s if isinstance(s, list | tuple) else []
    table = inputs.table(X, remarks, {*needed, *(name for name in named if isinstance(name, str))})
    return table, inputs.renamed(table, needed, remarks)


def _names_attributes(s: Any, sensitive: pd.DataFrame, recorded: list[str]) -> bool:
    """Whether `s` names its columns. If not, they are the model's attributes in their order."""
    return hasattr(s, "keys") or is_arrow_table(s) or (has_names(s) and sensitive.columns.isin(recorded).any())


def _unknown(record: Record, scope: Scope, sensitive: pd.DataFrame | None) -> Any:
    """Of the fit's unknown values only those that occur, since new rows need not have them all."""
    unknown = record.settings.get("unknown")
    if scope.unknown is not None or unknown is None:
        return scope.unknown
    values = {} if sensitive is None else {str(name): Levels.of(column).values for name, column in sensitive.items()}
    if scope.group_probabilities is not None:
        values[PROBABLE] = list(getattr(scope.group_probabilities, "columns", scope.group_probabilities))
    if isinstance(unknown, Mapping):
        unknown = {name: each for name, each in unknown.items() if name in values}
    return unknown_values(unknown, values)


def _sample_weight(record: Record, given: Any) -> Any:
    """A weight of 1 for all rows asks for an unweighted audit."""
    if given is None and record.data.weighted:
        raise InputError(
            "The model was fitted with sample_weight, so an audit without would describe other people. Pass these "
            "rows' sample_weight, or sample_weight=1 if each row is to count once."
        )
    return None if isinstance(given, Real) and given == 1 else given


def _persons(record: Record, frame: pd.DataFrame, remarks: Remarks) -> Array | None:
    """From the column of X that told the search each row's person. A blank in it is nobody else's."""
    if name := next((name for name in frame if record.data.withheld.get(name) == "groups"), None):
        remarks.notice(f"Rows that share a value of {name!r} are taken as one person's, as in fit.")
        codes = Levels.of(frame[name]).codes
        return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
    if record.data.clustered:
        remarks.alarm(
            "In fit some persons had several rows, but this audit takes every row as another's. If that is not so, "
            "its intervals are too narrow: name each row's person in groups=."
        )
    return None


def _references(record: Record, people: People, remarks: Remarks) -> dict[str, str]:
    """The fit's reference groups. One that these rows lack, or have too few of, gives way to the highest rate."""
    usable = {attribute: group for attribute, group in record.data.references.items() if attribute in people.levels}
    for attribute, group in list(usable.items()):
        try:
            people.with_references({attribute: group}, remarks)
        except InputError as error:
            remarks.alarm(f"Ratios by {attribute} are against the highest rate, unlike the search's. {error}")
            del usable[attribute]
    return usable


def _output(predictor: Predictor, frame: pd.DataFrame, remarks: Remarks) -> Output:
    """The frame has the model's names by now, even if it was fitted on an array."""
    scores = predictor.probability_of(predictor.inputs._replace(named=True).encode(frame, remarks)[0])
    return Output(predictor.rule.selects(scores), scores)


def _as_in_fit(predictor: Predictor, X: Any, frame: pd.DataFrame) -> Any:
    """For the user's baseline: the columns that `fit` was given, in their order, and in X's own kind of table."""
    names = [name for name in predictor.names if name in frame.columns]
    if not predictor.inputs.named or (has_names(X) and list(map(str, getattr(X, "column_names", X.columns))) == names):
        return X
    if isinstance(X, pd.DataFrame):
        own = dict(zip(map(str, X.columns), X.columns, strict=True))  # a label need not be text
        return frame[names].set_axis([own.get(name, name) for name in names], axis=1)
    if is_arrow_table(X) and hasattr(X, "select") and set(names) <= set(getattr(X, "column_names", None) or X.columns):
        return X.select(names)
    return X if isinstance(X, np.ndarray) else frame[names]


def _baseline_output(
    fitted: Fitted, X: Any, frame: pd.DataFrame, people: People, absent: list[str], remarks: Remarks
) -> Output | None:
    """`absent` are the columns of the fit that X lacks."""
    if absent:
        columns = listing(absent)
        lacking = f"Without the column(s) {columns}, the audit cannot tell whether the model has seen these rows"
        if fitted.current is None:
            remarks.warn(f"{lacking}, and there is no comparison with the baseline.")
            return None
        remarks.notice(f"{lacking}.")
    if fitted.current is None:
        return _output(fitted.baseline, frame, remarks)
    try:
        scores, selected = fitted.current.output(X)
    except Exception as error:  # a user's classifier may raise anything
        cause = _without_values(error, fitted)
    else:
        output = Output(selected, scores, rescaled=not fitted.current.gives_probabilities)
        if not people.scores_fall(output):
            return output
        cause = "Its scores or decisions run the other way than in fit. Give them as they were there."
    remarks.alarm(f"There is no comparison with your baseline, which could not score these rows. {cause}")
    return None


def _without_values(error: Exception, fitted: Fitted) -> str:
    """An error may quote a value from a person's row, which must not reach a report."""
    if not isinstance(error, InputError):
        return f"It raised {type(error).__name__}; baseline_pipeline_.predict(X) shows why."
    if not isinstance(getattr(fitted.current, "source", None), ScoreColumn):
        return str(error)
    known = set(map(repr, [*fitted.predictor.names, *fitted.predictor.labels.names]))
    return _QUOTED.sub(lambda found: found[0] if found[0] in known else "…", str(error))


def _importances_of_current(fitted: Fitted, X: Any, remarks: Remarks) -> dict[str, float] | None:
    """Only a classifier has any: a column of scores does not show what they came from."""
    current = fitted.current
    if current is None or isinstance(current.source, ScoreColumn) or not isinstance(X, pd.DataFrame | np.ndarray):
        return None
    named = fitted.predictor.inputs.named and isinstance(X, pd.DataFrame)
    names = map(str, pd.DataFrame(X).columns) if named else fitted.predictor.names
    try:
        return dict(zip(names, importances_of_current(current, X).tolist(), strict=True))
    except Exception as error:  # a user's classifier may raise anything
        cause = type(error).__name__
        remarks.notice(f"Your baseline's importances are left out, since it raised {cause} on shuffled columns.")
        return None


def _seen_in_training(fitted: Fitted, matrix: Array, people: People) -> str | None:
    """In words, which of these rows the model was trained on, if any.

    A model with no sketch of its training rows recognises only the whole table, in its order.
    """
    if fitted.training_rows:
        share = fitted.training_rows.share_of(matrix[people.everyone.row])
    elif not people.has_outcomes or people.groups is None:
        return None
    else:
        share = fitted.record.data.fingerprint == fingerprint(fitted.baseline.columns, matrix, people.y, people.groups)
    if share > 0.995:
        return _ALL_SEEN
    return f"in part, about {share:.0%}, rows that the model was trained on" if share else None


def _with_copies_joined(people: People, matrix: Array, remarks: Remarks) -> People:
    """Rows that are copies of each other count as one person's."""
    counted, person = people.everyone, np.arange(len(people))
    if not people.has_outcomes or (originals := first_copies(matrix[counted.row], counted.y, counted.person)) is None:
        return people
    person[counted.row] = counted.row[originals]
    remarks.alarm(
        f"{(person != np.arange(len(people))).sum():,} of these rows are repeated copies of others, which the "
        "intervals allow for. If they were oversampled, the rates are wrong: drop the duplicates."
    )
    return people.with_persons(joined(people.person, person))


def _unchecked(
    bounds: list[Bound], record: Record, people: People, has_baseline: bool, remarks: Remarks
) -> dict[Bound, str]:
    """The bounds that these rows cannot be held to, each with the reason."""
    found = {}
    for bound in bounds:
        lacks = {
            "the attributes of the fit": bound.metric in FAIRNESS and not _has_groups(record, people, bound.attribute),
            "the outcomes": not people.has_outcomes and bound.metric not in WITHOUT_OUTCOMES,
            "the baseline's decisions": not has_baseline and bound.from_baseline is not None,
            "a fit with favourable_label": people.labels.favourable_is_open and bound.metric in ON_FAVOURABLE,
        }
        if any(lacks.values()):
            found[bound] = f"it needs {' and '.join(filter(lacks.get, lacks))}"
    if found:
        subjects, reasons = dict.fromkeys(bound.subject for bound in found), dict.fromkeys(found.values())
        remarks.alarm(
            f"The model's bound on {listing(subjects)} was not checked, and so is not met: {'; '.join(reasons)}."
        )
    return found


def _measurable(terms: Sequence[Term], record: Record, people: People, remarks: Remarks) -> list[Term]:
    """Of the user's functions, those that these rows can be given to."""

    def can_measure(term: Term) -> bool:
        if not people.has_outcomes or (term.fairness and not _has_groups(record, people, term.attribute)):
            return False
        grouping = people.grouping(term.attribute) if term.fairness else people.everyone
        return term.takes_weights or not grouping.weighted

    measured = list(filter(can_measure, terms))
    if left := [name for name in record.own_metrics if all(name != term.subject for term in measured)]:
        remarks.notice(
            f"Your own metric {listing(left)} was not measured. That takes the outcomes, the attributes of the fit, a "
            "sample_weight argument if rows are weighted, and the function itself, which a loaded model gets back "
            "through set_params."
        )
    return measured


def _has_groups(record: Record, people: People, attribute: str | None) -> bool:
    return set(people.levels) == set(record.data.attributes) if attribute is None else attribute in people.levels


def _count_reasons(
    predictor: Predictor, frame: pd.DataFrame, people: People, model: Output, wording: Wording
) -> Json | None:
    """How often the model gives each reason to a sample of the rows that it refuses.

    None unless it knows which outcome people want, and refuses more than a few.
    """
    labels = predictor.labels
    refused = np.flatnonzero((model.selected != labels.favours_positive) & (people.weights > 0))
    if labels.favourable is None or len(refused) < FEWEST_PEOPLE:
        return None
    most = min(rows_to_explain(predictor.members_and_shift), _MOST_EXPLAINED)
    rows = np.random.default_rng(0).permutation(refused)[:most]
    # The frame has the model's names by now, and may have more columns than an array that it was fitted on.
    X = frame.iloc[rows] if predictor.named else frame.iloc[rows][predictor.names]
    silent = Remarks(silent=True)  # and no check of the batch, since refused rows are unlike the usual ones
    reasons = Reasons.of(predictor, X, encode(X, predictor.columns, silent), X.index, wording, silent)
    lines = reasons.details(_TOP_REASONS)
    share = people.weights[rows][lines.index] / people.weights[rows].sum()
    kinds = {"first": lines["rank"] == 1, "given": True, "blank": lines["value"].astype(str) == BLANK}
    shares = pd.DataFrame({kind: np.where(holds, share, 0) for kind, holds in kinds.items()})
    table = shares.groupby(lines["reason"].to_numpy()).sum().sort_values(["first", "given"], ascending=False)
    columns = {reason: list[str]() for reason in (*wording.usual, *wording.if_blank)}
    for column, *texts in zip(predictor.columns, *wording, strict=True):
        for text in set(texts):
            columns[text].append(column.name)
    counted = [{"reason": reason, "columns": columns[reason]} | row for reason, row in table.to_dict("index").items()]
    return {"refused": len(refused), "explained": len(rows), "top": _TOP_REASONS, "reasons": counted}
