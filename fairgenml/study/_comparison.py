"""Setups against a baseline: paired tests with Bonferroni's correction."""

from __future__ import annotations

import json
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, check_number
from fairgenml._plain import strict
from fairgenml._types import Json
from fairgenml.auditing._audit import Target, deliver
from fairgenml.report import _study
from fairgenml.study._results import Results, as_numbers, choose_metrics, find_setup, pair_up, read_results
from fairgenml.study._tests import paired_test
from fairgenml.tables._reading import FileOptions
from fairgenml.tables._writing import to_csv

_UNITS = {
    "seed": "The folds of a seed are averaged, and seeds are paired.",
    "best_fold": "Each setup's fold of lowest fitness stands for its seed, and seeds are paired. Choosing by "
    "held-out fitness flatters every setup.",
    "fold": "Folds are paired, and tested with Nadeau and Bengio's corrected t-test. Repeated cross-validation "
    "reuses rows, so its folds are not independent and a plain test is too sure; the correction widens the variance.",
}
_CHOICE_OF_TEST = (
    "The test is the paired t-test where Shapiro–Wilk accepts the differences at 5%, and otherwise Wilcoxon's "
    "signed-rank test. Every seed reuses the same rows, so it speaks of these rows and not of new ones; the "
    "corrected t-test on the folds allows for that."
)
_FAMILIES = {
    "dataset": (["dataset"], "a data set's metrics times its compared setups"),
    "metric": (["dataset", "metric"], "the setups compared on one metric of one data set"),
    "all": ([], "every comparison in this report"),
}


class Comparison:
    """The result of `compare`. Each ``to_…`` method returns text, and also writes it if given a path.

    Attributes
    ----------
    table : DataFrame
        A row for each data set, compared setup and metric.
    method : str
        The pairing, the tests and the family of the correction, in words.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairgenml.study import compare
    >>> results = pd.DataFrame({"setup": ["plain"] * 4 + ["ours"] * 4, "seed": [0, 1, 2, 3] * 2})
    >>> results = results.assign(dataset="loans", fold=0, dp=[0.21, 0.19, 0.22, 0.18, 0.10, 0.11, 0.09, 0.10])
    >>> comparison = compare(results, baseline="plain")
    >>> comparison.table["percent_change"].round().tolist()
    [-50.0]
    """

    def __init__(self, table: pd.DataFrame, numbers: Json) -> None:
        self.table, self.method, self._numbers = table, numbers["method"], numbers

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
        >>> comparison = compare(results, baseline="plain")
        >>> "ours" in comparison.to_markdown("stats.md")
        True
        """
        return deliver(_study.as_markdown(self._numbers), path)

    def to_latex(self, path: Target = None) -> str:
        """The comparison as LaTeX tables, which need the booktabs package.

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
        >>> comparison = compare(results, baseline="plain")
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
        >>> comparison = compare(results, baseline="plain")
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
        >>> comparison = compare(results, baseline="plain")
        >>> "p_adjusted" in comparison.to_json("stats.json")
        True
        """
        return deliver(json.dumps(self._numbers["comparisons"], indent=1, allow_nan=False) + "\n", path)

    def to_html(self, path: Target = None) -> str:
        """The comparison as one self-contained page, with the figures.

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
        >>> comparison = compare(results, baseline="plain")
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
        >>> list(compare(results.assign(mcc=0.5), baseline="plain").figures())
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
    unit: str = "seed",
    family: str = "dataset",
    level: float = 0.05,
    test_size: float | None = None,
) -> Comparison:
    """Compare every setup with the baseline, for each data set and metric.

    Parameters
    ----------
    results : DataFrame or path, or a list of them
        The columns dataset, setup, seed and fold, and one for each metric.
    baseline : str
        A setup's name.
    metrics : list of str, default=None
        By default, every column of numbers but those that describe a run.
    unit : {"seed", "best_fold", "fold"}, default="seed"
        What is paired: each seed's mean, each seed's best fold, or the folds, with the corrected t-test.
    family : {"dataset", "metric", "all"}, default="dataset"
        The comparisons that Bonferroni's correction counts together.
    level : float, default=0.05
        The family-wise error rate.
    test_size : float, default=None
        The share of rows that a run held out, for ``unit="fold"``. By default, one over the number of folds.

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
    >>> comparison = compare(results, baseline="plain")
    >>> comparison.table[["setup", "metric", "difference", "significant"]]
      setup metric  difference  significant
    0  ours     dp        -0.1         True
    """
    options = {"metrics": metrics, "unit": unit, "family": family, "level": level, "test_size": test_size}
    return compare_files(results, baseline, FileOptions(), options)


def compare_files(
    results: Results | Sequence[Results], baseline: str, reading: FileOptions, options: Json
) -> Comparison:
    unit, level, remarks = options["unit"], options["level"], Remarks()
    for name, known in (("unit", _UNITS), ("family", _FAMILIES)):
        if options[name] not in known:
            raise InputError(f"{name} must be one of {', '.join(known)}, not {options[name]!r}.")
    check_number("level", level, 1e-6, 0.5)
    runs, generations = read_results(results, reading, remarks)
    baseline, metrics = find_setup(baseline, runs), choose_metrics(runs, options["metrics"])
    if unit == "best_fold" and "fitness" not in runs:
        raise InputError("The best fold is that of lowest fitness, but the results have no column fitness. Add it.")
    runs = runs.assign(**{name: as_numbers(runs[name]) for name in {*metrics, "fitness"} if name in runs})

    rows = []
    for dataset, part in runs.groupby("dataset", sort=False):
        overlap = _overlap(part, options["test_size"]) if unit == "fold" else None
        for setup in (name for name in part["setup"].unique() if name != baseline):
            for metric in metrics:
                described = {"dataset": dataset, "setup": setup, "baseline": baseline, "metric": metric}
                rows.append(described | _compare_pairs(*pair_up(part, setup, baseline, metric, unit), overlap, level))
    keys, wording = _FAMILIES[options["family"]]
    table = _corrected(pd.DataFrame(rows), keys, level)
    sizes = " or ".join(map(str, sorted(set(table["family_size"]))))
    method = (
        f"{_UNITS[unit]} {'' if unit == 'fold' else _CHOICE_OF_TEST + ' '}Tests are two-sided. Bonferroni's correction "
        f"holds the family-wise error at {level * 100:g}%; a family is {wording}: {sizes} test(s). The effect size is "
        f"Cohen's dz of setup minus baseline, with an uncorrected {100 - level * 100:g}% interval."
    )
    numbers = {
        "baseline": baseline,
        "method": method,
        "notices": list(remarks),
        "comparisons": table.to_dict("records"),
        "runs": runs.drop(columns="genome", errors="ignore")
        .astype(object)
        .where(runs.notna(), None)
        .to_dict("records"),
        "generations": [] if generations is None else generations.to_dict("records"),
    }
    return Comparison(table, strict(numbers))


def _overlap(rows: pd.DataFrame, test_size: float | None) -> float:
    if test_size is None and rows["fold"].nunique() < 2:
        raise InputError("With one fold a seed, the corrected t-test needs the share of rows held out. Set test_size.")
    share = 1 / rows["fold"].nunique() if test_size is None else test_size
    check_number("test_size", share, 1e-6, 0.99)
    return share / (1 - share)


def _compare_pairs(pairs: pd.DataFrame, unpaired: int, overlap: float | None, level: float) -> Json:
    before, after = pairs["baseline"], pairs["setup"]
    result = paired_test((after - before).to_numpy(), overlap, level)
    if unpaired:
        result["note"] = f"{unpaired} run(s) lack a partner or a value, and are left out. {result['note']}".strip()
    difference = after.mean() - before.mean()
    return {
        "pairs": len(pairs),
        "baseline_mean": before.mean(),
        "baseline_sd": before.std(),
        "mean": after.mean(),
        "sd": after.std(),
        "difference": difference,
        "percent_change": 100 * difference / abs(before.mean()) if before.mean() else np.nan,
    } | result


def _corrected(table: pd.DataFrame, family: list[str], level: float) -> pd.DataFrame:
    table["family_size"] = table.groupby(family)["metric"].transform("size") if family else len(table)
    table["p_adjusted"] = (table["p_value"] * table["family_size"]).clip(upper=1)
    table["significant"] = table["p_adjusted"] <= level
    hopeless = table.pop("least_p") * table["family_size"] > level
    too_few = " Too few pairs for Wilcoxon's test to reach significance, however large the difference."
    table["note"] = (table.pop("note") + np.where(hopeless, too_few, "")).str.strip()
    return table
