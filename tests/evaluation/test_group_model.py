"""What a fitted model does with the groups, what it says of that, and how to switch it off."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import equalized_odds_difference
from helpers import noticed, quick
from scipy.special import expit, logit

from fairgenml import Evolution, FairGenMLWarning, InputError, SearchError, load
from fairgenml._errors import Remarks
from fairgenml.data._rows import Rows
from fairgenml.data._training import check_training_data
from fairgenml.evaluation._group_model import GROUP_FOLDS, GroupModel, fit_group_fold
from fairgenml.search import _generations

ACCURATE = {"alpha": 0, "mcc_floor": 0, "performance_metrics": ["accuracy"]}


def four_groups(rows, seed):
    """Groups that differ in a column that predicts the outcome, and show in one that does not."""
    rng = np.random.default_rng(seed)
    group = rng.choice(4, rows, p=[0.4, 0.2, 0.2, 0.2])
    skill = rng.normal(0.35 * group, 1)
    area = np.where(rng.random(rows) < 0.7, group, rng.integers(4, size=rows))
    X = pd.DataFrame({"skill": skill, "area": np.array(list("abcd"))[area]})
    return X, rng.random(rows) < expit(2 * skill - 2), group


@pytest.mark.slow
def test_a_bound_across_four_groups_holds_on_new_rows_for_a_little_accuracy():
    X, y, group = four_groups(100_000, 1)
    shifted, unaware = (
        quick(constraints={"eo": 0.08}, caution=3, train_on_groups=allowed, **ACCURATE).fit(*four_groups(12_000, 0))
        for allowed in (True, False)
    )
    assert equalized_odds_difference(y, shifted.baseline_pipeline_.predict(X), sensitive_features=group) > 0.15
    assert equalized_odds_difference(y, shifted.predict(X), sensitive_features=group) <= 0.08
    assert shifted.score(X, y) > shifted.baseline_pipeline_.score(X, y) - 0.02
    assert (shifted.constraints_met_, unaware.constraints_met_) == (True, False)
    # A bound may move the rate by a quarter of the baseline's.
    assert shifted.predict(X).mean() == pytest.approx(shifted.baseline_pipeline_.predict(X).mean(), rel=0.25)


def test_the_explanation_and_the_report_tell_of_the_shift(model, loans, new_loans):
    shifts, text = model.best_genome_["shift"], model.explain()
    page = model.audit(*(part[:2_000] for part in new_loans), n_resamples=19).to_html()
    for shown in (text, page):
        assert "to evolve a shift of the scores" in shown
        assert "train_on_groups=False" in shown
    predictor, group = model.best_pipeline_, "sex=female, ethnicity=minority"
    assert f"{group} {shifts[group]:+.2f}" in text
    # The figure is what the shift does to that group's probabilities, in the units before the last calibration.
    unshifted = type(predictor)(**predictor.get_params() | {"rule": predictor.rule._replace(shift=None)})
    slope, inner = predictor.rule.calibration.slope, predictor.rule.shift.calibration.slope
    added = (logit(predictor.probability(loans.X)) - inner * logit(unshifted.probability(loans.X))) / slope
    members = (loans.s["sex"] == "female") & (loans.s["ethnicity"] == "minority")
    assert shifts[group] == pytest.approx(added[members].mean() - added.mean(), abs=0.01)
    assert shifts[group] > 0.1


def test_a_model_reads_only_the_columns_that_it_reports_and_treats_a_row_alike_in_any_batch(model, new_loans):
    X = new_loans.X[:300]
    probability = model.predict_proba(X)
    assert np.array_equal(model.predict_proba(X.loc[:, model.feature_mask_]), probability)
    assert np.array_equal(np.vstack([model.predict_proba(X[at : at + 1]) for at in range(5)]), probability[:5])
    assert np.array_equal(model.predict(X), probability[:, 1] >= model.threshold_)


def test_without_training_on_groups_they_only_score(loans, tmp_path):
    fitted = quick(train_on_groups=False, max_evaluations=12).fit(*loans)
    masked = fitted.pareto_front_["trial"].isin(fitted.trials_.query("rows_kept < 0.9")["trial"])
    thinned = fitted.from_front(masked.idxmax(), *loans)
    assert thinned.best_genome_["instance_selection"] == "labels"
    for each in (fitted, thinned):
        assert each.best_genome_["shift"] is None
        for shown in (
            each.explain(),
            each.audit(*loans, n_resamples=19).to_html().partition("The winning pipeline")[2],
        ):
            assert "not used; they only scored the candidates" in shown
            assert "minority" not in shown.partition("</details>")[0]
    assert "all groups alike: " in thinned.explain()
    fitted.save(tmp_path / "model.fgml")
    assert load(tmp_path / "model.fgml").get_params() == fitted.get_params()


@pytest.mark.parametrize(
    "setting", [{"instance_selection": each} for each in ("labels", "rows", None)] + [{"tune_threshold": False}]
)
def test_the_published_settings_have_no_shift(loans, setting):
    fitted = quick(evolution=Evolution(**setting), max_evaluations=1, constraints={"dp": 0.05}).fit(*loans)
    assert fitted.best_pipeline_.rule.shift is None


def test_a_group_model_that_is_not_fitted_costs_the_shift_and_not_the_model(loans, monkeypatch, tmp_path):
    def exhausted(*_):
        raise MemoryError("no room")

    quick(checkpoint=tmp_path / "run", max_evaluations=1).fit(*loans)
    monkeypatch.setattr(_generations, "fit_groups", exhausted)
    with pytest.warns(FairGenMLWarning, match=r"group model failed \(MemoryError: no room\), so there is no shift"):
        assert quick(max_evaluations=2).fit(*loans).best_genome_["shift"] is None
    with pytest.raises(SearchError, match="checkpoint's genomes need the group model"):
        quick(checkpoint=tmp_path / "run").fit(*loans)


def test_settings_that_need_the_groups_are_refused_or_left_out(loans):
    with pytest.raises(InputError, match="use_sensitive=True gives the groups to the learners"):
        quick(train_on_groups=False, use_sensitive=True).fit(*loans)
    with pytest.raises(InputError, match="train_on_groups must be True or False"):
        quick(train_on_groups="no").fit(*loans)
    pytest.importorskip("torch")
    with pytest.raises(InputError, match="'faircontrast' pairs rows by group"):
        quick(train_on_groups=False, learners=["faircontrast"]).fit(*loans)
    with noticed("leaves it out"):
        fitted = quick(train_on_groups=False, learners=["faircontrast", "logistic_regression"]).fit(*loans)
    assert set(fitted.trials_["learner"]) == {"logistic_regression"}


def group_model(data):
    attributes = list(data.groups.levels)
    fits = [fit_group_fold(data, attributes, 0, number, math.inf) for number in range(GROUP_FOLDS)]
    return GroupModel.of(data, attributes, 0, fits)


def test_the_stored_trees_are_the_weighted_group_model_and_hold_nothing_else_of_it(loans):
    data = check_training_data(Rows(loans.X.assign(idle=np.arange(3_000) == 7), *loans[1:]), Remarks())
    model = group_model(data)
    weights = np.random.default_rng(0).normal(size=(2, 1 + model.membership.values.shape[2]))
    out_of_fold = weights[:, 0] + np.einsum("nyk,yk->ny", model.membership.values, weights[:, 1:])
    matrix = data.matrix[:, model.columns]
    each = [replace(model, folds=[fold]).weighted(weights, model.columns) for fold in model.folds]
    by_fold = np.array([trees.predict(matrix, raw_score=True) for trees in each])
    stored = model.weighted(weights, model.columns)
    assert not model.columns[-1]
    assert (np.abs(by_fold - out_of_fold).max(axis=2).min(axis=0) < 1e-5).all()  # each row's value is one fold's
    assert stored.predict(matrix, raw_score=True) == pytest.approx(by_fold.mean(axis=0))
    nodes = model.weighted(0 * weights, model.columns).trees_to_dataframe()
    assert not nodes["value"].any()
    assert not nodes["split_gain"].fillna(0).any()


def test_the_group_model_is_exact_where_groups_are_inputs_and_knows_nothing_of_random_ones(loans):
    seen = check_training_data(Rows(*loans), Remarks(), use_sensitive=True)
    drawn = check_training_data(Rows(loans.X, loans.y, np.random.default_rng(0).integers(2, size=3_000)), Remarks())

    def best_correlations(data):
        values = group_model(data).membership.values[:, 1].T
        levels = data.groups.level_membership()[data.groups.cell].T
        return np.array([max(np.corrcoef(level, each)[0, 1] for each in values) for level in levels])

    assert (best_correlations(seen) > 0.99).all()
    assert (best_correlations(drawn) < 0.06).all()
