"""The metrics as functions of labels, decisions and sensitive attributes."""

from __future__ import annotations

from typing import Any

import numpy as np

from fairgenml._errors import InputError, Notice, Remarks, listing, warn
from fairgenml.data._frames import as_series, check_aligned, indexed_like
from fairgenml.data._groups import Bins
from fairgenml.data._labels import Labels, obvious_positive
from fairgenml.metrics._counts import Counts, performance
from fairgenml.metrics._decisions import Decisions, describe_left_out


def evaluate(
    y_true: Any,
    y_pred: Any,
    s: Any,
    y_score: Any = None,
    *,
    bins: Bins | None = None,
    unknown: Any = None,
    min_group_size: int = 30,
    pos_label: Any = None,
    favourable_label: Any = None,
) -> dict[str, float]:
    """Every metric by name, over the intersections of the attributes in `s`. An undefined one is NaN.

    Parameters
    ----------
    y_true, y_pred : array-like
        The outcomes and the decisions, in the same two labels.
    s : array-like or DataFrame
        One column for each sensitive attribute. A row with a missing value belongs to no group.
    y_score : array-like, default=None
        Scores that rise with the positive class. ABROCA, AUC and KS need them.
    bins : mapping, default=None
        Edges that cut a numeric attribute into bands; each edge starts a band.
    unknown : list or mapping, default=None
        As for `audit`: more values that count as missing, or ``[]`` if every value is a real group.
    min_group_size : int, default=30
        A rate enters a gap only if it rests on this many rows; a notice names the groups left out.
        0 gives the published protocol: DP and EO as in fairlearn, ABROCA between the groups of extreme AUC.
    pos_label, favourable_label : label, default=None
        The positive class, and the outcome that people want. Labels that do not say which is wanted need one of them.

    Returns
    -------
    dict of str to float
        The gaps, `dp_ratio`, and the measures of performance. docs/tradeoff.md defines each.

    Examples
    --------
    >>> from fairgenml.metrics import evaluate
    >>> y_true = [1, 1, 0, 0, 1, 1, 0, 0]
    >>> y_pred = [1, 0, 0, 0, 1, 1, 0, 0]
    >>> s = ["a", "a", "a", "a", "b", "b", "b", "b"]
    >>> scores = evaluate(y_true, y_pred, s, min_group_size=0)
    >>> scores["dp_ratio"], scores["accuracy"]
    (0.5, 0.875)
    """
    labels = {"pos_label": pos_label, "favourable_label": favourable_label}
    decisions = _checked(
        y_true, y_pred, s, y_score, bins=bins, unknown=unknown, min_group_size=min_group_size, **labels
    )
    if decisions.labels.favourable_is_open:
        decisions.labels.require_favourable(["dp_ratio and selection_rate"])
    return decisions.measure()


def _checked(y_true: Any, y_pred: Any, s: Any, y_score: Any = None, **options: Any) -> Decisions:
    decisions = Decisions.check(y_true, y_pred, s, y_score, Remarks(), **options)
    if left_out := describe_left_out(decisions.comparison(), decisions.groups.partition().names, len(decisions.y)):
        warn(left_out, Notice)
    return decisions


def dp(y_true: Any, y_pred: Any, s: Any, **options: Any) -> float:
    """Demographic parity: the highest selection rate of a group minus the lowest.

    Parameters
    ----------
    y_true, y_pred : array-like
        The outcomes and the decisions, in the same two labels.
    s : array-like or DataFrame
        One column for each sensitive attribute.
    **options
        The keyword arguments of `evaluate`.

    Returns
    -------
    float
        From 0, for no gap, to 1. NaN if fewer than two groups are large enough.

    Examples
    --------
    >>> from fairgenml.metrics import dp
    >>> y_true = [1, 1, 0, 0, 1, 1, 0, 0]
    >>> y_pred = [1, 0, 0, 0, 1, 1, 0, 0]
    >>> s = ["a", "a", "a", "a", "b", "b", "b", "b"]
    >>> dp(y_true, y_pred, s, min_group_size=0)
    0.25
    """
    return _checked(y_true, y_pred, s, **options).measure()["dp"]


def eo(y_true: Any, y_pred: Any, s: Any, **options: Any) -> float:
    """Equalised odds: the larger of the gaps in true positive rate and in false positive rate.

    Parameters
    ----------
    y_true, y_pred : array-like
        The outcomes and the decisions, in the same two labels.
    s : array-like or DataFrame
        One column for each sensitive attribute.
    **options
        The keyword arguments of `evaluate`.

    Returns
    -------
    float
        From 0, for no gap, to 1. NaN if fewer than two groups are large enough.

    Examples
    --------
    >>> from fairgenml.metrics import eo
    >>> y_true = [1, 1, 0, 0, 1, 1, 0, 0]
    >>> y_pred = [1, 0, 0, 0, 1, 1, 0, 0]
    >>> s = ["a", "a", "a", "a", "b", "b", "b", "b"]
    >>> eo(y_true, y_pred, s, min_group_size=0)
    0.5
    """
    return _checked(y_true, y_pred, s, **options).measure()["eo"]


def abroca(y_true: Any, y_score: Any, s: Any, **options: Any) -> float:
    """The largest area between two groups' ROC curves, ``∫ |ROC_a(t) - ROC_b(t)| dt``.

    Parameters
    ----------
    y_true, y_score : array-like
        The outcomes, and scores that rise with the positive class.
    s : array-like or DataFrame
        One column for each sensitive attribute.
    **options
        The keyword arguments of `evaluate`.

    Returns
    -------
    float
        From 0, for no gap, to 1. NaN if fewer than two groups are large enough.

    Examples
    --------
    >>> from fairgenml.metrics import abroca
    >>> y_true = [1, 1, 0, 0, 1, 1, 0, 0]
    >>> y_score = [0.9, 0.3, 0.4, 0.1, 0.9, 0.8, 0.2, 0.1]
    >>> s = ["a", "a", "a", "a", "b", "b", "b", "b"]
    >>> abroca(y_true, y_score, s, min_group_size=0)
    0.25
    """
    return _checked(y_true, y_true, s, y_score, **options).measure()["abroca"]


def mcc(y_true: Any, y_pred: Any, *, pos_label: Any = None) -> float:
    """Matthews' correlation of outcomes and decisions.

    Parameters
    ----------
    y_true, y_pred : array-like
        The outcomes and the decisions, in the same two labels.
    pos_label : label, default=None
        The positive class, where the labels do not make it plain.

    Returns
    -------
    float
        From -1 to 1, the best. 0 for a classifier that always decides the same.

    Examples
    --------
    >>> from fairgenml.metrics import mcc
    >>> y_true = [1, 1, 0, 0, 1, 1, 0, 0]
    >>> y_pred = [1, 0, 0, 0, 1, 1, 0, 0]
    >>> round(mcc(y_true, y_pred), 3)
    0.775
    """
    return _overall("mcc", y_true, y_pred, pos_label)


def tpr(y_true: Any, y_pred: Any, *, pos_label: Any = None) -> float:
    """The true positive rate, or recall: ``TP / (TP + FN)``.

    Parameters
    ----------
    y_true, y_pred : array-like
        The outcomes and the decisions, in the same two labels.
    pos_label : label, default=None
        The positive class, where the labels do not make it plain.

    Returns
    -------
    float
        From 0 to 1, the best.

    Examples
    --------
    >>> from fairgenml.metrics import tpr
    >>> y_true = [1, 1, 0, 0, 1, 1, 0, 0]
    >>> y_pred = [1, 0, 0, 0, 1, 1, 0, 0]
    >>> tpr(y_true, y_pred)
    0.75
    """
    return _overall("tpr", y_true, y_pred, pos_label)


def _overall(metric: str, y_true: Any, y_pred: Any, pos_label: Any) -> float:
    truth, predicted = as_series(y_true, "y_true"), as_series(y_pred, "y_pred")
    check_aligned(y_true=indexed_like(y_true, truth), y_pred=indexed_like(y_pred, predicted))
    labels = Labels.learn(truth, pos_label, None, Remarks(silent=True), "y_true")
    if metric == "tpr" and pos_label is None and obvious_positive(labels.classes) is None:
        raise InputError(f"The labels {listing(labels.classes)} do not say which is positive. Name it with pos_label.")
    counts = Counts.of(labels.encode(truth, "y_true"), labels.encode(predicted, "y_pred"), np.zeros(len(truth), int), 1)
    return float(performance(metric, counts.total()))
