"""The metrics as functions of labels, decisions and sensitive attributes, and the check of those arguments."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from fairgenml._errors import InputError, Notice, Remarks, check_number, listing, warn
from fairgenml._types import Array
from fairgenml.data._frames import as_series, check_aligned, indexed_like, sensitive_table
from fairgenml.data._groups import Bins, Groups, known_groups
from fairgenml.data._labels import Labels, obvious_positive
from fairgenml.metrics._counts import Counts, GroupComparison, describe_left_out, performance
from fairgenml.metrics._definitions import FROM_SCORES, METRICS
from fairgenml.metrics._scores import Curve, falling_scores, group_curves, score_column, scores_fall, widest_pair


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
    groups = {"bins": bins, "unknown": unknown, "min_group_size": min_group_size}
    decisions = _checked(y_true, y_pred, s, y_score, pos_label=pos_label, favourable_label=favourable_label, **groups)
    if decisions.labels.favourable_is_open:
        decisions.labels.require_favourable(["dp_ratio and selection_rate"])
    return decisions.measure()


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
    return float(performance(metric, Counts.of_all(labels.encode(truth, "y_true"), labels.encode(predicted, "y_pred"))))


def _checked(y_true: Any, y_pred: Any, s: Any, y_score: Any = None, **options: Any) -> Decisions:
    """With a notice of the groups that are too small, since a plain number cannot tell of them."""
    decisions = Decisions.check(y_true, y_pred, s, y_score, Remarks(), **options)
    if left_out := describe_left_out(decisions.comparison(), decisions.groups.partition().names, len(decisions.y)):
        warn(left_out, Notice)
    return decisions


@dataclass(frozen=True)
class Decisions:
    """A classifier's decisions and scores, with each row's outcome and group."""

    y: Array
    selected: Array
    scores: Array | None
    labels: Labels
    groups: Groups
    min_group_size: int

    @classmethod
    def check(
        cls,
        y_true: Any,
        y_pred: Any,
        s: Any,
        y_score: Any,
        remarks: Remarks,
        *,
        bins: Bins | None = None,
        unknown: Any = None,
        min_group_size: int = 30,
        pos_label: Any = None,
        favourable_label: Any = None,
    ) -> Decisions:
        check_number("min_group_size", min_group_size, 0, whole=True)
        truth, predicted, sensitive = as_series(y_true, "y_true"), as_series(y_pred, "y_pred"), sensitive_table(s)
        scored = None if y_score is None else score_column(y_score, "y_score")
        check_aligned(
            y_true=indexed_like(y_true, truth),
            s=indexed_like(s, sensitive),
            y_pred=indexed_like(y_pred, predicted),
            y_score=None if scored is None else indexed_like(y_score, scored),
        )
        labels = Labels.learn(truth, pos_label, favourable_label, remarks, "y_true")
        y, selected = labels.encode(truth, "y_true"), labels.encode(predicted, "y_pred")
        scores = None if scored is None else scored.to_numpy(float)
        if scores is not None and scores_fall(scores, y, selected):
            remarks.warn(falling_scores("y_score", labels))
        groups = known_groups(sensitive, None, unknown, bins, remarks)[0]
        assert groups is not None
        return cls(y, selected, scores, labels, groups, min_group_size)

    def counts(self) -> Counts:
        return Counts.of(self.y, self.selected, self.groups.cell, self.groups.n_cells)

    def comparison(self, attribute: str | None = None) -> GroupComparison:
        membership = self.groups.partition(attribute).membership()
        return GroupComparison.of(
            self.y, self.groups.cell, membership, self.min_group_size, self.labels.favours_positive
        )

    def measure(self, attribute: str | None = None) -> dict[str, float]:
        """Every metric, over the intersections or one attribute's groups."""
        comparison, counts = self.comparison(attribute), self.counts()
        values = {name: np.nan if name in FROM_SCORES else float(comparison.measure(name, counts)) for name in METRICS}
        if self.scores is not None:
            curves = group_curves(self.y, self.scores, self.groups.of_rows(attribute), comparison.counted("roc"))
            values["abroca"] = widest_pair(list(curves.values()), comparison.as_published)[0]
            curve = Curve.of(self.y, self.scores)
            values |= {"auc": curve.auc, "ks": curve.ks}
        return values
