"""Column weights: the parts of a score, their evolution, and the ordinary model that they are folded into."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference, equalized_odds_difference
from helpers import borrowers, quick
from scipy.special import expit, logit
from sklearn.metrics import matthews_corrcoef, roc_auc_score

from fairgenml import Evolution, FairAutoML, load, metrics
from fairgenml._errors import Remarks
from fairgenml.data._rows import Rows
from fairgenml.data._training import check_training_data
from fairgenml.decision._estimate import PARTS, estimate, evolve_without, measure_optimism
from fairgenml.decision._evolve import FULL, evolve
from fairgenml.decision._objective import Objective
from fairgenml.decision._out_of_fold import OutOfFold
from fairgenml.decision._rate import settle
from fairgenml.decision._weights import Genes, Histograms
from fairgenml.evaluation._trainer import PipelineSpec, Trainer
from fairgenml.learners._base import Shape
from fairgenml.learners._registry import resolve_learners
from fairgenml.metrics._fitness import parse_terms

NEW = borrowers(30_000, seed=1)


def fitted_on(data, name, start=-1):
    learners, shape = resolve_learners([name]), Shape(1_000, len(data.columns), 30, data.monotone.any())
    spec = PipelineSpec(name, learners[name].starts(shape)[start], {"scaler": "standard"})
    trainer = Trainer(data, learners, 0)
    return trainer.fit(spec, np.arange(1_000), math.inf), trainer.has_parts(spec)


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "logistic_regression"])
def test_parts_add_up_and_a_weighted_learner_scores_and_explains_their_weighted_sum(loans, name):
    data = check_training_data(Rows(*loans), Remarks())
    learner, rows = fitted_on(data, name)[0], data.matrix[-200:]
    parts, weights = learner.parts(rows), np.random.default_rng(0).random(len(data.columns))
    weighted = learner.weighted(weights)
    assert parts.sum(axis=1) == pytest.approx(logit(learner.scores(rows)), abs=1e-4)
    assert (parts[:, :-1].std(axis=0) > 0.01).sum() > 5
    assert type(weighted) is type(learner)
    assert logit(weighted.scores(rows)) == pytest.approx(parts @ np.append(weights, 1), abs=1e-4)
    base, contributions = weighted.contributions(rows, rows)
    assert base + contributions.sum(axis=1) == pytest.approx(logit(weighted.scores(rows)), abs=0.02)


def test_the_parts_of_trees_of_one_column_are_lightgbms_own_contributions(loans):
    data = check_training_data(Rows(*loans), Remarks())
    trainer, spec = (
        Trainer(data, resolve_learners("lightgbm"), 0),
        PipelineSpec("lightgbm", {"n_estimators": 40, "num_leaves": 2}, {}),
    )
    learner = trainer.fit_all_rows(spec, math.inf)
    assert learner.parts(data.matrix) == pytest.approx(
        learner.estimator.predict(data.matrix, pred_contrib=True), abs=1e-5
    )


def test_no_weights_can_turn_a_monotone_column_round(loans):
    data = check_training_data(Rows(*loans), Remarks(), monotone={"income": 1, "debt_ratio": -1})
    (alone, has_parts), (mixed, mixed_has_parts) = (fitted_on(data, "lightgbm", start) for start in (-1, 0))

    def turns(learner, seed):
        weighted = learner.weighted(np.random.default_rng(seed).random(len(data.columns)))
        column, rows = np.flatnonzero(data.monotone > 0)[0], np.repeat(data.matrix[None, :100], 15, axis=0)
        rows[..., column] = np.nanquantile(data.matrix[:, column], np.linspace(0, 1, 15))[:, None]
        return (np.diff(weighted.scores(rows.reshape(1_500, -1)).reshape(15, -1), axis=0) < -1e-12).any()

    assert (has_parts, mixed_has_parts) == (True, False)
    assert [turns(alone, seed) for seed in range(3)] == [False] * 3
    assert any(turns(mixed, seed) for seed in range(3))


def known_parts(rows, seed, noise_columns=0):
    """A true model's parts. The area tracks race."""
    X, y, s = borrowers(rows, seed)
    data, noise = (
        check_training_data(Rows(X, y, s["race"]), Remarks()),
        np.random.default_rng(seed).normal(0, 0.15, (rows, noise_columns)),
    )
    parts = np.column_stack([X.to_numpy() * [1, -1, 0.3, 0.7, 0], noise, np.full(rows, -1.9)]).astype(np.float32)
    pooled = OutOfFold(expit(parts.sum(axis=1, dtype=float)), data.y, data.groups, parts=parts)
    terms = parse_terms(["dp", "eo", "abroca"], ["mcc", "tpr"])
    objective = Objective(alpha=0.8, terms=terms, caution=1.5, mcc_floor=0.9, min_group_size=30, tune_threshold=True)
    objective, _, output = settle(pooled, objective.on_rows(data, np.arange(rows), Remarks(silent=True)))
    return replace(pooled, baseline=output), objective, s["race"]


def test_the_histograms_give_the_metrics_of_fairlearn_and_scikit_learn():
    rows, objective, race = known_parts(20_000, 0)
    genes = Genes(rows, objective.rate)
    genomes = np.random.default_rng(0).random((4, genes.size)) * 0.8
    figures = Histograms(genes, genomes, genes.sweep(genomes[0], objective))
    for number, genome in enumerate(genomes):
        scores = genes.decode(genome).apply(rows).scores
        selected, groups = scores > np.quantile(scores, 1 - rows.y.mean()), {"sensitive_features": race}
        found = {name: figures.metric(name)[number] for name in ("auc", "abroca", "dp", "mcc", "eo", "selection_rate")}
        assert found["auc"] == pytest.approx(roc_auc_score(rows.y, scores), abs=0.001)
        assert found["abroca"] == pytest.approx(metrics.abroca(rows.y, scores, race), abs=0.003)
        assert found["dp"] == pytest.approx(demographic_parity_difference(rows.y, selected, **groups), abs=0.006)
        assert found["eo"] == pytest.approx(equalized_odds_difference(rows.y, selected, **groups), abs=0.02)
        assert found["mcc"] == pytest.approx(matthews_corrcoef(rows.y, selected), abs=0.006)
        assert found["selection_rate"] == pytest.approx(1 - rows.y.mean(), abs=0.001)  # of no default


def chosen_and_corrected(rows, objective):
    point, parts = evolve(rows, objective, FULL, 0).point, np.arange(len(rows.y)) % PARTS
    others = [evolve_without(parts == each, rows, objective, 0, math.inf) for each in range(PARTS)]
    return point, estimate(
        replace(rows, optimism=measure_optimism(rows, objective, parts, others)), objective, point
    ).metrics


def test_the_optimism_of_many_weights_on_few_rows_is_taken_off():
    population, before, after = known_parts(30_000, 99, 20)[0], [], []
    for seed in range(8):
        rows, objective, _ = known_parts(500, seed, 20)
        point, corrected = chosen_and_corrected(rows, replace(objective, alpha=0.05))
        # Against no weights on the same rows, which takes out the luck of the sample.
        weighted, plain = (
            roc_auc_score(population.y, each.scores) for each in (point.weights.apply(population), population)
        )
        for found, chosen in ((before, point.metrics), (after, corrected)):
            found.append(chosen["auc"] - objective.baseline["auc"] - (weighted - plain))
    assert np.mean(before) > 0.004
    assert abs(np.mean(after)) < np.mean(before) / 2


def test_so_is_the_part_of_a_gap_that_they_closed_by_luck():
    (population, _, race), before, after = known_parts(30_000, 99, 20), [], []
    for seed in range(12):
        point, corrected = chosen_and_corrected(*known_parts(1_000, seed, 20)[:2])
        true = np.ptp(pd.Series(point.selects(point.weights.apply(population).scores)).groupby(race).mean())
        before.append(true - point.metrics["dp"])
        after.append(true - corrected["dp"])
    assert np.mean(before) > 0.005
    assert abs(np.mean(after)) < np.mean(before) / 2


@pytest.fixture(scope="module")
def weighted():
    settings = {"train_on_groups": False, "favourable_label": 0, "learners": ["lightgbm"], "random_state": 0}
    X, y, s = borrowers(8_000)
    return FairAutoML(None, max_evaluations=3, exclude=["noise"], **settings).fit(X, y, s["race"]), (X, y, s["race"])


def test_a_proxy_is_turned_down_and_new_rows_have_a_smaller_gap_at_the_same_rate(weighted):
    (model, (X, y, _)), (rows, truth, s) = weighted, NEW
    weights = dict(zip(X, model.column_weights_, strict=True))
    ours, plain = (metrics.evaluate(truth, each.predict(rows), s["race"]) for each in (model, model.baseline_pipeline_))
    assert weights["noise"] == 0 < weights["area"] < 0.3
    assert weights["debt"] > 0.7
    assert ours["dp"] < 0.6 * plain["dp"]
    assert ours["mcc"] > 0.9 * plain["mcc"]
    assert ours["selection_rate"] == pytest.approx(1 - y.mean(), abs=0.015)


def test_the_model_says_what_was_done_to_each_column_and_stays_an_ordinary_one(weighted, tmp_path):
    model, (X, y, race) = weighted
    said = f"area&#39; to {model.column_weights_[2]:.2f}"
    assert said in model.audit(X[:2_000], y[:2_000], race[:2_000], n_resamples=19).to_html()
    assert said.replace("&#39;", "'") in model.explain()
    assert model.contributions(X[:50]).sum(axis=1).to_numpy() == pytest.approx(logit(model.predict_proba(X[:50])[:, 1]))
    model.save(tmp_path / "model.fgml")
    loaded = load(tmp_path / "model.fgml")
    assert np.array_equal(loaded.column_weights_, model.column_weights_)
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    pytest.importorskip("onnxruntime")
    model.to_onnx(tmp_path / "model.onnx", X[:500])  # which checks the graph against predict


def test_the_front_is_at_one_rate_and_its_ends_are_models_that_differ_as_it_says(weighted):
    (model, given), (rows, _, s) = weighted, NEW
    front = model.pareto_front_
    assert len(front) > 3
    assert np.ptp(front["selection_rate"]) < 0.005
    assert front["auc_loss"].to_numpy() == pytest.approx(model.baseline_scores_["auc"] - front["auc"].to_numpy())
    for position in (0, len(front) - 1):
        approved = pd.Series(model.from_front(position, *given).predict(rows) == 0)
        rates = approved.groupby(s["race"]).mean()
        assert approved.mean() == pytest.approx(front["selection_rate"][position], abs=0.015)
        assert rates["Black"] / rates.max() == pytest.approx(front["ratio[race=Black]"][position], abs=0.035)
    assert front["ratio[race=Black]"].iloc[-1] > front["ratio[race=Black]"][0] + 0.04


@pytest.mark.parametrize("setting", ["weigh_columns", "feature_selection", "tune_threshold"])
def test_columns_stay_whole_on_request(setting):
    model = quick(evolution=Evolution(**{setting: False}), max_evaluations=1, train_on_groups=False).fit(
        *borrowers(2_000)
    )
    assert model.column_weights_.tolist() == [1] * 5


def test_weights_follow_a_users_own_metric():
    def gap_to_the_rest(y_true, y_pred, sensitive_features):
        black = sensitive_features == "Black"
        return abs(y_pred[black].mean() - y_pred[~black].mean())

    (X, y, s), (rows, _, groups) = borrowers(4_000), NEW
    model = quick(
        fairness_metrics=[(gap_to_the_rest, "race")], train_on_groups=False, max_evaluations=1, evolution=None
    ).fit(X, y, s)
    ours, plain = (
        gap_to_the_rest(None, each.predict(rows), groups["race"]) for each in (model, model.baseline_pipeline_)
    )
    assert ours < 0.8 * plain


def test_beside_max_loss_neither_the_floor_nor_the_first_fold_rules_out_a_candidate_that_keeps_it():
    X, y, s = borrowers(6_000)
    X["income"] -= 0.7 * (s["race"] == "Black")
    y = (np.random.default_rng(5).random(len(y)) < expit(X["debt"] - X["income"] + 0.7 * X["history"] - 1.9)) * 1
    goal = {"alpha": 1, "fairness_metrics": ["dp"], "max_loss": {"auc": 0.12}, "train_on_groups": False}
    model = quick(max_evaluations=14, **goal).fit(X, y, s["race"])
    assert model.constraints_met_
    assert model.improved_, model.explain()
    assert model.best_scores_["mcc"] < 0.85 * model.baseline_scores_["mcc"]
    dropped = model.trials_.query("status == 'dropped'")["trial"]
    assert len(dropped)
    for number in dropped:
        assert not model.from_trial(number, X, y, s["race"]).constraints_met_


def test_the_first_pipeline_with_parts_gets_a_long_run_of_weights_if_the_first_genome_has_none():
    X, y, s = borrowers(6_000)
    settings = {"learners": ["lightgbm", "logistic_regression"], "train_on_groups": False, "favourable_label": 0}
    trials = quick(monotone={"debt": 1}, max_evaluations=8, **settings).fit(X, y, s["race"]).trials_
    linear = trials.query("learner == 'logistic_regression'").iloc[0]
    assert linear["dp"] < 0.65 * trials["dp"].iloc[0]


def test_the_noise_of_a_bounded_gap_on_one_fold_drops_no_starting_point():
    X, y, _ = borrowers(18_000)
    small_groups = pd.Series(np.random.default_rng(0).choice(list("abcd"), len(y), p=[0.94, 0.02, 0.02, 0.02]))
    goal = {"alpha": 0, "performance_metrics": ["accuracy"], "constraints": {"eo": 0.03}, "learners": ["lightgbm"]}
    trials = quick(max_evaluations=5, **goal).fit(X, y, small_groups).trials_
    assert trials["status"].tolist() == ["ok"] * 5
