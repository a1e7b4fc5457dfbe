"""The commands `experiment` and `stats`."""

from __future__ import annotations

import sys
import warnings
from argparse import Namespace

from fairgenml._errors import InputError
from fairgenml.cli._inputs import file_options
from fairgenml.cli._outputs import refuse_existing, write_files
from fairgenml.report._drawing import as_svg
from fairgenml.study import Comparison, compare, estimate_cost, run_experiment
from fairgenml.study._experiment import TablesOutOfDate
from fairgenml.study._results import read_results
from fairgenml.tables._writing import check_folder, to_csv

# The flags of `stats` that are arguments of `compare` by the same name.
_OPTIONS = ("metrics", "unit", "family", "level", "test_size", "front", "gaps", "lower_is_better", "higher_is_better")


def experiment_command(arguments: Namespace) -> int:
    check_folder(arguments.out)
    if arguments.dry_run:
        _print_cost(arguments)
        return 0
    warnings.simplefilter("error", TablesOutOfDate)  # or a script would go on to read the old rows
    try:
        results = run_experiment(
            arguments.config,
            arguments.out,
            scheduler=arguments.scheduler,
            shard=arguments.shard,
            merge=arguments.merge,
            retry_failed=arguments.retry_failed,
            n_jobs=arguments.n_jobs,
            verbose=not arguments.quiet,
        )
    except TablesOutOfDate as problem:
        raise InputError(str(problem)) from None
    print(f"{arguments.out / 'results.csv'} holds {len(results):,} rows.")
    failed = results[results["status"] == "failed"]
    if failed.empty:
        return 0
    summary = f"{len(failed):,} cell(s) failed, the first with {failed['error'].iloc[0]}"
    print(f"fairgenml: {summary} Add --retry-failed to run them again.", file=sys.stderr)
    return 1


def _print_cost(arguments: Namespace) -> None:
    if arguments.merge:
        raise InputError("--dry-run does not count the cells that --merge would take. Remove one of them.")
    cost = estimate_cost(arguments.config, arguments.out, shard=arguments.shard, retry_failed=arguments.retry_failed)
    print(*(f"{name}: {rows:,} rows" for name, rows in cost.attrs["rows"].items()), sep="\n", end="\n\n")
    print(cost.reset_index().to_string(index=False, na_rep="no budget", float_format="{:.2f}".format))
    print(
        f"\n{cost['missing'].sum():,} of {cost['cells'].sum():,} cells are missing. Their time budgets add up to "
        f"{cost['hours'].sum():,.2f} hours, one cell at a time. Nothing was run."
    )


def stats_command(arguments: Namespace) -> int:
    if arguments.out:
        check_folder(arguments.out)
    elif arguments.overwrite:
        raise InputError("--overwrite has nothing to replace. Name a folder with --out, or remove it.")
    results = read_results(arguments.results, file_options(arguments))
    comparison = compare(results, arguments.baseline, **{name: getattr(arguments, name) for name in _OPTIONS})
    if arguments.out:
        files = {arguments.out / name: content for name, content in _files_of(comparison).items()}
        if not arguments.overwrite:
            refuse_existing(files)
        write_files(files, replace=arguments.overwrite)
    print(comparison.to_json() if arguments.json else comparison.to_markdown(), end="")
    return 0


def _files_of(comparison: Comparison) -> dict[str, str | bytes]:
    files: dict[str, str | bytes] = {
        "stats.md": comparison.to_markdown(),
        "stats.tex": comparison.to_latex(),
        "stats.csv": comparison.to_csv(),
        "stats.html": comparison.to_html(),
    }
    for name in ("ranks", "summary", "fronts", "equal_gap"):
        if (table := getattr(comparison, name)) is not None:
            files[f"stats_{name}.csv"] = to_csv(table)
    return files | {f"{name}.svg": as_svg(figure) for name, figure in comparison.figures().items()}
