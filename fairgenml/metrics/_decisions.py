"""A classifier's output on labelled rows, checked once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from fairgenml._errors import Remarks, check_number, listing
from fairgenml._types import Array
from fairgenml.data._attributes import known_groups
from fairgenml.data._frames import as_series, check_aligned, indexed_like, sensitive_table
from fairgenml.data._groups import Bins, Groups
from fairgenml.data._labels import Labels
from fairgenml.data._values import FEWEST_PEOPLE
from fairgenml.metrics._counts import Comparison, Counts
from fairgenml.metrics._names import FROM_SCORES, METRICS
from fairgenml.metrics._roc import Curve, group_curves, widest_pair
from fairgenml.metrics._scores import falling_scores, score_column, scores_fall

_BASIS = {"selection_rate": "rows", "tpr": "positives", "fpr": "negatives"}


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

    def comparison(self, attribute: str | None = None) -> Comparison:
        membership = self.groups.partition(attribute).membership()
        return Comparison.of(self.y, self.groups.cell, membership, self.min_group_size, self.labels.favours_positive)

    def measure(self, attribute: str | None = None) -> dict[str, float]:
        """Every metric, over the intersections or one attribute's groups."""
        comparison, counts = self.comparison(attribute), self.counts()
        values = {name: np.nan if name in FROM_SCORES else float(comparison.measure(name, counts)) for name in METRICS}
        if self.scores is not None:
            curves = group_curves(self.y, self.scores, self.groups.of_rows(attribute), comparison.counted("roc"))
            values["abroca"] = widest_pair(list(curves.values()), published=self.min_group_size == 0)[0]
            curve = Curve.of(self.y, self.scores)
            values |= {"auc": curve.auc, "ks": curve.ks}
        return values


def describe_left_out(
    comparison: Comparison, names: list[str] | None, all_rows: int, *, outcomes: bool = True
) -> str | None:
    """The groups that are too small for a gap, with their share of the rows.

    Without names they are only counted, and so are those whose name would tell of a few people.
    """
    rows = comparison.positives + comparison.negatives
    least = f"with fewer than {comparison.min_group_size}"
    everywhere = np.zeros(len(rows), bool) if comparison.rare is None else comparison.rare & (rows > 0)
    reasons = [(everywhere, "every ratio and gap, for too few persons or a share below min_share")]
    for rate, basis in list(_BASIS.items())[: None if outcomes else 1]:
        out = ~comparison.counted(rate) & ~everywhere & (rows > 0)
        gaps = "every gap" if basis == "rows" else f"the {rate.upper()} gap and ABROCA"
        reasons.append((out, f"{gaps}, {least} {basis}"))
        if basis == "rows":
            everywhere = everywhere | out
    parts = [
        f"Left out of {reason} ({rows[out].sum() / all_rows:.1%} of the rows): {_named(out, names, rows)}."
        for out, reason in reasons
        if out.any()
    ]
    if outcomes and (half := comparison.half_of_eo()):
        parts.append(f"So EO is undefined: of its two gaps, only {half} can be measured.")
    return " ".join(parts) or None


def _named(out: Array, names: list[str] | None, rows: Array) -> str:
    shown = [name for name, each in zip(names or (), out & (rows >= FEWEST_PEOPLE), strict=False) if each]
    others = f"{out.sum() - len(shown)} {'other ' if shown else ''}group(s)" if out.sum() > len(shown) else ""
    return " and ".join(filter(None, [listing(shown, most=50), others]))
