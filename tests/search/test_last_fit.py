"""What serves where the winner cannot be fitted on all rows. The baseline, k-nearest neighbours, is easy to beat."""

from types import SimpleNamespace

import numpy as np
import pytest
from helpers import Moody, quick
from sklearn.metrics import roc_auc_score

from fairgenml import Evolution, FairGenMLWarning
from fairgenml.decision._weights import OperatingPoint, Solution, Weights
from fairgenml.evaluation._folds import FoldScores
from fairgenml.evolution._genome import Genome, as_gene
from fairgenml.search._finalists import _partners
from fairgenml.search._trials import Fit, Trial

NOT_FITTED = r"best genome \(Moody\) could not be fitted on all rows: "


def search(*learners, rescore=False, **settings):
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
