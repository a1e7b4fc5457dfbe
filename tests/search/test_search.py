"""A whole search: what it finds, that it repeats, and that it outlives a learner that fails."""

import logging
import random
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import Moody, clockless, quick
from sklearn.dummy import DummyClassifier
from sklearn.metrics import matthews_corrcoef
from sklearn.svm import LinearSVC

from fairgenml import Evolution, FairAutoML, FairGenMLWarning, InputError, SearchError, metrics
from fairgenml.datasets import make_loans


def held_out(pipeline, data):
    return metrics.evaluate(data.y, pipeline.predict(data.X), data.s, pipeline.predict_proba(data.X)[:, 1])


def test_the_model_is_fairer_than_the_baseline_on_new_rows_and_still_useful(model, new_loans):
    ours, baseline = held_out(model, new_loans), held_out(model.baseline_pipeline_, new_loans)
    assert ours["dp"] < 0.7 * baseline["dp"]
    assert metrics.fitness(ours) < metrics.fitness(baseline)
    assert ours["mcc"] > 0.85 * baseline["mcc"]


def test_the_first_generation_holds_the_baseline_and_every_learner(model):
    trials = model.trials_
    assert len(trials) == 30
    assert trials.loc[0, ["origin", "learner", "rows_kept", "columns_kept"]].tolist() == ["baseline", "lightgbm", 1, 1]
    starts = trials.query("origin == 'start' and status == 'ok'")
    assert set(starts["learner"]) == {"lightgbm", "logistic_regression"}


def test_hopeless_genomes_are_dropped_and_have_no_score(loans):
    guessing = (DummyClassifier(strategy="stratified"), {"random_state": (0, 1_000)})
    model = quick(learners=["logistic_regression", guessing], max_evaluations=12).fit(*loans)
    dropped = model.trials_.query("status == 'dropped'")
    assert len(dropped) > 0
    assert dropped[["fitness", "mcc"]].isna().all(axis=None)
    assert not set(dropped["trial"]) & set(model.pareto_front_["trial"])


def test_probabilities_are_calibrated_overall_although_they_are_shifted(model, new_loans):
    assert model.best_genome_["shift"]
    probability = pd.Series(model.predict_proba(new_loans.X)[:, 1])
    by_fifth = pd.DataFrame({"p": probability, "y": new_loans.y}).groupby(pd.qcut(probability, 5), observed=True).mean()
    assert (by_fifth["p"] - by_fifth["y"]).abs().max() < 0.06
    assert (np.diff(model.best_pipeline_.rule.probability(np.linspace(0, 1, 1001))) > 0).all()


@pytest.mark.slow
def test_the_result_is_identical_for_any_number_of_jobs():
    loans, evolution = make_loans(1_200, random_state=1), Evolution(population_size=6, weight_effort=0.3)
    one, three = (
        FairAutoML(600, max_evaluations=14, evolution=evolution, n_jobs=n, random_state=3).fit(*loans) for n in (1, 3)
    )
    assert one.trials_["generation"].nunique() > 1
    pd.testing.assert_frame_equal(clockless(one.trials_), clockless(three.trials_), check_exact=True)
    pd.testing.assert_frame_equal(one.pareto_front_, three.pareto_front_, check_exact=True)
    assert np.array_equal(one.predict_proba(loans.X), three.predict_proba(loans.X))


@pytest.mark.slow
def test_fits_in_two_threads_equal_fits_in_turn(loans):
    def fit(seed):
        return clockless(quick(max_evaluations=8, n_jobs=1, random_state=seed).fit(*loans).trials_)

    with ThreadPoolExecutor(2) as threads:
        together = list(threads.map(fit, [1, 2]))
    for seed, trials in zip([1, 2], together, strict=True):
        pd.testing.assert_frame_equal(trials, fit(seed), check_exact=True)


def test_no_genome_is_fitted_twice(loans, tmp_path):
    evolution = Evolution(population_size=6, instance_selection=None, feature_selection=False, rescore_finalists=False)
    learner = (Moody(log=str(tmp_path / "log")), {"C": [0.1, 1.0]})
    fitted = quick(learners=[learner], evolution=evolution, max_evaluations=500).fit(
        loans.X[["age", "income"]], *loans[1:]
    )
    assert len(fitted.trials_) == 6  # two values of C by three scalers: the search ends when they are used up
    fits = [line.split(maxsplit=1)[1] for line in (tmp_path / "log").read_text().splitlines()]
    assert len(fits) == len(set(fits)) <= 6 * 3 + 2


def test_the_callers_global_state_is_left_as_found(loans):
    def state():
        legacy = np.random.get_state()  # noqa: NPY002
        return random.getstate(), legacy[1].tolist(), legacy[2], logging.root.level, list(logging.root.handlers)

    before = state()
    quick(random_state=None, max_evaluations=10).fit(*loans)
    assert state() == before


def test_a_failing_genome_is_recorded_and_the_search_goes_on(loans):
    with pytest.warns(FairGenMLWarning, match="No genome of Moody could be scored.*wrong phase"):
        fitted = quick(learners=[Moody("raises"), "logistic_regression"], max_evaluations=6).fit(*loans)
    failed = fitted.trials_.query("status == 'failed'")
    assert set(failed["reason"]) == {"ArithmeticError: the moon is in the wrong phase"}
    assert failed["fitness"].isna().all()
    assert fitted.best_genome_["learner"] == "logistic_regression"


def test_when_all_fail_the_error_shows_the_cause(loans):
    with pytest.raises(SearchError, match=r"Every learner failed.*wrong phase"):
        quick(learners=[Moody("raises")]).fit(*loans)


@pytest.mark.slow
@pytest.mark.parametrize(("n_jobs", "max_evaluations"), [(1, None), (2, 1000)])
def test_the_budget_holds_when_a_learner_hangs(loans, n_jobs, max_evaluations):
    estimator = quick(
        time_budget=8, learners=["lightgbm", Moody("hangs")], n_jobs=n_jobs, max_evaluations=max_evaluations
    )
    started = time.monotonic()
    trials = estimator.fit(*loans).trials_
    assert time.monotonic() - started < 10
    assert set(trials.query("status == 'ok'")["learner"]) == {"lightgbm"}


@pytest.mark.slow
def test_a_budget_too_short_for_the_baseline_says_so(loans):
    with pytest.raises(SearchError, match=r"time_budget=0\.5 is too short.*Try at least \d+ s"):
        quick(time_budget=0.5, learners=[Moody("hangs")]).fit(*loans)


def test_data_without_signal_is_refused(loans):
    with pytest.raises(InputError, match="shows no signal"):
        quick().fit(loans.X, np.random.default_rng(0).permutation(loans.y), loans.s)


def test_yes_to_everyone_does_not_win_even_without_a_floor(loans, new_loans):
    fitted = quick(alpha=1, mcc_floor=0, fairness_metrics=["dp"]).fit(*loans)
    assert fitted.best_scores_["mcc"] >= 0.05
    assert matthews_corrcoef(new_loans.y, fitted.predict(new_loans.X)) > 0.02


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["knn", "xgboost", (LinearSVC(), {"C": (0.01, 1.0, "log")})])
def test_learners_on_request(loans, new_loans, learner):
    fitted = quick(learners=[learner]).fit(*loans)
    assert "failed" not in set(fitted.trials_["status"])
    assert held_out(fitted, new_loans)["auc"] > 0.75


@pytest.mark.parametrize("gene", ["labels", "rows"])
def test_other_instance_genes_treat_groups_alike(loans, gene):
    evolution = Evolution(instance_selection=gene, weight_effort=0.2, rescore_finalists=False, drop_hopeless=False)
    fitted = quick(evolution=evolution, max_evaluations=10).fit(*loans)
    point = fitted.from_trial(fitted.trials_["rows_kept"].idxmin(), *loans)
    assert point.best_genome_["instance_selection"] == gene
    kept = pd.Series(point.instance_mask_).groupby([loans.y, loans.s["sex"]]).mean().unstack()
    assert (kept["male"] - kept["female"]).abs().max() < 0.1


def test_progress_is_shown_on_request_and_not_in_a_pipe(capsys):
    data = make_loans(800)
    quick().fit(*data)
    assert capsys.readouterr() == ("", "")
    quick(verbose=True, time_budget=100).fit(*data)
    shown = capsys.readouterr().err
    assert all(part in shown for part in ("spent", "4 genomes", "best      fitness 0.", "baseline  fitness 0."))
