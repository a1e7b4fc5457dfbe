"""The `Audit` that users hold: its tables, and the numbers that it publishes as JSON, a page and text."""

from __future__ import annotations

import copy
import json
import os
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fairgenml._atomic import write_atomically
from fairgenml._errors import InputError, nearest
from fairgenml._types import Array, Json
from fairgenml.auditing._grouping import Output, too_few
from fairgenml.auditing._people import People

if TYPE_CHECKING:
    from fairlearn.metrics import MetricFrame

Target = str | os.PathLike[str] | None
_SIZES = ("period", "attribute", "group", "rows", "persons", "people", "in_dp")  # columns that tell of no outcome


class Audit:
    """What was measured on a classifier's decisions, and how surely. Make one with `audit` or `FairAutoML.audit`.

    Intervals are at 95%. An undefined value is NaN. With no outcomes, what needs them is left out. These
    tables are whole, but the page, the JSON and the printed summary give a group of under five people its size only.

    Attributes
    ----------
    summary : DataFrame
        A row for each metric, over the intersections: ``value``, ``low``, ``high``, and for a gap ``chance``, the
        mean gap with groups shuffled, and the permutation ``p_value``.
    by_attribute : DataFrame
        The same for each attribute alone, indexed by (attribute, metric).
    by_group : DataFrame
        Counts, rates with intervals and impact ratios, indexed by (attribute, group). The intersections come last.
        Against the group marked ``reference``, each also has the standardised mean difference of its scores (``smd``),
        its ``shortfall`` in people, and the ``p_value`` of Fisher's exact test, corrected for the number of groups.
    by_period : DataFrame or None
        Where there are periods: rates and ratios, indexed by (period, attribute, group), and ``psi``, the drift of the
        group's scores from the first period. Each row repeats its attribute's ``dp``, ``dp_ratio`` and ``eo`` in that
        period, and ``overall_psi``.
    calibration : DataFrame or None
        Where there are outcomes and probabilities: the ``mean_probability`` and the ``observed`` rate in up to ten
        bins, by ``classifier`` ("model" or "baseline"), ``attribute`` and ``group``. The group "everyone" has no
        attribute. The Brier score is ``brier`` in `summary` and `by_group`, beside ``baseline_brier``.
    unknown : dict
        The number of rows of unknown group, by attribute.
    baseline_summary, changes : DataFrame or None
        Where there is a baseline: its summary, and who gained and who lost against its own decisions, indexed by
        (attribute, group).
    matched_summary : DataFrame or None
        The baseline's summary with its scores cut to select as many rows as the model. Only a difference from this is
        the model's own. None without the baseline's scores, unless it already selects as many.
    proxies : DataFrame
        Where X was given: the columns most related to each attribute, and whether the model ``kept`` them.
    constraints_met : bool
        Whether every constraint holds on these rows, and on those of the latest period. One that could not be
        checked does not.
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

    def __init__(self, numbers: Json, people: People, output: Output) -> None:
        self._numbers, self._every_number = _published(numbers), numbers
        self._people, self._output = people, output  # for `metric_frame`
        baseline = numbers["baseline"]
        self.summary = _frame(numbers["summary"], "metric")
        self.by_attribute = _frame(numbers["by_attribute"], "attribute", "metric")
        self.by_group = _frame(numbers["by_group"], "attribute", "group")
        self.by_period = _period_frame(numbers["periods"]) if numbers["periods"] else None
        self.calibration = pd.DataFrame(numbers["calibration"]) if numbers["calibration"] else None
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
            Each group's count and selection rate and, given outcomes, its TPR, FPR and accuracy. All are weighted.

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

        levels = self._people.levels
        if attribute is not None and attribute not in levels:
            raise InputError(f"{attribute!r} is not a sensitive attribute. {nearest(attribute, levels)}")
        grouping, measures = self._people.grouping(attribute), {"selection_rate": metrics.selection_rate}
        if grouping.has_outcomes:
            measures |= {"tpr": metrics.true_positive_rate, "fpr": metrics.false_positive_rate}
            measures |= {"accuracy": accuracy_score}
        selected = self._output.selected[grouping.row].astype(int)
        weighted = {name: {"sample_weight": grouping.weight * grouping.unit} for name in ["count", *measures]}
        return metrics.MetricFrame(
            metrics={"count": _weighted_count if grouping.weighted else metrics.count} | measures,
            y_true=grouping.y.astype(int) if grouping.has_outcomes else selected,  # a selection rate does not read it
            y_pred=selected,
            sensitive_features=self._people.level_table(attribute).iloc[grouping.group].reset_index(drop=True),
            sample_params=weighted if grouping.weighted else None,
        )

    def __repr__(self) -> str:
        from fairgenml.report._terminal import as_text

        return as_text(self._numbers)

    def _repr_html_(self) -> str:
        from fairgenml.report._page import render_card

        return render_card(self._numbers)


def _frame(rows: list[Json], *index: str) -> pd.DataFrame:
    filled = [{name: np.nan if value is None else value for name, value in row.items()} for row in rows]
    return pd.DataFrame(filled).set_index(list(index))


def _period_frame(periods: Json) -> pd.DataFrame:
    table = _frame(periods["by_group"], "period", "attribute", "group")
    gaps, overall = _frame(periods["gaps"], "metric", "period", "attribute"), _frame(periods["overall"], "period")
    for metric in gaps.index.unique("metric"):
        own = gaps[gaps.index.isin([metric], "metric")].droplevel("metric").reindex(table.index.droplevel("group"))
        table[[metric, f"{metric}_low", f"{metric}_high"]] = own.to_numpy()
    if "psi" in overall:
        table["overall_psi"] = overall["psi"].reindex(table.index.get_level_values("period")).to_numpy()
    # Levels in the order of the rows keep the periods in the order of time, in `unstack` too.
    codes, levels = zip(*(pd.factorize(table.index.get_level_values(name)) for name in table.index.names), strict=True)
    return table.set_axis(pd.MultiIndex(levels, codes, names=table.index.names))


def _weighted_count(y_true: Array, y_pred: Array, sample_weight: Array) -> float:
    return float(np.sum(sample_weight))


def deliver(text: str, path: Target) -> str:
    """The text, which is also written if there is a path."""
    if path is not None:
        write_atomically(path, text)
    return text


def _published(numbers: Json) -> Json:
    """For the page and the JSON. A group of a few people has only its size, since its figures tell of each of them."""
    shown = _sizes_only(numbers, "by_group")
    if periods := numbers["periods"]:
        shown["periods"] = _sizes_only(periods, "by_group", "overall")
    if baseline := numbers["baseline"]:
        matched = baseline["matched"] and _sizes_only(baseline["matched"], "changes")
        shown["baseline"] = _sizes_only(baseline, "changes") | {"matched": matched}
    return shown


def _sizes_only(part: Json, *tables: str) -> Json:
    def blank(row: Json) -> Json:
        figures = (name for name in row if name not in _SIZES)
        return row | {name: False if isinstance(row[name], bool) else None for name in figures}

    return part | {table: [blank(row) if too_few(row) else row for row in part[table]] for table in tables}
