"""What serves where the winner cannot be fitted on all rows. The baseline, k-nearest neighbours, is easy to beat."""

import pytest
from helpers import Moody, quick
from sklearn.metrics import roc_auc_score

from fairgenml import Evolution, FairGenMLWarning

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
