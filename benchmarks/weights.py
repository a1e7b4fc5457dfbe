"""Weight genomes a second, and evolution against as many random ones: python benchmarks/weights.py

It uses fairgenml's internals, on one core. Each task's first genome is fitted on three folds. The weights are chosen
and judged on its out-of-fold scores, so this compares optimisers and not models.
"""

from __future__ import annotations

import math
import time
from dataclasses import replace

import numpy as np
from common import print_with_means
from tasks import TASKS
from threadpoolctl import threadpool_limits

from fairgenml import FairAutoML
from fairgenml._errors import Remarks
from fairgenml.data._rows import Rows
from fairgenml.decision._evolve import FULL, losses_of, run_cma
from fairgenml.decision._rate import settle
from fairgenml.decision._weights import Genes
from fairgenml.evaluation._folds import make_folds, pool_scores, tested_rows
from fairgenml.evaluation._group_model import GROUP_FOLDS, GroupModel, fit_group_fold
from fairgenml.evaluation._trainer import Trainer
from fairgenml.search._settings import Settings

SPREADS = np.geomspace(0.05, 1, 8)  # of the random genomes, in turn
BATCH = 25  # a generation and its mean


def compare(task: str) -> dict[str, float]:
    settings, quiet = Settings.check(FairAutoML(favourable_label=1).get_params()), Remarks(silent=True)
    data = settings.check_data(Rows(*TASKS[task](1)[0]), quiet, [])
    folds, attributes = make_folds(3, data, None, 0)[0], list(data.groups.levels)
    space, trainer = settings.space(data, len(folds[0][0])), Trainer(data, settings.learners, 0)
    scores = [trainer.score_fold(space.decode(space.starts("lightgbm")[0]), fold, math.inf, True)[0] for fold in folds]
    groups = GroupModel.of(
        data, attributes, 0, [fit_group_fold(data, attributes, 0, n, math.inf) for n in range(GROUP_FOLDS)]
    )
    rows = pool_scores(data, folds, scores, groups.membership)
    objective, _, output = settle(rows, settings.objective_for(data).on_rows(data, tested_rows(folds), quiet))
    assert objective.rate is not None
    genes = Genes(replace(rows, baseline=output), objective.rate)
    start, started = np.zeros(genes.size), time.perf_counter()
    path, ranks = run_cma(genes, objective, start, FULL, 0, math.inf)
    took, generator, anchor = time.perf_counter() - started, np.random.default_rng(0), genes.sweep(start, objective)
    best = unweighted = ranks.penalised_fitness()[0]
    for spread in np.resize(SPREADS, len(path) - 1):
        drawn = generator.normal(0, spread, (BATCH, genes.size))
        drawn[:, : len(data.columns)] = np.abs(drawn[:, : len(data.columns)]).clip(max=0.99)
        loss, short = losses_of(genes, drawn, anchor)
        best = min(best, (loss + short.penalised_fitness()).min())
    count = BATCH * (len(path) - 1)
    found = {"rows": len(data.y), "genes": genes.size, "genomes": count, "a_second": count / took}
    return found | {"no_weights": unweighted, "random": best, "evolved": ranks.penalised_fitness().min()}


if __name__ == "__main__":
    with threadpool_limits(1):
        print_with_means("fitness", {task: compare(task) for task in TASKS})
