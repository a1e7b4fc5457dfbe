"""Every metric's standard error and margin, against its spread over many samples."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtri

from fairgenml._errors import Remarks
from fairgenml.data._groups import Groups
from fairgenml.decision._figures import Sweep
from fairgenml.decision._objective import Objective
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.decision._uncertainty import NoisyGap
from fairgenml.metrics._counts import Counts, GroupComparison
from fairgenml.metrics._definitions import METRICS, RATE_GAPS
from fairgenml.metrics._fitness import parse_terms

TWO = Groups.of(pd.DataFrame({"s": [0, 1]}), None, Remarks())


def sample(seed, rows=4_000, positives=0.4, size=1, mixed=False):
    """Rows in clusters of `size` that share most of their luck. A `mixed` cluster holds both groups."""
    rng, cluster = np.random.default_rng(seed), np.arange(rows) // size

    def normal():
        return 0.9 * rng.normal(size=rows // size)[cluster] + 0.19**0.5 * rng.normal(size=rows)

    group = (rng.random(rows) if mixed else rng.random(rows // size)[cluster]) < 0.4
    y = normal() < ndtri(positives * np.where(group, 0.7, 1.2))
    scores = expit(np.where(group, 0.9, 2.0) * y + normal() - 0.3 * group - 0.8 + np.log(positives / 0.4) / 3)
    return OutOfFold(scores, y, TWO.take(group.astype(int)), clusters=cluster if size > 1 else None)


def sweep_of(rows):
    comparison = GroupComparison.of(rows.y, rows.groups.cell, np.eye(2), 0, True)
    settings = {"alpha": 0, "caution": 1, "mcc_floor": 0.5, "min_group_size": 0, "tune_threshold": True}
    objective = Objective(terms=parse_terms("dp", "mcc"), comparisons={None: comparison}, **settings)
    return Sweep(rows, objective, np.array([0.5]))


def error_of(sweep, metric):
    if metric in RATE_GAPS:
        return (sweep.noisy(metric).cautious(1) - sweep.noisy(metric).cautious(0))[0]
    return sweep.error(metric)


@pytest.mark.parametrize(
    "kind",
    [{}, {"positives": 0.02, "rows": 10_000}, {"size": 8}, {"size": 20, "mixed": True}],
    ids=["independent", "rare label", "people", "schools"],
)
def test_each_metrics_error_is_its_spread_over_samples(kind):
    sweeps = [sweep_of(sample(seed, **kind)) for seed in range(400)]
    for metric in METRICS:
        spread = np.std([sweep.metric(metric)[0] for sweep in sweeps])
        claimed = np.mean([error_of(sweep, metric) for sweep in sweeps[:12]])
        assert 0.88 < claimed / spread < 1.25, metric


def test_testing_each_row_twice_does_not_shrink_an_error():
    once = sample(0, size=8)
    twice = once.take(np.tile(np.arange(len(once.y)), 2))
    twice = Sweep(OutOfFold(**vars(twice) | {"repeats": 2.0}), sweep_of(once).objective, np.array([0.5]))
    for metric in METRICS:
        assert error_of(twice, metric) == pytest.approx(error_of(sweep_of(once), metric), rel=0.01), metric


def counts_at(rates, sizes):
    sizes = np.array(sizes, float)
    comparison = GroupComparison(np.eye(len(sizes)), sizes / 2, sizes / 2, 0)
    return comparison, Counts(*[np.atleast_2d(rates) * sizes / 2] * 2, sizes / 2, sizes / 2)


@pytest.mark.parametrize("metric", ["dp", "eo", "dp_ratio"])
@pytest.mark.parametrize("sizes", [(4000, 400), (4000, 1000, 400, 400), (600,) * 8])
def test_the_cautious_gap_agrees_with_binomial_simulation(metric, sizes):
    rates = np.linspace(0.3, 0.36, len(sizes))
    comparison, counts = counts_at(rates, sizes)
    tp, fp = np.random.default_rng(0).binomial(np.array(sizes) // 2, rates, (2, 20_000, len(sizes)))
    losses = comparison.measure(metric, Counts(tp, fp, counts.positives, counts.negatives))
    losses = 1 - losses if metric == "dp_ratio" else losses
    noisy = NoisyGap.of(comparison, metric, counts)
    assert noisy.cautious(1.5)[0] == pytest.approx(losses.mean() + 1.5 * losses.std(), rel=0.03)
