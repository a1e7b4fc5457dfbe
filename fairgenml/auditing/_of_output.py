"""The audit of any classifier's decisions or scores."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks
from fairgenml._types import Array, Json
from fairgenml.auditing._audit import Audit
from fairgenml.auditing._compute import compute
from fairgenml.auditing._grouping import Output
from fairgenml.auditing._people import People, Scope, gather
from fairgenml.auditing._summary import Options
from fairgenml.data._frames import as_frame, as_series, indexed_like, sensitive_table
from fairgenml.data._groups import Bins
from fairgenml.data._labels import Labels, decision_classes, obvious_positive
from fairgenml.metrics._bounds import Bound, parse_constraints
from fairgenml.metrics._definitions import ON_FAVOURABLE, WITHOUT_OUTCOMES, require_costs
from fairgenml.metrics._scores import falling_scores, quantiles, score_column, scores_fall

_MANY_TIED = 0.05  # of the rows; so many at the cut-off can change a ratio by which side they fall on


def audit(
    y_true: Any = None,
    y_pred: Any = None,
    s: Any = None,
    y_score: Any = None,
    *,
    cut: float | str | None = None,
    reference: Any = None,
    unknown: Any = None,
    sample_weight: Any = None,
    group_probabilities: Any = None,
    min_share: float = 0,
    period: Any = None,
    groups: Any = None,
    baseline_pred: Any = None,
    baseline_score: Any = None,
    X: Any = None,
    constraints: Any = None,
    error_costs: Any = None,
    bins: Bins | None = None,
    min_group_size: int = 30,
    pos_label: Any = None,
    favourable_label: Any = None,
    n_resamples: int = 999,
    random_state: int = 0,
    rows_note: str | None = None,
) -> Audit:
    """Audit any classifier's output.

    Parameters
    ----------
    y_true : array-like, default=None
        The outcomes. Without them, what needs them is left out.
    y_pred : array-like, default=None
        The decisions, in the same two labels. Without them, pass `y_score` and `cut`.
    s : array-like or DataFrame, default=None
        One column for each sensitive attribute. Without it, pass `group_probabilities`.
    y_score : array-like, default=None
        Scores that rise with the positive class, for the standardised mean difference, drift, ABROCA, AUC, KS and, if
        they are probabilities, calibration.
    cut : float or "median", default=None
        Makes the decisions: a row is positive if its score is above this. Some rows must be, and some not.
    reference : mapping, default=None
        The control group of each attribute, as in ``{"race": "White"}``. Ratios are taken against it, and otherwise
        against the group with the highest rate.
    unknown : list or mapping, default=None
        Values such as "Unknown" and "Declined" count as missing. This adds more, as in ``["Other"]``, or has a list
        for each attribute. An empty list says that every value is a real group.
    sample_weight : array-like, default=None
        The number of people that each row stands for. Intervals rest on the effective sample size.
    group_probabilities : DataFrame, default=None
        Each row's probability of being in each group, as from BISG, with one column a group. These groups are the
        attribute ``"group"``, and their rates are estimates that weight each row by its probability.
    min_share : float, default=0
        A group below this share of the rows keeps its counts and rates, but has no ratio and enters no gap.
    period : array-like, default=None
        A label for each row, such as ``"2024Q1"``, for figures over time. Bounds must then also hold in the latest.
    groups : array-like, default=None
        Each row's person, as in `FairAutoML.fit`. Intervals and tests then allow for persons with several rows.
    baseline_pred, baseline_score : array-like, default=None
        Another classifier's output on the same rows, to see who gained and who lost. With its scores, the gaps are
        compared at the same selection rate.
    X : DataFrame, default=None
        The input columns, to look for proxies of the attributes.
    constraints : mapping, default=None
        Bounds to check, written as for `FairAutoML`.
    error_costs : mapping, default=None
        Such as ``{"fp": 1, "fn": 5}``. It adds the metric "cost", the mean cost of a decision.
    bins : mapping, default=None
        Edges that cut a numeric attribute into bands; each edge starts a band.
    min_group_size : int, default=30
        A rate enters a gap only if it rests on this many rows, whatever their weights.
    pos_label, favourable_label : label, default=None
        The positive class, and the outcome that people want, which by default is the same, unless the labels or the
        column's name say otherwise. Words that do not say need one of the two. With only scores, the labels
        are 1 and 0.
    n_resamples : int, default=999
        Shuffles for each gap's chance level and p-value.
    random_state : int, default=0
        The seed of those shuffles.
    rows_note : str, default=None
        Which rows these are, in words for the report.

    Returns
    -------
    Audit
        Gaps and rates with their intervals, as tables and as a report.

    Examples
    --------
    >>> from fairgenml import audit
    >>> sex = ["female"] * 100 + ["male"] * 100
    >>> hired = [1] * 30 + [0] * 70 + [1] * 50 + [0] * 50
    >>> result = audit(None, hired, {"sex": sex}, reference={"sex": "male"}, favourable_label=1)
    >>> result.by_group.loc[("sex", "female"), ["impact_ratio", "shortfall"]].astype(float).round(2).to_dict()
    {'impact_ratio': 0.6, 'shortfall': 20.0}
    """
    _check_outputs(y_pred, y_score, cut, baseline_pred, baseline_score)
    remarks = Remarks()
    given = {
        "y_true": (y_true, as_series),
        "s": (s, lambda values, _: sensitive_table(values)),
        "y_pred": (y_pred, as_series),
        "y_score": (y_score, score_column),
        "baseline_pred": (baseline_pred, as_series),
        "baseline_score": (baseline_score, score_column),
        "X": (X, as_frame),
    }
    parts = {name: read(values, name) for name, (values, read) in given.items() if values is not None}
    labels = _labels(parts, pos_label, favourable_label, remarks)
    scope = Scope(
        reference=reference,
        unknown=unknown,
        sample_weight=sample_weight,
        group_probabilities=group_probabilities,
        min_share=min_share,
        period=period,
        groups=groups,
    )
    people = gather(
        None if y_true is None else labels.encode(parts["y_true"], "y_true"),
        labels,
        parts.get("s"),
        scope,
        {name: indexed_like(given[name][0], part) for name, part in parts.items()},
        remarks,
        bins=bins,
        min_group_size=min_group_size,
        error_costs=error_costs,
    )

    def output(decisions: str, scored: str, selected: Array | None = None) -> Output:
        scores = parts[scored].to_numpy(float) if scored in parts else None
        selected = labels.encode(parts[decisions], decisions) if selected is None else selected
        if people.scores_fall(Output(selected, scores)):
            raise InputError(f"{falling_scores(scored, labels)} To audit the decisions alone, leave out {scored}.")
        return Output(selected, scores)

    above, cut_off = (None, None) if cut is None else _cut(cut, parts["y_score"].to_numpy(), people, remarks)
    model = output("y_pred", "y_score", above)
    baseline = None if baseline_pred is None else output("baseline_pred", "baseline_score")
    bounds = parse_constraints(constraints, list(people.levels))
    _refuse_uncheckable(bounds, people, baseline)
    options = Options(n_resamples, random_state)
    numbers = compute(people, model, baseline, options, remarks, bounds=bounds, rows_note=rows_note, X=parts.get("X"))
    return Audit(numbers | {"cut": cut_off}, people, model)


def _check_outputs(y_pred: Any, y_score: Any, cut: Any, baseline_pred: Any, baseline_score: Any) -> None:
    if y_pred is None and (y_score is None or cut is None):
        raise InputError('There are no decisions to audit. Pass y_pred, or y_score with cut="median" or a number.')
    if y_pred is not None and cut is not None:
        raise InputError(
            "There are two sets of decisions. Pass y_pred, or cut= to make them from scores, but not both."
        )
    is_number = isinstance(cut, Real) and not isinstance(cut, bool) and np.isfinite(float(cut))
    if not (cut is None or is_number or (isinstance(cut, str) and cut == "median")):
        raise InputError(f'cut must be a number or "median", not {cut!r}.')
    if baseline_pred is None and baseline_score is not None:
        raise InputError("baseline_score was given without baseline_pred. Pass the baseline's decisions too.")


def _refuse_uncheckable(bounds: list[Bound], people: People, baseline: Output | None) -> None:
    require_costs(people.costs, [bound.metric for bound in bounds])
    people.labels.require_favourable(f"the bound {bound}" for bound in bounds if bound.metric in ON_FAVOURABLE)
    for bound in bounds:
        if baseline is None and bound.from_baseline is not None:
            raise InputError(f"The bound {bound} needs the baseline's decisions. Pass baseline_pred.")
        if not people.has_outcomes and bound.metric not in WITHOUT_OUTCOMES:
            raise InputError(
                f"The bound {bound} needs each row's true outcome. Pass y_true, or bound only "
                f"{', '.join(WITHOUT_OUTCOMES)}."
            )


def _labels(parts: Json, pos_label: Any, favourable_label: Any, remarks: Remarks) -> Labels:
    """From the outcomes, or else from the decisions."""
    what = next((name for name in ("y_true", "y_pred", "baseline_pred") if name in parts), "y_pred")
    column = parts.get(what, pd.Series([0, 1]))
    if what != "y_true":
        column = pd.Series(decision_classes(column, favourable_label, what))
    names = [parts[name].name for name in ("y_pred", "y_score") if name in parts]
    labels = Labels.learn(column, pos_label, favourable_label, Remarks(silent=True), what, names)
    if labels.favourable_is_open:
        labels.require_favourable(["an audit"])
    if pos_label is None and obvious_positive(labels.classes) is None and _favourable_is_positive(parts, labels):
        pos_label = labels.classes[labels.favourable or 0]
    return Labels.learn(column, pos_label, favourable_label, remarks, what, names)


def _favourable_is_positive(parts: Json, labels: Labels) -> bool:
    """Of two words the later is positive, as in scikit-learn, unless the audit lacks a part or its scores disagree."""
    if not {"y_true", "y_pred"} <= parts.keys():
        return True
    if "y_score" not in parts or len(parts["y_score"]) != len(parts["y_pred"]):
        return False
    return scores_fall(parts["y_score"].to_numpy(float), None, labels.encode(parts["y_pred"], "y_pred"))


def _cut(cut: Any, scores: Array, people: People, remarks: Remarks) -> tuple[Array, Json]:
    """Which scores are above the cut-off, in their own precision: a single-precision 0.6 is not above 0.6."""
    median, weights = isinstance(cut, str), people.weights
    value = float(quantiles(scores.astype(float), weights, np.array([0.5]))[0] if median else cut)
    edge = np.float64(value) if median else scores.dtype.type(value)
    tied, above = (np.average(each, weights=weights) for each in (scores == edge, scores > edge))
    if above in (0, 1):
        raise InputError(
            f"{'Every' if above else 'No'} score is above the cut-off, {value:g}, so the groups cannot differ. The "
            f"scores run from {scores.min():g} to {scores.max():g}; choose a cut-off between those."
        )
    if tied >= _MANY_TIED:
        remarks.notice(f"{tied:.0%} of the scores equal the cut-off, {value:g}, and count as not above it.")
    return scores > edge, {"value": value, "median": median}
