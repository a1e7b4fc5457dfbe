"""How many rows the time budget allows. A learner that sleeps by the row makes a table too large for it."""

import re

import numpy as np
import pytest
from helpers import Moody, borrowers, quick

from fairgenml import Evolution, SearchError
from fairgenml.data._rows import Rows
from fairgenml.search._pilot import Timing, _forecast
from fairgenml.search._sampling import Sampler
from fairgenml.search._settings import Settings

ROWS = 100_000


@pytest.fixture(scope="module")
def table():
    """With a group of 150 people, and an index that is not the rows' positions."""
    X, y, s = (part.set_axis(np.arange(ROWS)[::-1] * 2) for part in borrowers(ROWS))
    s.iloc[:150, 0] = "Islander"
    return X, y, s[["race"]]


def sampler(X, y, s, weights=None, seed=0, **settings):
    checked = Settings.check(quick(**settings).get_params(deep=False))
    return Sampler(checked, Rows(X, y, s, weights, None, None), seed)


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [((1.0, 8.0), 32.0), ((1.0, 64.0), 1024.0), ((5.0, 4.0), 4 * 4**0.8)],
    ids=["in proportion", "by the square", "falling, as only noise does"],
)
def test_the_forecast_follows_how_time_grew(seconds, expected):
    timings = [Timing(rows, each, 0.0) for rows, each in zip((1_000, 8_000), seconds, strict=True)]
    assert _forecast(timings, "first_model", 32_000) == pytest.approx(expected)


@pytest.mark.slow
def test_a_sample_gives_a_model_where_all_rows_would_give_none(table):
    """One fit on all rows would take 30 s."""
    model = quick(time_budget=15, max_evaluations=1, learners=[Moody(pause_a_row=3e-4)]).fit(*table)
    assert 2_500 <= model.instance_mask_.sum() <= 40_000


def test_a_column_that_a_small_trial_fit_finds_constant_is_no_reason_to_refuse(table):
    X, y, s = (part[:12_000] for part in table)
    rare = ~sampler(X, y, s).subset(2_500).kept & (y == 1)
    model = quick(time_budget=600, max_evaluations=1, learners=[Moody()]).fit(rare.to_frame("flag"), y, s)
    assert model.best_genome_["columns"] == ["flag"]


def test_a_budget_that_is_enough_leaves_no_row_out(table):
    rows = (part[:51_000] for part in table)
    assert "100.0% of 51,000" in quick(time_budget=600, max_evaluations=1, cv=2).fit(*rows).explain()


@pytest.mark.slow
def test_where_no_sample_is_allowed_the_refusal_gives_the_time_needed(tmp_path):
    """Three fits' worth of 500,000 rows on one worker is 300 s of sleep."""
    learner, log = Moody(pause_a_row=2e-4, log=str(tmp_path / "fits")), tmp_path / "fits"
    estimator = quick(time_budget=60, learners=[learner], n_jobs=1, evolution=Evolution(sample_rows=None))
    with pytest.raises(SearchError, match="too short for 500,000 rows") as refusal:
        estimator.fit(*borrowers(500_000))
    assert 120 <= int(re.search(r"first model needs about ([\d,]+) s", str(refusal.value))[1].replace(",", "")) < 3_000
    assert max(map(int, re.findall(r"\((\d+),", log.read_text()))) < 20_000
