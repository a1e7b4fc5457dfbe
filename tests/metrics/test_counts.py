"""Confusion counts, and the rates that follow."""

import numpy as np
import pytest
from hypothesis import given
from metric_helpers import sample, seeds

from fairgenml.metrics._counts import Counts, rows_in_rate
from fairgenml.metrics._definitions import RATES


@given(seeds)
def test_a_sweep_equals_counting_at_each_threshold(seed):
    y, _, s, score = sample(seed)
    thresholds, cell = np.unique(score), s["a0"].to_numpy()
    swept = Counts.sweep(y, score, cell, 3, thresholds)
    for position, threshold in enumerate(thresholds):
        counted = Counts.of(y, score >= threshold, cell, 3)
        assert (swept.tp[position].tolist(), swept.fp[position].tolist()) == (counted.tp.tolist(), counted.fp.tolist())


@pytest.mark.parametrize("rate", RATES)
def test_a_rate_of_the_counts_is_that_of_its_rows(rate):
    y, selected = np.random.default_rng(0).random((2, 200)) < [[0.3], [0.6]]
    hit, among = rows_in_rate(rate, y, selected)
    assert not (hit & ~among).any()
    assert Counts.of_all(y, selected).rate(rate) == pytest.approx(hit[among].mean())
