"""The most accurate model under a bound, against other fairness libraries: python benchmarks/peers.py --out DIR

The cases are those of census.py, on its first draw. Each peer also runs with tighter bounds, so that the systems can
be compared at an equal true gap. Each run is kept in DIR, so a second call does only what is missing. Run census.py
first with the same DIR and budget, and its searches are reused.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path

import census
import pandas as pd
import tasks
from census import CASES, Case, Figures
from peer_plots import plot_census, plot_tasks
from peer_systems import PEERS, Problem

from fairgenml.datasets import Dataset

SYSTEMS = ("fairgenml", *PEERS)
UNBOUNDED = "LightGBM"
# The shares of the bound that a peer is given in turn. Setting thresholds anew takes a second, and refitting a minute.
FACTORS = (1, 0.9, 0.75, 0.5, 0.25, 0.1)
REFIT_FACTORS = (1, 0.5, 0.1)
# Gaps over many intersections are far wider than those between two groups, even by chance.
NARROW, WIDE = {"dp": (0.02, 0.1), "eo": (0.02, 0.05)}, {"dp": (0.1, 0.2), "eo": (0.15, 0.3)}
FOLDS = {"adult_sex": 2, "german_age": 5}  # the others get one: there ExponentiatedGradient takes minutes a fit


class Tuned:
    """One split with its tuned LightGBM. A peer's time includes the tuning, as fairgenml's includes the search."""

    def __init__(self, train: Dataset, test: Dataset, groups_are_inputs: bool) -> None:
        started = time.process_time()
        self.problem = Problem.of(train, test, groups_are_inputs)
        self.seconds = time.process_time() - started
        self.index = test.y.index

    def run(self, peer: str, metric: str, bound: float) -> tuple[pd.Series, float]:
        """The peer's decisions on the test rows, and the CPU seconds that fitting took."""
        started = time.process_time()
        decide = PEERS[peer](self.problem, metric, bound)
        seconds = self.seconds + time.process_time() - started
        return pd.Series(decide(), index=self.index), seconds


@cache
def tuned_census(case: Case) -> Tuned:
    return Tuned(*census.split(case, 0), case.are_inputs)


def run_census_peer(peer: str, case: Case, factor: float) -> Figures:
    decisions, seconds = tuned_census(case).run(peer, case.metric, factor * case.bound)
    return census.score(case, decisions.to_numpy()) | {"cpu_seconds": seconds}


def is_due(peer: str, case: Case, factor: float, earlier: list[Figures]) -> bool:
    if peer == "ExponentiatedGradient":  # it refits for every bound, so it stops at the first that it truly keeps
        kept = any((run["system"], run["case"], run["excess"]) == (peer, case.name, 0) for run in earlier)
        return factor in REFIT_FACTORS and not kept
    if peer == "OxonFair":  # its grid is exponential in the groups, and four bands for eight would misrepresent it
        return len(case.attributes) == 1
    return factor == 1 or peer != UNBOUNDED


def run_census(out: Path, systems: list[str], cases: list[str], factors: list[float], seconds: float) -> pd.DataFrame:
    """A row for each run. `factor` is the share of the bound that the system was asked for."""
    runs: list[Figures] = []
    if "fairgenml" in systems:
        runs += census.run_fairgenml(out, seconds, 1, cases).assign(system="fairgenml", factor=1).to_dict("records")
    for factor in sorted({1, *factors}, reverse=True):
        for case in (CASES[name] for name in cases):
            for peer in (name for name in systems if name in PEERS and is_due(name, case, factor, runs)):
                run = census.cached(out, case, 0, f"{peer}_x{factor:g}", partial(run_census_peer, peer, case, factor))
                took = f"{run['cpu_seconds']:.0f} CPU s"
                print(f"{case.title}, {peer} × {factor:g}: {census.describe(run)}; {took}", flush=True)
                runs.append(run | {"system": peer, "factor": factor})
    return pd.DataFrame(runs)


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))


def census_table(runs: pd.DataFrame, cell: Callable[[pd.DataFrame], str], last: dict[str, list[str]]) -> str:
    """A cell for the runs of each case and system, and then the `last` rows."""
    cells = {key: cell(own) for key, own in runs.groupby(["case", "system"])}
    systems = runs["system"].unique()
    rows = [
        [CASES[case].title, *(cells.get((case, system), "not run") for system in systems)]
        for case in runs["case"].unique()
    ]
    return markdown(["Case", *systems], [*rows, *([name, *row] for name, row in last.items())])


def table_as_asked(runs: pd.DataFrame) -> str:
    def cell(own: pd.DataFrame) -> str:
        run = own.iloc[0]
        return f"{run['accuracy']:.3f} at " + (f"**{run['gap']:.3f}**" if run["excess"] else f"{run['gap']:.3f}")

    def times(own: pd.DataFrame) -> str:
        column, unit = ("seconds", "s") if own["system"].iloc[0] == "fairgenml" else ("cpu_seconds", "CPU s")
        return " to ".join(dict.fromkeys(f"{each:.0f}" for each in own[column].agg(["min", "max"]))) + f" {unit}"

    runs = runs[runs["factor"] == 1]
    systems = [own for _, own in runs.groupby("system", sort=False)]
    last = {
        "Mean accuracy": [f"{own['accuracy'].mean():.3f}" for own in systems],
        "Bounds kept": [f"{(own['excess'] == 0).sum()} of {len(own)}" for own in systems],
        "Mean excess": [f"{own['excess'].mean():.3f}" for own in systems],
        "Time to fit": [times(own) for own in systems],
    }
    return census_table(runs, cell, last)


def table_in_hindsight(runs: pd.DataFrame) -> str:
    def cell(own: pd.DataFrame) -> str:
        kept = own[own["excess"] == 0]
        if kept.empty:
            return f"none (closest {own['gap'].min():.3f})"
        run = kept.loc[kept["accuracy"].idxmax()]
        tightened = "" if run["factor"] == 1 else f" (× {run['factor']:g})"
        return f"{run['accuracy']:.3f} at {run['gap']:.3f}{tightened}"

    runs = runs[runs["system"] != UNBOUNDED]
    excesses = [own.groupby("case")["excess"].min() for _, own in runs.groupby("system", sort=False)]
    return census_table(runs, cell, {"Bounds kept": [f"{(each == 0).sum()} of {len(each)}" for each in excesses]})


def compare_on_census(arguments: argparse.Namespace) -> None:
    runs = run_census(arguments.out, arguments.systems, arguments.cases, arguments.tighten, arguments.seconds)
    print("\nAccuracy at the true gap, given the bound as it is. Bold breaks the bound.\n")
    print(table_as_asked(runs))
    print("\nThe most accurate run that truly keeps the bound, and the share of the bound that it was given.\n")
    print(table_in_hindsight(runs))
    plot_census(runs).savefig(arguments.out / "peers.png")


@cache
def tuned_fold(task: str, fold: int, bound: float) -> Tuned:
    """One for each bound, so that every run's time includes OxonFair's frontier."""
    return Tuned(*list(tasks.folds(task))[fold], task in tasks.PUBLISHED)


def run_fold(system: str, task: str, metric: str, bound: float, fold: int, budget: float) -> pd.DataFrame:
    if system == "fairgenml":
        goal = {"alpha": 0, "mcc_floor": 0, "performance_metrics": ("accuracy",), "constraints": {metric: bound}}
        predictions, speed = tasks.run_fold(task, fold, budget, **goal)
        return predictions.assign(seconds=speed["seconds"])
    decisions, seconds = tuned_fold(task, fold, bound).run(system, metric, bound)
    return pd.DataFrame({"fold": fold, "prediction": decisions, "probability": decisions, "seconds": seconds})


def run_folds(arguments: argparse.Namespace, system: str, task: str, metric: str, bound: float) -> Figures:
    """Predictions are kept, not figures, since german_age's folds are scored together."""
    name = f"fairgenml_{arguments.seconds:g}s" if system == "fairgenml" else system
    parts = []
    for fold in range(5 if arguments.all_folds else FOLDS.get(task, 1)):
        path = arguments.out / f"{task}-{metric}-{bound:g}_fold{fold}_{name}.parquet"
        if not path.exists():
            run_fold(system, task, metric, bound, fold, arguments.seconds).to_parquet(path, compression="zstd")
        parts.append(pd.read_parquet(path))
    predictions = pd.concat(parts)
    means = tasks.score(task, predictions).mean()
    run = {"task": task, "metric": metric, "bound": bound, "system": system, "gap": means[metric]}
    run |= {"accuracy": means["accuracy"], "mcc": means["mcc"], "seconds": predictions["seconds"].mean()}
    print(*(f"{each:.4g}" if isinstance(each, float) else each for each in run.values()), flush=True)
    return run


def table_of_tasks(runs: pd.DataFrame) -> str:
    """A case is a task and a bound. The most accurate system that keeps the bound on held-out rows wins it."""
    runs = runs.assign(excess=(runs["gap"] - runs["bound"]).clip(0))
    winners = runs[runs["excess"] == 0].groupby(["task", "metric", "bound"])["accuracy"].idxmax()
    rows = [
        [
            system,
            f"{(own['excess'] == 0).sum()} of {len(own)}",
            str(own.index.isin(winners).sum()),
            *(f"{own[column].mean():.3f}" for column in ("excess", "accuracy", "mcc")),
            f"{own['seconds'].median():.0f} {'s' if system == 'fairgenml' else 'CPU s'}",
        ]
        for system, own in runs.groupby("system", sort=False)
    ]
    return markdown(
        ["System", "Bounds kept", "Cases won", "Mean excess", "Mean accuracy", "Mean MCC", "Median time"], rows
    )


def compare_on_tasks(arguments: argparse.Namespace) -> None:
    runs = pd.DataFrame(
        run_folds(arguments, system, task, metric, bound)
        for task in arguments.tasks or tasks.TASKS
        for metric, bounds in (WIDE if task in tasks.PUBLISHED else NARROW).items()
        for bound in bounds
        for system in arguments.systems
    )
    print("\n" + table_of_tasks(runs))
    plot_tasks(runs).savefig(arguments.out / "peers-tasks.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--seconds", type=float, default=60, help="fairgenml's budget")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument(
        "--tighten", type=float, nargs="*", choices=FACTORS, default=FACTORS, help="shares of the bound"
    )
    small = parser.add_argument_group("the five small tasks, scored on held-out folds")
    small.add_argument("--tasks", nargs="*", choices=tasks.TASKS, help="compare on these, or all five, not on census")
    small.add_argument("--all-folds", action="store_true", help="five folds of every task, which takes hours")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    (compare_on_census if arguments.tasks is None else compare_on_tasks)(arguments)


if __name__ == "__main__":
    main()
