"""What a comparison of setups found, in sentences."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

from fairgenml._types import Json

_ABBREVIATIONS = ("dp", "eo", "abroca", "mcc", "tpr", "auc", "f1", "ks")
_AHEAD = {True: "clearly ahead of", False: "not clearly ahead of", None: "not tested against"}
_OTHER_RATE = 0.05  # selection rates this far apart can alone explain a change in a gap


def metric_name(column: str) -> str:
    return column.upper() if column in _ABBREVIATIONS else column


def grouped(rows: Iterable[Json], key: Callable[[Json], Hashable]) -> dict[Any, list[Json]]:
    groups: dict[Any, list[Json]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def findings(numbers: Json) -> list[str]:
    """The points of a sweep are summed up by their front, and not one by one."""
    swept = {row["setup"] for row in numbers["runs"] if row["method"] != row["setup"] and numbers["axes"]}
    summaries = {(row["dataset"], row["setup"]): row for row in numbers["summary"]}
    said = []
    for (dataset, setup), rows in grouped(numbers["comparisons"], lambda row: (row["dataset"], row["setup"])).items():
        if setup not in swept:
            rates = [summaries.get((dataset, name), {}).get("selection_rate") for name in (setup, numbers["baseline"])]
            said.append(" ".join([*_against_baseline(rows, numbers["unit"] != "fold"), *_rates(*rates)]))
    for dataset, rows in grouped(numbers.get("equal_gap", []), lambda row: row["dataset"]).items():
        at_each = grouped((row for row in rows if row["value"] is not None), lambda row: row["gap"])
        said += [f"On {dataset}, {_at_gap(own, numbers['axes'])}" for own in at_each.values()]
    return said + list(_best_ranked(numbers)) + list(_broken_constraints(numbers))


def _against_baseline(rows: list[Json], by_seed: bool) -> Iterator[str]:
    dataset, setup, baseline = (rows[0][name] for name in ("dataset", "setup", "baseline"))
    tested = [row for row in rows if row["p_value"] is not None]
    clear = [row for row in tested if row["significant"]]
    if not tested:
        yield f"On {dataset}, {setup} could not be tested against {baseline}; the notes say why."
    elif not clear:
        yield f"On {dataset}, {setup} shows no clear difference from {baseline} in {_names(tested, 'or')}."
    else:
        changes = (
            f"{'higher' if change > 0 else 'lower'} {metric_name(row['metric'])} (by {abs(change):.3f})"
            for row, change in ((row, row["difference"]) for row in clear)
        )
        yield f"On {dataset}, {setup} has {_joined(list(changes))} than {baseline}."
        if by_seed and (unsure := [row for row in clear if not row["corrected_significant"]]):
            yield f"For {_names(unsure)}, that is shown on these rows only, and not for new ones."
        if unclear := [row for row in tested if row not in clear]:
            yield f"There is no clear difference in {_names(unclear, 'or')}."


def _rates(own: float | None, baseline: float | None) -> Iterator[str]:
    if own is not None and baseline is not None and abs(own - baseline) >= _OTHER_RATE:
        yield f"It selects {own:.0%} of the rows against {baseline:.0%}, and moving a cut-off alone changes every gap."


def _at_gap(rows: list[Json], axes: Json) -> str:
    leader = next(row for row in rows if row["method"] == row["leader"])
    value, others = f"{metric_name(axes['value'])}, {leader['value']:.3f}", [row for row in rows if row is not leader]
    where = f"at {metric_name(axes['gap'])} {leader['gap']:g}"
    if not others:
        return f"{where} only {leader['method']} has a figure for {value}."
    verdicts = grouped(others, lambda row: None if row["difference_low"] is None else row["significant"])
    parts = [
        f"{words} {_joined([row['method'] for row in verdicts[verdict]], 'and' if verdict else 'or')}"
        for verdict, words in _AHEAD.items()
        if verdict in verdicts
    ]
    return f"{where} {leader['method']} has the best {value}: {', but '.join(parts)}."


def _best_ranked(numbers: Json) -> Iterator[str]:
    if len({row["dataset"] for row in numbers["ranks"]}) < 2:
        return
    ranked = grouped((row for row in numbers["ranks"] if row["mean_rank"] is not None), lambda row: row["metric"])
    firsts = []
    for metric, rows in ranked.items():
        best = min(row["mean_rank"] for row in rows)
        names = dict.fromkeys(row["setup"] for row in rows if row["mean_rank"] == best)
        firsts.append({"metric": metric, "setups": _joined(list(names))})
    if parts := [f"{name} in {_names(rows)}" for name, rows in grouped(firsts, lambda row: row["setups"]).items()]:
        yield f"The best mean rank across the data sets, which is not tested: {'; '.join(parts)}."


def _broken_constraints(numbers: Json) -> Iterator[str]:
    for count, kept, where in (
        ("constrained", "constraints_met", "by their own estimates"),
        ("checked", "constraints_held", "on the held-out rows"),
    ):
        runs, good = (int(sum(row.get(name) or 0 for row in numbers["summary"])) for name in (count, kept))
        if good < runs:
            yield f"{runs - good:,} of {runs:,} runs with constraints broke one {where}."


def _names(rows: list[Json], last: str = "and") -> str:
    return _joined([metric_name(row["metric"]) for row in rows], last)


def _joined(parts: list[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
