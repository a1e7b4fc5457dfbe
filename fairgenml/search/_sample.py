"""A sample of a large table, on which early genomes are ranked at a fraction of the cost."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fairgenml._errors import InputError, Remarks
from fairgenml._settings import Evolution
from fairgenml.data._splits import hold_out
from fairgenml.search._bench import Bench
from fairgenml.search._folds import Folds, check_folds
from fairgenml.search._objective import Objective

_LARGEST_SHARE = 1 / 3  # a larger sample saves too little
_ROWS_FOR_EACH_RARE_LABEL = 25  # the sample grows until the rarer class has this part of `sample_rows`


def sample_bench(bench: Bench, settings: Evolution) -> Bench | None:
    """The same folds on an even share of every group and label, or None where a sample would not serve."""
    data, objective = bench.data, bench.objective
    if settings.sample_rows is None or settings.instance_selection == "rows":  # one bit a row fits one table only
        return None
    rarer = min(data.y.sum(), (~data.y).sum())
    share = settings.sample_rows / min(len(data.y), _ROWS_FOR_EACH_RARE_LABEL * rarer)
    if share > _LARGEST_SHARE:
        return None
    kept = hold_out(data.y * data.groups.n_cells + data.groups.cell, None, share, np.random.default_rng(bench.seed))
    groups = replace(data.groups, cell=data.groups.cell[kept])
    sample, place = replace(data, matrix=data.matrix[kept], y=data.y[kept], groups=groups), np.cumsum(kept) - 1
    try:
        folds = [(place[train[kept[train]]], place[test[kept[test]]]) for train, test in bench.folds.search]
        on_sample = Folds(check_folds(folds, sample.y), [])
        objective = Objective.of(
            sample,
            on_sample.tested,
            Remarks(silent=True),
            alpha=objective.alpha,
            terms=objective.terms,
            bounds=objective.bounds,
            caution=objective.caution * share**0.5,  # the margins that all rows will ask for
            min_group_size=objective.comparisons[None].min_group_size,
            tune_threshold=objective.tune_threshold,
        )
    except InputError:  # in the sample, a fold or a group that the goal rests on is too small
        return None
    return Bench(sample, bench.learners, bench.seed, folds=on_sample, objective=objective)
