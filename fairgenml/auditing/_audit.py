"""The audit that users hold."""

from __future__ import annotations

import copy
import json
import os
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairgenml._atomic import write_atomically
from fairgenml._errors import InputError, Remarks, nearest
from fairgenml._types import Json
from fairgenml.auditing._numbers import compute
from fairgenml.data._frames import as_frame, check_aligned, indexed_like
from fairgenml.data._groups import Bins
from fairgenml.metrics._decisions import Decisions

if TYPE_CHECKING:
    from fairlearn.metrics import MetricFrame

Target = str | os.PathLike[str] | None


class Audit:
    """What was measured on a classifier's decisions, and how surely. Make one with `audit` or `FairAutoML.audit`.

    Intervals are at 95%. An undefined value is NaN.

    Attributes
    ----------
    summary : DataFrame
        A row for each metric, over the intersections: ``value``, ``low``, ``high``, and for a gap ``chance``, the
        mean gap with groups shuffled, and the permutation ``p_value``.
    by_attribute : DataFrame
        The same for each attribute alone, indexed by (attribute, metric).
    by_group : DataFrame
        Counts, rates with intervals and impact ratios, indexed by (attribute, group). The intersections come last.
    unknown : dict
        The number of rows of unknown group, by attribute.
    baseline_summary, changes : DataFrame or None
        Where there is a baseline: its summary, and who gained and who lost, indexed by (attribute, group).
    matched_summary : DataFrame or None
        The baseline's summary with its scores cut to select as many rows as the model. Only a difference from this is
        the model's own. None without the baseline's scores, unless it already selects as many.
    proxies : DataFrame
        Where X was given: the columns most related to each attribute, and whether the model ``kept`` them.
    constraints_met : bool
        Whether every constraint holds on these rows.
    notices : list of str

    Examples
    --------
    >>> from fairgenml import audit
    >>> sex = ["female"] * 100 + ["male"] * 100
    >>> qualified = [1, 0] * 100
    >>> hired = [1] * 30 + [0] * 70 + [1] * 50 + [0] * 50
    >>> result = audit(qualified, hired, {"sex": sex}, n_resamples=99)
    >>> result.by_group.loc["sex", "selection_rate"].to_dict()
    {'female': 0.3, 'male': 0.5}
    """

    def __init__(self, numbers: Json, decisions: Decisions) -> None:
        self._numbers, self._decisions = numbers, decisions
        baseline = numbers["baseline"]
        self.summary = _frame(numbers["summary"], "metric")
        self.by_attribute = _frame(numbers["by_attribute"], "attribute", "metric")
        self.by_group = _frame(numbers["by_group"], "attribute", "group")
        self.unknown = dict(numbers["unknown"])
        self.baseline_summary = _frame(baseline["summary"], "metric") if baseline else None
        matched = baseline and baseline["matched"]
        self.matched_summary = _frame(matched["summary"], "metric") if matched else None
        self.changes = _frame(baseline["changes"], "attribute", "group") if baseline else None
        self.proxies = pd.DataFrame(numbers["proxies"], columns=["attribute", "column", "strength", "kept"])
        self.constraints_met = all(check["met"] for check in numbers["bounds"])
        self.notices = list(numbers["notices"])

    def to_dict(self) -> Json:
        """Every number of the report, as plain data.

        Returns
        -------
        dict
            A copy, in which None stands for undefined.

        Examples
        --------
        >>> from fairgenml import audit
        >>> sex = ["female"] * 100 + ["male"] * 100
        >>> qualified = [1, 0] * 100
        >>> hired = [1] * 30 + [0] * 70 + [1] * 50 + [0] * 50
        >>> result = audit(qualified, hired, {"sex": sex}, n_resamples=99)
        >>> result.to_dict()["rows"]
        200
        """
        return copy.deepcopy(self._numbers)

    def to_json(self, path: Target = None) -> str:
        """`to_dict` as strict JSON.

        Parameters
        ----------
        path : str or path, default=None
            A file to write it to as well.

        Returns
        -------
        str
            The JSON.

        Examples
        --------
        >>> import json
        >>> from fairgenml import audit
        >>> sex = ["female"] * 100 + ["male"] * 100
        >>> qualified = [1, 0] * 100
        >>> hired = [1] * 30 + [0] * 70 + [1] * 50 + [0] * 50
        >>> result = audit(qualified, hired, {"sex": sex}, n_resamples=99)
        >>> json.loads(result.to_json("audit.json")) == result.to_dict()
        True
        """
        return deliver(json.dumps(self._numbers, indent=1, allow_nan=False) + "\n", path)

    def to_html(self, path: Target = None) -> str:
        """The report as one self-contained page.

        Parameters
        ----------
        path : str or path, default=None
            A file to write it to as well.

        Returns
        -------
        str
            The page.

        Examples
        --------
        >>> from fairgenml import audit
        >>> sex = ["female"] * 100 + ["male"] * 100
        >>> qualified = [1, 0] * 100
        >>> hired = [1] * 30 + [0] * 70 + [1] * 50 + [0] * 50
        >>> result = audit(qualified, hired, {"sex": sex}, n_resamples=99)
        >>> "female" in result.to_html("report.html")
        True
        """
        from fairgenml.report._page import render_report

        return deliver(render_report(self._numbers), path)

    def metric_frame(self, attribute: str | None = None) -> MetricFrame:
        """A fairlearn MetricFrame of the rows of known group, with 1 for the positive class.

        Parameters
        ----------
        attribute : str, default=None
            One sensitive attribute. By default the groups are the intersections of all.

        Returns
        -------
        fairlearn.metrics.MetricFrame
            Each group's count, selection rate, TPR, FPR and accuracy.

        Examples
        --------
        >>> from fairgenml import audit
        >>> sex = ["female"] * 100 + ["male"] * 100
        >>> qualified = [1, 0] * 100
        >>> hired = [1] * 30 + [0] * 70 + [1] * 50 + [0] * 50
        >>> result = audit(qualified, hired, {"sex": sex}, n_resamples=99)
        >>> float(result.metric_frame().ratio()["selection_rate"])
        0.6
        """
        from fairlearn import metrics
        from sklearn.metrics import accuracy_score

        decisions = self._decisions
        levels = decisions.groups.levels
        if attribute is not None and attribute not in levels:
            raise InputError(f"{attribute!r} is not a sensitive attribute. {nearest(attribute, levels)}")
        known = decisions.groups.of_rows(attribute) >= 0
        chosen = list(levels) if attribute is None else [attribute]
        return metrics.MetricFrame(
            metrics={
                "count": metrics.count,
                "selection_rate": metrics.selection_rate,
                "tpr": metrics.true_positive_rate,
                "fpr": metrics.false_positive_rate,
                "accuracy": accuracy_score,
            },
            y_true=decisions.y[known].astype(int),
            y_pred=decisions.selected[known].astype(int),
            sensitive_features=pd.DataFrame(
                {name: np.array(levels[name])[decisions.groups.of_rows(name)[known]] for name in chosen}
            ),
        )

    def __repr__(self) -> str:
        from fairgenml.report._prose import as_text

        return as_text(self._numbers)

    def _repr_html_(self) -> str:
        from fairgenml.report._page import render_card

        return render_card(self._numbers)


def audit(
    y_true: Any,
    y_pred: Any,
    s: Any,
    y_score: Any = None,
    *,
    baseline_pred: Any = None,
    baseline_score: Any = None,
    X: Any = None,
    constraints: Any = None,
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
    y_true, y_pred : array-like
        The outcomes and the decisions, in the same two labels.
    s : array-like or DataFrame
        One column for each sensitive attribute.
    y_score : array-like, default=None
        Scores that rise with the positive class, for ABROCA, AUC and, if they are probabilities, calibration.
    baseline_pred, baseline_score : array-like, default=None
        Another classifier's output on the same rows, to see who gained and who lost. With its scores, the gaps are
        compared at the same selection rate.
    X : DataFrame, default=None
        The input columns, to look for proxies of the attributes.
    constraints : mapping, default=None
        Bounds to check, written as for `FairAutoML`.
    bins : mapping, default=None
        Edges that cut a numeric attribute into bands; each edge starts a band.
    min_group_size : int, default=30
        A rate enters a gap only if it rests on this many rows.
    pos_label, favourable_label : label, default=None
        The positive class, and the outcome that people want, which by default is the same.
    n_resamples : int, default=999
        Shuffles for each chance level and p-value.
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
    >>> qualified = [1, 0] * 100
    >>> hired = [1] * 30 + [0] * 70 + [1] * 50 + [0] * 50
    >>> result = audit(qualified, hired, {"sex": sex}, n_resamples=99)
    >>> result.summary.loc[["dp", "dp_ratio"], "value"].round(2).to_dict()
    {'dp': 0.2, 'dp_ratio': 0.6}
    """
    remarks = Remarks()
    settings = {"bins": bins, "pos_label": pos_label, "favourable_label": favourable_label}
    decisions = Decisions.check(y_true, y_pred, s, y_score, remarks, min_group_size=min_group_size, **settings)
    baseline = None
    if baseline_pred is not None:
        baseline = decisions.of_other(
            y_true, baseline_pred, baseline_score, ("baseline_pred", "baseline_score"), remarks
        )
    elif baseline_score is not None:
        raise InputError("baseline_score was given without baseline_pred. Pass the baseline's decisions too.")
    frame = None if X is None else as_frame(X)
    if frame is not None:
        check_aligned(y_true=y_true, X=indexed_like(X, frame))
    options = {"constraints": constraints, "resamples": n_resamples, "seed": random_state}
    return Audit(
        compute(decisions, baseline, remarks, frame=frame, used=None, rows_note=rows_note, **options), decisions
    )


def _frame(rows: list[Json], *index: str) -> pd.DataFrame:
    filled = [{name: np.nan if value is None else value for name, value in row.items()} for row in rows]
    return pd.DataFrame(filled).set_index(list(index))


def deliver(text: str, path: Target) -> str:
    if path is not None:
        write_atomically(path, text)
    return text
