"""A classifier's output on labelled rows, checked once."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, check_number, listing
from fairgenml._types import Array
from fairgenml.data._frames import as_series, check_aligned, indexed_like, sensitive_table
from fairgenml.data._groups import Bins, Groups
from fairgenml.data._labels import Labels
from fairgenml.metrics._counts import Comparison, Counts
from fairgenml.metrics._names import FROM_SCORES, METRICS
from fairgenml.metrics._roc import Curve, group_curves, widest_pair

_BASIS = {"selection_rate": "rows", "tpr": "positives", "fpr": "negatives"}
_ROWS_FOR_DIRECTION, _CLEARLY = 50_000, 3  # a sample, and standard errors of an AUC below one half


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
        min_group_size: int = 30,
        pos_label: Any = None,
        favourable_label: Any = None,
    ) -> Decisions:
        check_number("min_group_size", min_group_size, 0, whole=True)
        truth, sensitive = as_series(y_true, "y_true"), sensitive_table(s)
        check_aligned(y_true=indexed_like(y_true, truth), s=indexed_like(s, sensitive))
        labels = Labels.learn(truth, pos_label, favourable_label, remarks, "y_true")
        y = labels.encode(truth, "y_true")
        perfect = cls(y, y, None, labels, Groups.of(sensitive, bins, remarks), min_group_size)
        reference = y_true if isinstance(y_true, pd.Series | pd.DataFrame) else indexed_like(s, sensitive)
        return perfect.of_other(reference, y_pred, y_score, ("y_pred", "y_score"), remarks)

    def of_other(self, y_true: Any, y_pred: Any, y_score: Any, names: tuple[str, str], remarks: Remarks) -> Decisions:
        """Another classifier's output on the same rows. `names` are those of its two arguments."""
        predicted, scores = as_series(y_pred, names[0]), None if y_score is None else _score_column(y_score, names[1])
        given = (indexed_like(y_pred, predicted), None if scores is None else indexed_like(y_score, scores))
        check_aligned(y_true=y_true, **dict(zip(names, given, strict=True)))
        selected = self.labels.encode(predicted, names[0])
        other = replace(self, selected=selected, scores=None if scores is None else scores.to_numpy(float))
        if other.scores_fall:
            remarks.alarm(
                f"{names[1]} holds scores that fall with the positive class, {self.labels.names[1]!r}, so the figures "
                "that rest on them are wrong. Pass that class's own scores, such as 1 - p, or change pos_label."
            )
        return other

    @cached_property
    def scores_fall(self) -> bool:
        """Whether positive outcomes, or positive decisions, have clearly lower scores than the others."""
        if self.scores is None:
            return False
        rows = np.random.default_rng(0).choice(len(self.y), min(len(self.y), _ROWS_FOR_DIRECTION), replace=False)
        for positive in (self.y[rows], self.selected[rows]):
            if pairs := int(positive.sum()) * int((~positive).sum()):
                guess_error = np.sqrt((len(rows) + 1) / (12 * pairs))  # Mann and Whitney
                if Curve.of(positive, self.scores[rows]).auc < 0.5 - _CLEARLY * guess_error:
                    return True
        return False

    def counts(self) -> Counts:
        return Counts.of(self.y, self.selected, self.groups.cell, self.groups.n_cells)

    def comparison(self, attribute: str | None = None) -> Comparison:
        membership = self.groups.partition(attribute).membership()
        return Comparison.of(self.y, self.groups.cell, membership, self.min_group_size, self.labels.favours_positive)

    @cached_property
    def _auc(self) -> float:
        both = self.scores is not None and 0 < self.y.sum() < len(self.y)
        return Curve.of(self.y, np.asarray(self.scores)).auc if both else np.nan

    def measure(self, attribute: str | None = None) -> dict[str, float]:
        """Every metric, over the intersections or one attribute's groups."""
        comparison, counts = self.comparison(attribute), self.counts()
        values = {name: np.nan if name in FROM_SCORES else float(comparison.measure(name, counts)) for name in METRICS}
        if self.scores is not None:
            curves = group_curves(self.y, self.scores, self.groups.of_rows(attribute), comparison.counted("roc"))
            values["abroca"] = widest_pair(list(curves.values()), published=self.min_group_size == 0)[0]
            values["auc"] = self._auc
        return values


def _score_column(y_score: Any, what: str) -> pd.Series:
    if np.ndim(y_score) == 2 and np.shape(y_score)[1] == 2:
        raise InputError(f"{what} has two columns. Pass the positive class's alone, such as predict_proba(X)[:, 1].")
    given = as_series(y_score, what)
    scores = pd.to_numeric(given, errors="coerce")
    bad = ~np.isfinite(scores.to_numpy(float, na_value=np.nan))
    if bad.any():
        raise InputError(
            f"{what} is missing or not a finite number in {bad.sum():,} rows, first {listing(given[bad][:1])} at "
            f"{given.index.name or 'index'} {listing(given.index[bad][:1])}. Drop those rows or fill them in."
        )
    return scores


def describe_left_out(comparison: Comparison, names: list[str], all_rows: int) -> str | None:
    """Name the groups that are too small for a gap, with their share of the rows."""
    rows = comparison.positives + comparison.negatives
    parts, named = [], np.zeros(len(names), bool)
    for rate, basis in _BASIS.items():
        out = ~comparison.counted(rate) & ~named & (rows > 0)
        if out.any():
            gaps = "every gap" if basis == "rows" else f"the {rate.upper()} gap and ABROCA"
            parts.append(
                f"Left out of {gaps}, with fewer than {comparison.min_group_size} {basis} "
                f"({rows[out].sum() / all_rows:.1%} of the rows): {listing(np.array(names)[out], most=50)}."
            )
        if basis == "rows":
            named = out
    if half := comparison.half_of_eo():
        parts.append(f"So EO is undefined: of its two gaps, only {half} can be measured.")
    return " ".join(parts) or None
