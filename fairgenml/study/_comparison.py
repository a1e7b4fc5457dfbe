"""Setups against a baseline and against each other: `compare`, and what it returns."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from fairgenml._errors import InputError, check_number, listing
from fairgenml._plain import strict
from fairgenml._types import Json
from fairgenml.auditing._audit import Target, deliver
from fairgenml.data._frames import find_columns
from fairgenml.report import _study
from fairgenml.study._config import sweep_name
from fairgenml.study._results import (
    Results,
    Table,
    check_comparable,
    choose_metrics,
    commonest_warning,
    describe_protocol,
    direction,
    find_setup,
    read_results,
    under_usual_names,
    version_warning,
    with_types,
)
from fairgenml.study._statistics import (
    UNKNOWN_SHARE,
    Axes,
    best_folds,
    compare_fronts,
    overlap_of,
    paired_table,
    rank,
    summarise,
)
from fairgenml.tables._reading import FileOptions
from fairgenml.tables._writing import to_csv

_BY_SEED = (
    "Seeds are paired, by the paired t-test where Shapiro–Wilk accepts the differences at 5%, and otherwise by "
    "Wilcoxon's signed-rank test. Every seed reuses the same rows, so this speaks of these rows and not of new ones; "
    "Nadeau and Bengio's corrected t-test, which does, stands beside it."
)
_UNITS = {
    "fold": "The stars and the findings rest on Nadeau and Bengio's corrected t-test, which pairs the folds. Repeated "
    "cross-validation reuses rows, so its folds are not independent and a plain test is too sure; the correction "
    "widens the variance.",
    "seed": f"The stars and the findings rest on each seed's mean over its folds. {_BY_SEED}",
    "best_fold": "The stars and the findings rest on each seed's fold of lowest fitness, which flatters every setup. "
    + _BY_SEED,
}
_FAMILIES = {  # of Bonferroni's correction: the columns that its comparisons share, and the family in words
    "dataset": (["dataset"], "a data set's metrics times its compared setups"),
    "metric": (["dataset", "metric"], "the setups compared on one metric of one data set"),
    "all": ([], "every comparison in this report"),
}
_USUAL_AXES = ("dp", "accuracy")


class Comparison:
    """The result of `compare`. Each ``to_…`` method returns text, and also writes it if given a path.

    Attributes
    ----------
    table : DataFrame
        A row for each data set, compared setup and metric. ``p_value``, ``p_adjusted`` and ``significant`` are those of
        `unit`: by default the corrected t-test, which the same names after ``corrected_`` hold under every unit.
    ranks : DataFrame
        A row for each metric, data set and setup: the ``mean`` and ``sd`` over its runs, its ``rank``, whether it is
        the ``best``, and the setup's ``mean_rank`` across the data sets.
    summary : DataFrame
        A row for each data set and setup: ``mean_accuracy``, ``largest_dp``, how many it selects, and how many of its
        runs warned or kept their constraints, as far as the results tell.
    fronts, equal_gap : DataFrame or None
        With a sweep or `front`: each setup's mean ``gap`` and ``value``, and whether it is ``on_front`` for its
        method; and each method's ``value`` at a few gaps, with its ``difference`` from the ``leader`` there.
    method : str
        The pairing, the tests and the family of the correction, in words.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairgenml.study import compare
    >>> results = pd.DataFrame({"setup": ["plain"] * 4 + ["ours"] * 4, "seed": [0, 1, 2, 3] * 2})
    >>> results = results.assign(dataset="loans", fold=0, dp=[0.21, 0.19, 0.22, 0.18, 0.10, 0.11, 0.09, 0.10])
    >>> comparison = compare(results, baseline="plain", test_size=0.2)
    >>> comparison.table["percent_change"].round().tolist()
    [-50.0]
    """

    def __init__(self, table: pd.DataFrame, numbers: Json) -> None:
        self.table, self.method, self._numbers = table, numbers["method"], numbers
        self.ranks, self.summary = (pd.DataFrame(numbers[name]) for name in ("ranks", "summary"))
        self.fronts, self.equal_gap = (
            pd.DataFrame(numbers[name]) if numbers["axes"] else None for name in ("fronts", "equal_gap")
        )

    def to_markdown(self, path: Target = None) -> str:
        """The comparison as Markdown tables.

        Parameters
        ----------
        path : str or path, default=None
            A file to write it to as well.

        Returns
        -------
        str
            The Markdown.

        Examples
        --------
        >>> import pandas as pd
        >>> from fairgenml.study import compare
        >>> results = pd.DataFrame({"setup": ["plain"] * 4 + ["ours"] * 4, "seed": [0, 1, 2, 3] * 2})
        >>> results = results.assign(dataset="loans", fold=0, dp=[0.21, 0.19, 0.22, 0.18, 0.10, 0.11, 0.09, 0.10])
        >>> comparison = compare(results, baseline="plain", test_size=0.2)
        >>> "ours" in comparison.to_markdown("stats.md")
        True
        """
        return deliver(_study.as_markdown(self._numbers), path)

    def to_latex(self, path: Target = None) -> str:
        """The comparison as LaTeX tables with labels, which need the booktabs package.

        Parameters
        ----------
        path : str or path, default=None
            A file to write it to as well.

        Returns
        -------
        str
            The LaTeX.

        Examples
        --------
        >>> import pandas as pd
        >>> from fairgenml.study import compare
        >>> results = pd.DataFrame({"setup": ["plain"] * 4 + ["ours"] * 4, "seed": [0, 1, 2, 3] * 2})
        >>> results = results.assign(dataset="loans", fold=0, dp=[0.21, 0.19, 0.22, 0.18, 0.10, 0.11, 0.09, 0.10])
        >>> comparison = compare(results, baseline="plain", test_size=0.2)
        >>> "toprule" in comparison.to_latex("stats.tex")
        True
        """
        return deliver(_study.as_latex(self._numbers), path)

    def to_csv(self, path: Target = None) -> str:
        """`table` as CSV.

        Parameters
        ----------
        path : str or path, default=None
            A file to write it to as well.

        Returns
        -------
        str
            The CSV.

        Examples
        --------
        >>> import pandas as pd
        >>> from fairgenml.study import compare
        >>> results = pd.DataFrame({"setup": ["plain"] * 4 + ["ours"] * 4, "seed": [0, 1, 2, 3] * 2})
        >>> results = results.assign(dataset="loans", fold=0, dp=[0.21, 0.19, 0.22, 0.18, 0.10, 0.11, 0.09, 0.10])
        >>> comparison = compare(results, baseline="plain", test_size=0.2)
        >>> comparison.to_csv("stats.csv").startswith("dataset,setup,baseline,metric")
        True
        """
        return deliver(to_csv(self.table), path)

    def to_json(self, path: Target = None) -> str:
        """`table` as strict JSON.

        Parameters
        ----------
        path : str or path, default=None
            A file to write it to as well.

        Returns
        -------
        str
            A list with an object for each row.

        Examples
        --------
        >>> import pandas as pd
        >>> from fairgenml.study import compare
        >>> results = pd.DataFrame({"setup": ["plain"] * 4 + ["ours"] * 4, "seed": [0, 1, 2, 3] * 2})
        >>> results = results.assign(dataset="loans", fold=0, dp=[0.21, 0.19, 0.22, 0.18, 0.10, 0.11, 0.09, 0.10])
        >>> comparison = compare(results, baseline="plain", test_size=0.2)
        >>> "p_adjusted" in comparison.to_json("stats.json")
        True
        """
        return deliver(json.dumps(self._numbers["comparisons"], indent=1, allow_nan=False) + "\n", path)

    def to_html(self, path: Target = None) -> str:
        """The comparison as one self-contained page: the findings, the protocol, the tables and the figures.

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
        >>> import pandas as pd
        >>> from fairgenml.study import compare
        >>> results = pd.DataFrame({"setup": ["plain"] * 4 + ["ours"] * 4, "seed": [0, 1, 2, 3] * 2})
        >>> results = results.assign(dataset="loans", fold=0, dp=[0.21, 0.19, 0.22, 0.18, 0.10, 0.11, 0.09, 0.10])
        >>> comparison = compare(results, baseline="plain", test_size=0.2)
        >>> "ours" in comparison.to_html("stats.html")
        True
        """
        return deliver(_study.as_html(self._numbers), path)

    def figures(self) -> Json:
        """The figures that the results have the columns for.

        Returns
        -------
        dict of str to matplotlib.figure.Figure
            By name.

        Examples
        --------
        >>> import pandas as pd
        >>> from fairgenml.study import compare
        >>> results = pd.DataFrame({"setup": ["plain"] * 4 + ["ours"] * 4, "seed": [0, 1, 2, 3] * 2})
        >>> results = results.assign(dataset="loans", fold=0, dp=[0.21, 0.19, 0.22, 0.18, 0.10, 0.11, 0.09, 0.10])
        >>> list(compare(results.assign(mcc=0.5), baseline="plain", test_size=0.2).figures())
        ['tradeoff']
        """
        return _study.figures(self._numbers)

    def __repr__(self) -> str:
        return self.to_markdown()

    _repr_markdown_ = __repr__


def compare(
    results: Table | Sequence[Table] | Results,
    baseline: str,
    *,
    metrics: Sequence[str] | None = None,
    unit: str = "fold",
    family: str = "dataset",
    level: float = 0.05,
    test_size: float | None = None,
    front: Sequence[str] | None = None,
    gaps: Sequence[float] | None = None,
    lower_is_better: Sequence[str] = (),
    higher_is_better: Sequence[str] = (),
) -> Comparison:
    """Compare every setup with the baseline, for each data set and metric, and rank the setups.

    Parameters
    ----------
    results : DataFrame or path, or a list of them
        The columns dataset, setup, seed and fold, and one for each metric.
    baseline : str
        A setup's name.
    metrics : list of str, default=None
        By default, every column of numbers but those that describe a run.
    unit : {"fold", "seed", "best_fold"}, default="fold"
        What is paired. The folds get the corrected t-test, which speaks of new rows. Each seed's mean, or its best
        fold, gets the test of Simões and Correia, which also finds differences that hold on these rows alone.
    family : {"dataset", "metric", "all"}, default="dataset"
        The comparisons that Bonferroni's correction counts together.
    level : float, default=0.05
        The family-wise error rate.
    test_size : float, default=None
        The share of rows that a run held out, for the corrected t-test. By default, what an experiment recorded, or
        else one over the number of folds.
    front : (gap, performance), default=None
        The two columns in which each method's points are joined into a front. Setups named ``NAME[setting=value]``,
        as a sweep names them, are one method's points. If there are any, the default is ``("dp", "accuracy")``.
    gaps : list of float, default=None
        The gaps at which the fronts are compared. By default, four, from the least that two methods reach.
    lower_is_better, higher_is_better : list of str, default=()
        Metrics of your own. Without a direction, a metric is tested but not ranked.

    Returns
    -------
    Comparison
        The differences and their tests, as a table and as a report.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairgenml.study import compare
    >>> results = pd.DataFrame({"setup": ["plain"] * 4 + ["ours"] * 4, "seed": [0, 1, 2, 3] * 2})
    >>> results = results.assign(dataset="loans", fold=0, dp=[0.21, 0.19, 0.22, 0.18, 0.10, 0.11, 0.09, 0.10])
    >>> comparison = compare(results, baseline="plain", test_size=0.2)
    >>> comparison.table[["setup", "metric", "difference", "significant"]]
      setup metric  difference  significant
    0  ours     dp        -0.1         True
    """
    _check_options(unit, family, level, gaps)
    read = results if isinstance(results, Results) else read_results(results, FileOptions())
    baseline, metrics = find_setup(baseline, read.runs), choose_metrics(read.runs, metrics)
    runs, remarks = under_usual_names(read.runs), read.remarks
    if unit == "best_fold" and "fitness" not in runs:
        raise InputError("The best fold is that of lowest fitness, but the results have no column fitness. Add it.")
    stated = _stated_directions(runs, lower_is_better, higher_is_better)
    directions = {name: direction(name) for name in runs} | stated
    axes = _axes(runs, directions, front, gaps)
    compared = [*metrics, axes.gap, axes.value] if axes else metrics
    if unused := [name for name in stated if name not in compared]:
        raise InputError(f"{listing(unused)} has a direction, but is not compared. Add it to the metrics.")
    runs = with_types(runs, [*compared, "fitness"])
    check_comparable(runs, read.records)
    if message := version_warning(read.records):
        remarks.warn(message)

    overlaps = {name: overlap_of(part, test_size) for name, part in runs.groupby("dataset", sort=False)}
    table = paired_table(runs, baseline, metrics, overlaps, unit=unit, family=_FAMILIES[family][0], level=level)
    untested = table["dataset"][table["note"].str.contains(UNKNOWN_SHARE, regex=False)]
    if unit == "fold" and len(untested):
        remarks.warn(f"No difference on {listing(untested.unique())} is tested. {UNKNOWN_SHARE}")
    directions = {name: directions[name] for name in metrics}
    # A best fold stands for its whole seed, so the other folds that failed are not counted against it.
    ranked, failed = (best_folds(runs), read.failed[:0]) if unit == "best_fold" else (runs, read.failed)
    for_figures = runs.drop(columns=["genome", "warnings", "notices"], errors="ignore")
    tables = {
        "comparisons": table,
        "ranks": rank(ranked, directions, failed),
        "summary": summarise(runs, read.failed),
        "runs": for_figures.assign(method=runs["setup"].map(sweep_name)),
        "generations": read.generations,
    }
    if axes:
        tables["fronts"], tables["equal_gap"] = compare_fronts(runs, axes, gaps, overlaps, level)

    numbers = {name: each.astype(object).where(each.notna(), None).to_dict("records") for name, each in tables.items()}
    described = {
        "baseline": baseline,
        "unit": unit,
        "level": level,
        "method": _tests_in_words(table, unit, family, level),
        "protocol": describe_protocol(runs, overlaps, read.records),
        "notices": [*remarks, *filter(None, [commonest_warning(runs)])],
        "directions": directions,
        "axes": axes._asdict() if axes else None,
    }
    return Comparison(table, strict(numbers | described))


def _check_options(unit: str, family: str, level: float, gaps: Any) -> None:
    for name, given, known in (("unit", unit, _UNITS), ("family", family, _FAMILIES)):
        if given not in known:
            raise InputError(f"{name} must be one of {', '.join(known)}, not {given!r}.")
    check_number("level", level, 1e-6, 0.5)
    if gaps is not None:
        if not pd.api.types.is_list_like(gaps) or not len(gaps):
            raise InputError(f"gaps must be a list of numbers, such as [0.02, 0.05], not {gaps!r}.")
        for gap in gaps:
            check_number("Each of gaps", gap, -1e12)


def _stated_directions(runs: pd.DataFrame, lower: Sequence[str], higher: Sequence[str]) -> dict[str, int]:
    lower, higher = find_columns(lower, runs, "lower_is_better"), find_columns(higher, runs, "higher_is_better")
    if both := [name for name in lower if name in higher]:
        raise InputError(f"{listing(both)} is named as better both when lower and when higher. Keep one.")
    return dict.fromkeys(lower, -1) | dict.fromkeys(higher, 1)


def _axes(
    runs: pd.DataFrame, directions: dict[str, int], front: Sequence[str] | None, gaps: Sequence[float] | None
) -> Axes | None:
    """Of the fronts, if there are any. Where a direction is unknown, a gap is better lower, and performance higher."""
    swept = any(sweep_name(name) != name for name in runs["setup"].unique()) and set(_USUAL_AXES) <= set(runs)
    if front is None and gaps is None and not swept:
        return None
    names = find_columns(_USUAL_AXES if front is None else front, runs, "front")
    if len(names) != 2:
        raise InputError(f"front names {listing(names)}. Give a gap and a measure of performance, as dp and accuracy.")
    gap, value = names
    return Axes(gap, value, gap_direction=directions[gap] or -1, value_direction=directions[value] or 1)


def _tests_in_words(table: pd.DataFrame, unit: str, family: str, level: float) -> str:
    sizes = " or ".join(map(str, sorted(set(table["family_size"]))))
    return (
        f"{_UNITS[unit]} Tests are two-sided. Bonferroni's adjustment holds the family-wise error at "
        f"{level * 100:g}%; a family is {_FAMILIES[family][1]}: {sizes} test(s). Intervals, at "
        f"{100 - level * 100:g}% and unadjusted, and the effect size, Cohen's dz, are of setup minus baseline."
    )
