"""What serves where the winner cannot be fitted on all rows. The baseline, k-nearest neighbours, is easy to beat."""

import pytest
from helpers import Moody, quick
from sklearn.metrics import roc_auc_score

from fairgenml import Evolution, FairGenMLWarning
from fairgenml.search._run import Run

NOT_FITTED = r"best genome \(Moody\) could not be fitted on all rows: "


def search(*learners, rescore=False, **settings):
    evolution = Evolution(instance_selection=None, rescore_finalists=rescore, ensemble_size=1)
    return quick(learners=["knn", *learners], alpha=0, evolution=evolution, **{"max_evaluations": 2} | settings)


def fits(model):
    return [(member["learner"], member["fits"]) for member in model.best_genome_["members"]]


def test_a_finalists_fold_models_serve(loans, new_loans):
    with pytest.warns(FairGenMLWarning, match=NOT_FITTED + ".*wrong phase.*average of its fold models"):
        model = search(Moody("fails on all rows"), rescore=True).fit(*loans)
    assert fits(model) == [("Moody", 3)]
    auc = roc_auc_score(new_loans.y, model.predict_proba(new_loans.X)[:, 1])
    assert auc == pytest.approx(model.best_scores_["auc"], abs=0.03)


@pytest.mark.slow
def test_with_no_time_for_the_last_fit_a_slow_leaders_fold_models_serve(loans, monkeypatch):
    monkeypatch.setattr(Run, "left_for_finalists", lambda *_: lambda: 0.5)
    with pytest.warns(FairGenMLWarning, match=NOT_FITTED + "time ran out.*average of its fold models"):
        assert fits(search(Moody(pause=0.5)).fit(*loans)) == [("Moody", 3)]


def test_without_fold_models_a_runner_up_serves(loans):
    with pytest.warns(FairGenMLWarning, match=NOT_FITTED + r".*a runner-up \(random_forest\)"):
        model = search(Moody("fails on all rows"), "random_forest", max_evaluations=3).fit(*loans)
    assert fits(model) == [("random_forest", 1)]


def test_with_no_runner_up_the_baseline_serves(loans):
    with pytest.warns(FairGenMLWarning, match=NOT_FITTED + ".*wrong phase.*The model is the baseline"):
        assert fits(search(Moody("fails on all rows")).fit(*loans)) == [("knn", 1)]
