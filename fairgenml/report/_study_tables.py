"""The tables of a comparison of setups, as text that any format can set."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from fairgenml._types import Json
from fairgenml.report._prose import figure, p_value
from fairgenml.report._study_findings import grouped, metric_name

_ARROWS = {1: " ↑", 0: "", -1: " ↓"}
_ADJUSTED = "adj. p"


class Entry(NamedTuple):
    """The content of a cell."""

    text: str
    bold: bool = False


class Table(NamedTuple):
    """Its first `names` columns hold names, and the others figures."""

    label: str
    title: str
    notes: list[str]
    header: list[str]
    rows: list[list[Entry]]
    names: int = 1


def test_name(numbers: Json) -> str:
    return "the corrected t-test" if numbers["unit"] == "fold" else "the test by seed"


def overviews(numbers: Json) -> list[Table]:
    return [_ranks(numbers), _summary(numbers), *([_equal_gap(numbers)] if numbers.get("equal_gap") else [])]


def _ranks(numbers: Json) -> Table:
    datasets = list(dict.fromkeys(row["dataset"] for row in numbers["ranks"]))
    clear = [row for row in numbers["comparisons"] if row["significant"]]
    starred, rows = {(row["metric"], row["dataset"], row["setup"]) for row in clear}, []
    for metric, block in grouped(numbers["ranks"], lambda row: row["metric"]).items():
        first = min((row["mean_rank"] for row in block if row["mean_rank"] is not None), default=None)
        for place, (setup, own) in enumerate(grouped(block, lambda row: row["setup"]).items()):
            cells = {row["dataset"]: _ranked(row, (metric, row["dataset"], setup) in starred) for row in own}
            title, rank = metric_name(metric) + _ARROWS[numbers["directions"][metric]], own[0]["mean_rank"]
            rows.append(
                [
                    Entry("" if place else title),
                    Entry(setup),
                    *(cells.get(dataset, Entry("")) for dataset in datasets),
                    Entry("") if rank is None else Entry(f"{rank:.2f}", rank == first),
                ]
            )
    runs = "each seed's best fold" if numbers["unit"] == "best_fold" else "the runs"
    notes = [
        f"Held-out mean ± standard deviation over {runs}. The arrow shows which way is better, and the best is bold. "
        f"A star marks a difference from {numbers['baseline']} by {test_name(numbers)}. The rank is the mean over the "
        "data sets on which every setup has a figure."
    ]
    return Table("results", "Setups by data set", notes, ["Metric", "Setup", *datasets, "Rank"], rows, 2)


def _ranked(row: Json, starred: bool) -> Entry:
    some = f" ({row['runs']} of {row['all_runs']} runs)" if 0 < row["runs"] < row["all_runs"] else ""
    return Entry(_spread(row) + some + (" *" if starred else ""), row["best"])


def _summary(numbers: Json) -> Table:
    def share(count: str, total: str) -> Callable[[Json], str]:
        return lambda row: f"{row[count]:.0f} of {row[total]}" if row[total] else ""

    def plain(name: str, pattern: str = ".3f") -> Callable[[Json], str]:
        return lambda row: "" if row[name] is None else format(row[name], pattern)

    def selects(row: Json) -> str:
        pattern = "{selection_rate:.0%} ({lowest_selection_rate:.0%} to {highest_selection_rate:.0%})"
        return "" if row["selection_rate"] is None else pattern.format(**row)

    columns = {
        "runs": ("Runs", plain("runs", "d"), ""),
        "failed": ("Failed", plain("failed", "d"), ""),
        "mean_accuracy": ("Mean accuracy", plain("mean_accuracy"), ""),
        "largest_dp": (
            "Largest DP",
            plain("largest_dp"),
            "The largest DP is the worst run's, over every group however small where that is known.",
        ),
        "dp_chance": (
            "DP by chance",
            plain("dp_chance"),
            "By chance is with the groups shuffled, and leaves out those below the minimum size.",
        ),
        "selection_rate": ("Selects", selects, "Selects is the share with the favourable decision, and its range."),
        "constrained": (
            "Constraints met",
            share("constraints_met", "constrained"),
            "Met is by a run's own estimates.",
        ),
        "checked": ("Held", share("constraints_held", "checked"), "Held is on its test rows."),
        "warned": ("Warned", plain("warned", "d"), ""),
        "longest_seconds": ("Longest fit, s", plain("longest_seconds", ".0f"), ""),
    }
    titles, formats, notes = zip(*(columns[name] for name in columns if name in numbers["summary"][0]), strict=True)
    rows = [
        [Entry(row["dataset"]), Entry(row["setup"]), *(Entry(text(row)) for text in formats)]
        for own in grouped(numbers["summary"], lambda row: row["dataset"]).values()
        for row in own
    ]
    note = " ".join(filter(None, notes))
    return Table("summary", "What each setup did", [note] if note else [], ["Data set", "Setup", *titles], rows, 2)


def _equal_gap(numbers: Json) -> Table:
    gap, value = (metric_name(numbers["axes"][name]) for name in ("gap", "value"))
    rows = [
        [
            Entry(row["dataset"]),
            Entry(f"{row['gap']:g}"),
            Entry(row["method"]),
            Entry("" if row["splits"] is None else f"{row['splits']:.0f}"),
            Entry(
                _ranged(row["value"], row["low"], row["high"], ".3f") or "not reached", row["method"] == row["leader"]
            ),
            Entry(
                _ranged(row["difference"], row["difference_low"], row["difference_high"], "+.3f")
                + (" *" if row["significant"] else "")
            ),
        ]
        for row in numbers["equal_gap"]
    ]
    notes = [
        f"Each method's {value} is read off the line between its two nearest points; past its last point, that point's "
        f"stands. The {100 - 100 * numbers['level']:g}% intervals are corrected as the t-test is, and between two "
        "points allow for the error of the gap too. Those of the differences are paired, and adjusted for all pairs of "
        "methods and all gaps on a data set. A front is picked on the held-out rows, so it favours a method with many "
        "points."
    ]
    header = ["Data set", gap, "Method", "Folds", value[:1].upper() + value[1:], "Difference from the best"]
    return Table("equal-gap", f"Methods at equal {gap}", notes, header, rows, 3)


def paired_tests(numbers: Json) -> Iterator[Table]:
    by_seed = numbers["unit"] != "fold"
    header = ["Metric", "Baseline", "Setup", "Change", "Interval", "Seeds" if by_seed else "Folds", "Effect size"]
    header += ["Test", "p", _ADJUSTED, f"Corrected {_ADJUSTED}"] if by_seed else ["p", _ADJUSTED]
    titled = grouped(numbers["comparisons"], lambda row: f"{row['dataset']}: {row['setup']} against {row['baseline']}")
    for number, (title, rows) in enumerate(titled.items(), 1):
        noted = grouped((row for row in rows if row["note"]), lambda row: row["note"])
        notes = [f"{', '.join(row['metric'] for row in own)}: {note}" for note, own in noted.items()]
        yield Table(f"tests-{number}", title, notes, header, [list(map(Entry, _tested(row, by_seed))) for row in rows])


def _tested(row: Json, by_seed: bool) -> list[str]:
    low, high = row["difference_low"], row["difference_high"]
    cells = [
        row["metric"],
        _spread(row, "baseline_"),
        _spread(row),
        "" if row["percent_change"] is None else f"{row['percent_change']:+.1f}%",
        "" if low is None else f"{low:+.3f} to {high:+.3f}",
        str(row["pairs"]),
        _ranged(row["effect_size"], row["effect_low"], row["effect_high"], "+.2f"),
    ]
    tested = [p_value(row["p_value"]), p_value(row["p_adjusted"]) + (" *" if row["significant"] else "")]
    return [*cells, row["test"], *tested, p_value(row["corrected_p_adjusted"])] if by_seed else cells + tested


def _spread(row: Json, prefix: str = "") -> str:
    return figure(row[f"{prefix}mean"]) + ("" if row[f"{prefix}sd"] is None else f" ± {row[f'{prefix}sd']:.3f}")


def _ranged(value: float | None, low: float | None, high: float | None, pattern: str) -> str:
    if value is None:
        return ""
    return format(value, pattern) + ("" if low is None else f" ({low:{pattern}} to {high:{pattern}})")
