"""fairgenml experiment"""

from __future__ import annotations

import sys
import warnings
from argparse import Namespace

from fairgenml._errors import InputError
from fairgenml.study._runner import TablesOutOfDate, estimate_cost, run_experiment
from fairgenml.tables._writing import check_folder


def run(arguments: Namespace) -> int:
    which = {"shard": arguments.shard, "retry_failed": arguments.retry_failed}
    check_folder(arguments.out)
    if arguments.dry_run and arguments.merge:
        raise InputError("--dry-run does not count the cells that --merge would take. Remove one of them.")
    if arguments.dry_run:
        cost = estimate_cost(arguments.config, arguments.out, **which)
        print(*(f"{name}: {rows:,} rows" for name, rows in cost.attrs["rows"].items()), sep="\n", end="\n\n")
        print(cost.reset_index().to_string(index=False, na_rep="no budget", float_format="{:.2f}".format))
        print(
            f"\n{cost['missing'].sum():,} of {cost['cells'].sum():,} cells are missing. Their time budgets add up to "
            f"{cost['hours'].sum():,.2f} hours, one cell at a time. Nothing was run."
        )
        return 0
    options = {"scheduler": arguments.scheduler, "merge": arguments.merge, "n_jobs": arguments.n_jobs}
    warnings.simplefilter("error", TablesOutOfDate)  # or a script would go on to read the old rows
    try:
        results = run_experiment(arguments.config, arguments.out, verbose=not arguments.quiet, **which | options)
    except TablesOutOfDate as problem:
        raise InputError(str(problem)) from None
    failed = results[results["status"] == "failed"]
    print(f"{arguments.out / 'results.csv'} holds {len(results):,} rows.")
    if len(failed):
        print(
            f"fairgenml: {len(failed):,} cell(s) failed, the first with {failed['error'].iloc[0]} "
            "Add --retry-failed to run them again.",
            file=sys.stderr,
        )
    return 1 if len(failed) else 0
