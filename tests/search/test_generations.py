"""When a search ends, and how it ranks early genomes on a sample. A small `sample_rows` makes a table large."""

import re
from dataclasses import replace

import pandas as pd
import pytest
from helpers import Moody, clockless, quick

from fairgenml import Evolution, InputError
from fairgenml.learners import _registry

SMALL = Evolution(population_size=6, patience=2, weight_effort=0.2, rescore_finalists=False)
SAMPLING = Evolution(sample_rows=900, population_size=8, weight_effort=0.2)


def search(**settings):
    return quick(**{"time_budget": 600, "max_evaluations": None, "evolution": SMALL} | settings)


def test_it_ends_by_itself_says_so_and_a_longer_budget_changes_nothing(loans, capsys):
    model = search(verbose=True, n_jobs=1).fit(*loans)
    assert any(f"converged after {len(model.trials_)} genomes" in notice for notice in model.notices_)
    assert "Search: ended by itself" in model.explain()
    last_gain = int(re.findall(r"last gain beyond noise at genome (\d+), 0:0", capsys.readouterr().err)[-1])
    assert model.trials_["new_best"][last_gain - 1]
    assert model.trials_["generation"].max() == model.trials_["generation"][last_gain - 1] + SMALL.patience
    longer = search(time_budget=6_000, n_jobs=2).fit(*loans)
    pd.testing.assert_frame_equal(clockless(longer.trials_), clockless(model.trials_))


def test_more_patience_or_max_evaluations_extends_a_converged_checkpoint(loans, tmp_path):
    first = search(checkpoint=tmp_path / "run").fit(*loans).trials_
    more = search(checkpoint=tmp_path / "run", evolution=replace(SMALL, patience=4)).fit(*loans).trials_
    assert more["generation"].max() >= first["generation"].max() + 2
    assert more["seconds"][1 : len(first)].equals(first["seconds"][1:])
    counted = search(checkpoint=tmp_path / "run", max_evaluations=len(more) + 5).fit(*loans)
    assert len(counted.trials_) == len(more) + 5


@pytest.mark.slow
def test_without_patience_the_budget_ends_it(loans):
    model = search(time_budget=8, evolution=replace(SMALL, patience=None)).fit(*loans)
    assert "Search: ended by time_budget" in model.explain()
    with pytest.raises(InputError, match="patience"):
        Evolution(patience=0)


def test_a_checkpoint_keeps_the_trials_of_a_learner_that_is_no_longer_a_default(loans, tmp_path, monkeypatch):
    settings = {"learners": None, "max_evaluations": 6, "checkpoint": tmp_path / "run"}
    monkeypatch.setattr(_registry, "_DEFAULT", ("logistic_regression", "extra_trees"))
    then = search(**settings).fit(*loans).trials_
    monkeypatch.setattr(_registry, "_DEFAULT", ("logistic_regression",))
    assert "extra_trees" in set(then["learner"])
    assert search(**settings).fit(*loans).trials_["genome"].equals(then["genome"])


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
