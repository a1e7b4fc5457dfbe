"""Early genomes are ranked on a sample. A small `sample_rows` makes a small table count as large."""

from dataclasses import replace

import pandas as pd
import pytest
from helpers import Moody, clockless, quick

from fairgenml import Evolution

SAMPLING = Evolution(sample_rows=900, population_size=8, weight_effort=0.2)


@pytest.mark.slow
def test_the_sample_only_nominates_and_all_rows_decide(loans, tmp_path):
    log = tmp_path / "fits"
    learner = (Moody(log=str(log)), {"C": (0.01, 10.0, "log")})
    model = quick(learners=[learner], evolution=replace(SAMPLING, ensemble_size=1), max_evaluations=30).fit(*loans)
    trials = model.trials_
    sampled, promoted = trials.query("status == 'sampled'"), trials.query("origin == 'promoted'")
    assert len(trials) == trials["genome"].nunique() == 30
    assert len(sampled) >= 5
    assert sampled["fitness"].isna().all()
    assert set(sampled["reason"]) == {"ranked on a sample of 900 rows only"}
    assert set(promoted["status"]) == {"ok"}
    assert promoted["fitness"].min() < model.baseline_scores_["fitness"]
    assert set(trials.loc[model.pareto_front_["trial"], "status"]) == {"ok"}
    rows_fitted = pd.Series(log.read_text().splitlines()).str.extract(r"\((\d+),")[0].astype(int)
    assert (rows_fitted <= 620).sum() >= 3 * len(sampled)
    assert rows_fitted[rows_fitted > 2_000].iloc[-1] == model.instance_mask_.sum()


@pytest.mark.slow
def test_a_time_budget_alone_also_samples(loans):
    trials = quick(time_budget=10, max_evaluations=None, evolution=SAMPLING).fit(*loans).trials_
    assert "sampled" in set(trials["status"])


@pytest.mark.slow
def test_it_repeats_for_any_n_jobs_and_from_a_checkpoint(loans, tmp_path):
    settings = {"evolution": SAMPLING, "max_evaluations": 20, "checkpoint": tmp_path / "run"}
    whole = quick(n_jobs=2, **settings).fit(*loans)
    lines = (tmp_path / "run").read_bytes().splitlines(keepends=True)
    (tmp_path / "run").write_bytes(b"".join(lines[:6]))
    pd.testing.assert_frame_equal(clockless(quick(n_jobs=1, **settings).fit(*loans).trials_), clockless(whole.trials_))


@pytest.mark.parametrize(
    "settings",
    [
        {"evolution": Evolution(sample_rows=None)},
        {"evolution": Evolution(sample_rows=1_100)},
        {"evolution": Evolution(sample_rows=900, instance_selection="rows")},
        {"evolution": SAMPLING, "min_group_size": 600},
    ],
)
def test_no_sample_where_it_would_not_serve(loans, settings):
    trials = quick(max_evaluations=6, **settings).fit(loans.X, loans.y, "sex").trials_
    assert "promoted" not in set(trials["origin"])
