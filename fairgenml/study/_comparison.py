"""Setups against a baseline and against each other: `compare`, and what it returns."""

from __future__ import annotations

import json
from collections.abc import Sequence

import pandas as pd

from fairgenml._errors import InputError, Remarks, check_number, listing
from fairgenml._plain import strict
from fairgenml._types import Json
from fairgenml.auditing._audit import Target, deliver
from fairgenml.data._frames import find_columns
from fairgenml.report import _study
from fairgenml.study._columns import direction, under_usual_names
from fairgenml.study._fronts import Axes, compare_fronts
from fairgenml.study._paired import FAMILIES, UNKNOWN_SHARE, best_folds, overlap_of, paired_table
from fairgenml.study._protocol import check_comparable, describe_protocol, mixed_versions
from fairgenml.study._results import (
    Results,
    as_numbers,
    choose_metrics,
    commonest_warning,
    find_setup,
    read_results,
    with_descriptions,
)
from fairgenml.study._summaries import rank, summarise
from fairgenml.study._sweeps import method_of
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
    results: Results | Sequence[Results],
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
    options: Json = {"metrics": metrics, "unit": unit, "family": family, "level": level, "test_size": test_size}
    options |= {"front": front, "gaps": gaps, "lower_is_better": lower_is_better, "higher_is_better": higher_is_better}
    return compare_files(results, baseline, FileOptions(), options)


def compare_files(
    results: Results | Sequence[Results], baseline: str, reading: FileOptions, options: Json
) -> Comparison:
    unit, level, remarks = options["unit"], options["level"], Remarks()
    _check(options)
    runs, failed, generations, records = read_results(results, reading, remarks)
    baseline, metrics = find_setup(baseline, runs), choose_metrics(runs, options["metrics"])
    runs = under_usual_names(runs)
    if unit == "best_fold" and "fitness" not in runs:
        raise InputError("The best fold is that of lowest fitness, but the results have no column fitness. Add it.")
    directions = _directions(runs, options)
    axes = _axes(runs, directions, options)
    for option in ("lower_is_better", "higher_is_better"):
        named = find_columns(options[option], runs, option)
        if idle := [name for name in named if name not in (*metrics, *(axes or ())[:2])]:
            raise InputError(f"{listing(idle)} has a direction, but is not compared. Add it to the metrics.")
    numeric = {*metrics, "fitness", *(axes or ())[:2]}
    runs = with_descriptions(runs.assign(**{name: as_numbers(runs[name]) for name in numeric if name in runs}))
    check_comparable(runs, records)
    for message in mixed_versions(records):
        remarks.warn(message)

    overlaps = {name: overlap_of(part, options["test_size"]) for name, part in runs.groupby("dataset", sort=False)}
    table = paired_table(runs, baseline, metrics, overlaps, options)
    if unit == "fold" and (untested := table["dataset"][table["note"].str.contains(UNKNOWN_SHARE, regex=False)]).size:
        remarks.warn(f"No difference on {listing(untested.unique())} is tested. {UNKNOWN_SHARE}")
    directions = {name: directions[name] for name in metrics}
    tables = {
        "comparisons": table,
        "ranks": rank(best_folds(runs), directions, failed[:0])
        if unit == "best_fold"
        else rank(runs, directions, failed),
        "summary": summarise(runs, failed),
        "runs": runs.drop(columns=["genome", "warnings", "notices"], errors="ignore").assign(
            method=runs["setup"].map(method_of)
        ),
        "generations": pd.DataFrame() if generations is None else generations,
    }
    if axes:
        tables["fronts"], tables["equal_gap"] = compare_fronts(runs, axes, options["gaps"], overlaps, level)
    numbers = {name: each.astype(object).where(each.notna(), None).to_dict("records") for name, each in tables.items()}
    described = {
        "baseline": baseline,
        "unit": unit,
        "level": level,
        "method": _method(table, options),
        "protocol": describe_protocol(runs, overlaps, records),
        "notices": [*remarks, *filter(None, [commonest_warning(runs)])],
        "directions": directions,
        "axes": axes and axes._asdict(),
    }
    return Comparison(table, strict(numbers | described))


def _check(options: Json) -> None:
    for name, known in (("unit", _UNITS), ("family", FAMILIES)):
        if options[name] not in known:
            raise InputError(f"{name} must be one of {', '.join(known)}, not {options[name]!r}.")
    check_number("level", options["level"], 1e-6, 0.5)
    if options["gaps"] is not None:
        if not pd.api.types.is_list_like(options["gaps"]) or not len(options["gaps"]):
            raise InputError(f"gaps must be a list of numbers, such as [0.02, 0.05], not {options['gaps']!r}.")
        for gap in options["gaps"]:
            check_number("Each of gaps", gap, -1e12)


def _directions(runs: pd.DataFrame, options: Json) -> dict[str, int]:
    lower, higher = (find_columns(options[name], runs, name) for name in ("lower_is_better", "higher_is_better"))
    if both := [name for name in lower if name in higher]:
        raise InputError(f"{listing(both)} is named as better both when lower and when higher. Keep one.")
    return {name: direction(name) for name in runs} | dict.fromkeys(lower, -1) | dict.fromkeys(higher, 1)


def _axes(runs: pd.DataFrame, directions: dict[str, int], options: Json) -> Axes | None:
    """Where nothing says otherwise, the first is taken for a gap and the second for a measure of performance."""
    swept = any(method_of(name) != name for name in runs["setup"].unique()) and set(_USUAL_AXES) <= set(runs)
    if options["front"] is None and options["gaps"] is None and not swept:
        return None
    names = find_columns(_USUAL_AXES if options["front"] is None else options["front"], runs, "front")
    if len(names) != 2:
        raise InputError(f"front names {listing(names)}. Give a gap and a measure of performance, as dp and accuracy.")
    return Axes(names[0], names[1], directions[names[0]] or -1, directions[names[1]] or 1)


def _method(table: pd.DataFrame, options: Json) -> str:
    sizes, level = " or ".join(map(str, sorted(set(table["family_size"])))), options["level"]
    return (
        f"{_UNITS[options['unit']]} Tests are two-sided. Bonferroni's adjustment holds the family-wise error at "
        f"{level * 100:g}%; a family is {FAMILIES[options['family']][1]}: {sizes} test(s). Intervals, at "
        f"{100 - level * 100:g}% and unadjusted, and the effect size, Cohen's dz, are of setup minus baseline."
    )
