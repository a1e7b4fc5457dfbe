"""Which finalists are averaged, and what serves where the winner cannot be fitted on all rows."""

from types import SimpleNamespace

import numpy as np
import pytest
from helpers import Moody, quick
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from fairgenml import Evolution, FairGenMLWarning
from fairgenml._errors import Remarks
from fairgenml.data._schema import encode
from fairgenml.decision._weights import OperatingPoint, Solution, Weights
from fairgenml.evaluation._folds import FoldScores
from fairgenml.evolution._genome import Genome, as_gene
from fairgenml.search._finalists import _partners
from fairgenml.search._trials import Fit, Trial

NOT_FITTED = r"best genome \(Moody\) could not be fitted on all rows: "


def search(*learners, rescore=False, **settings):
    """The baseline, k-nearest neighbours, is easy to beat."""
    evolution = Evolution(instance_selection=None, rescore_finalists=rescore, ensemble_size=1)
    return quick(
        learners=["knn", *learners],
        alpha=0,
        performance_metrics="auc",
        evolution=evolution,
        **{"max_evaluations": 2} | settings,
    )


def fits(model):
    return [(member["learner"], member["fits"]) for member in model.best_genome_["members"]]


@pytest.mark.parametrize("rescore", [False, True])
def test_its_fold_models_serve(loans, new_loans, rescore):
    with pytest.warns(FairGenMLWarning, match=NOT_FITTED + ".*wrong phase.*average of its fold models"):
        model = search(Moody("fails on all rows"), rescore=rescore).fit(*loans)
    assert fits(model) == [("Moody", 3)]
    auc = roc_auc_score(new_loans.y, model.predict_proba(new_loans.X)[:, 1])
    assert auc == pytest.approx(model.best_scores_["auc"], abs=0.03)


@pytest.mark.parametrize(("train_on_groups", "joined"), [(False, [0, 2]), (True, [0, 1, 2])])
def test_without_groups_a_partner_brings_a_column_back_only_if_it_has_a_use_for_it(train_on_groups, joined):
    def finalist(kept, weights):
        point = OperatingPoint(None, 0.5, {}, Weights(weights))
        fits = [Fit(FoldScores(np.zeros(1), np.zeros((1, 3))), 0, b"")]
        return Trial(
            Genome("lightgbm", (), (), as_gene(np.array(kept))), "ok", solution=Solution(point, None, {}), fits=fits
        )

    finalists = [finalist([True, False], [1, 1]), *(finalist([True, True], [1, weight]) for weight in (0.01, 0.6))]
    run = SimpleNamespace(settings=SimpleNamespace(given={"train_on_groups": train_on_groups}))
    problem = SimpleNamespace(trainer=SimpleNamespace(data=SimpleNamespace(columns=["debt", "area"])))
    assert _partners(run, problem, finalists) == [finalists[each] for each in joined]


def test_a_learner_that_adds_nothing_does_not_join_the_average():
    """Where the outcome is a product of two columns, a linear learner knows nothing."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3_000, 3))
    y, s = rng.random(3_000) < expit(3 * X[:, 0] * X[:, 1]), rng.integers(2, size=3_000)
    model = quick(learners=None, evolution=None, max_evaluations=7, alpha=0, performance_metrics="auc").fit(X, y, s)
    assert "logistic_regression" in set(model.trials_["learner"])
    assert {(each["learner"], each["fits"]) for each in model.best_genome_["members"]} == {("lightgbm", 1)}


def test_copies_of_one_learner_are_not_averaged(loans):
    same = (LogisticRegression(), {"C": (100.0, 101.0)})
    model = quick(learners=[same], evolution=Evolution(instance_selection=None, feature_selection=False)).fit(*loans)
    assert model.trials_["fresh_fitness"].count() > 1
    assert len(model.best_pipeline_.members) == 1


def test_finalists_are_chosen_on_fresh_folds(model):
    finalists = model.trials_.dropna(subset="fresh_fitness")
    assert len(finalists) >= 2
    assert (finalists["fresh_fitness"] != finalists["fitness"]).all()
    assert {member["trial"] for member in model.best_genome_["members"]} <= set(finalists["trial"])


def test_without_averaging_the_winner_is_the_best_finalist_fitted_on_all_rows(loans):
    """At alpha=1, with no floor, bound, weights or pull on small groups, a rank is the fitness that users read."""
    evolution = Evolution(ensemble_size=1, tune_threshold=False)
    fitted = quick(alpha=1, mcc_floor=0, min_group_size=0, evolution=evolution, max_evaluations=8).fit(*loans)
    finalists = fitted.trials_.dropna(subset="fresh_fitness")
    [member] = fitted.best_genome_["members"]
    assert finalists["fresh_fitness"].nunique() >= 2
    assert (member["trial"], member["fits"]) == (finalists["fresh_fitness"].idxmin(), 1)


def test_the_model_averages_a_few_genomes_and_ranks_new_rows_better_than_they_do(model, new_loans):
    members, average = model.best_genome_["members"], model.best_pipeline_.learner
    matrix = encode(new_loans.X, model.best_pipeline_.columns, Remarks())
    assert 1 < len(members) <= 4
    assert len(average.members) == len(members)
    alone = [roc_auc_score(new_loans.y, member.scores(matrix)) for member in average.members]
    assert roc_auc_score(new_loans.y, average.scores(matrix)) > np.mean(alone) + 0.001
    assert model.explain().count("Averaged with: ") == len(members) - 1
