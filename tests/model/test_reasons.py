"""Contributions, reasons and importances."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from helpers import FIXTURES, LEARNERS, borrowers, fitted_with, noticed, quick, run
from lightgbm import LGBMClassifier
from scipy.special import logit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from xgboost import XGBClassifier

from fairgenml import Evolution, InputError, load
from fairgenml._errors import Remarks
from fairgenml.learners.fitted._contributions import sample_shapley
from fairgenml.learners.fitted._sklearn import FittedForest
from fairgenml.model import _centres
from fairgenml.report import plot_importances

X, Y, S = borrowers(2_000)
UNMASKED = Evolution(instance_selection=None, feature_selection=False, rescore_finalists=False)


@pytest.fixture(scope="module")
def of_default():
    """The positive class is the unwanted one."""
    return quick(favourable_label=0, max_evaluations=1, evolution=UNMASKED).fit(X.assign(id=range(len(X))), Y, S)


def shapley(value, players):
    """By the definition, from the value of each coalition."""
    result = np.zeros(players)
    for order in itertools.permutations(range(players)):
        for place, player in enumerate(order):
            result[player] += value(order[: place + 1]) - value(order[:place])
    return result / math.factorial(players)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_row_sums_to_its_log_odds_alone_and_in_a_batch(learner, new_loans, caplog):
    model, rows = fitted_with(learner), new_loans.X[100:106].copy()
    rows.loc[101, ["income", "occupation"]] = np.nan
    with caplog.at_level("INFO", "fairgenml"):
        table = model.contributions(rows)
    assert ("approximate" in caplog.text) == (learner in ("knn", "faircontrast"))
    assert list(table) == [*model.best_genome_["columns"], "base"]
    assert table.index.equals(rows.index)
    assert table["base"].nunique() == 1
    margin = logit(model.predict_proba(rows)[:, 1])
    assert table.sum(axis=1).to_numpy() == pytest.approx(margin, abs=1e-9)
    pd.testing.assert_frame_equal(model.contributions(rows.loc[102]), table.loc[[102]], atol=1e-9)

    predictor = model.best_pipeline_  # and they add up before the last rounding is shared out
    matrix, _ = predictor.inputs.encode(rows, Remarks())
    found = predictor.rule.contributions(predictor.learner.contributions(matrix, matrix), matrix)
    assert predictor.rule.shift
    assert found.base + found.parts.sum(axis=1) == pytest.approx(margin, abs=1e-5)


def test_those_of_lightgbm_are_its_own():
    model = quick(learners=["lightgbm"], max_evaluations=1, evolution=UNMASKED).fit(X, Y, S)
    predictor, rows = model.best_pipeline_, X[model.predict_proba(X)[:, 1] > 0.1][:50]
    theirs = predictor.learner.estimator.predict(rows.to_numpy("float32"), pred_contrib=True)[:, :-1]
    theirs -= predictor.learner.estimator.predict(X.to_numpy("float32"), pred_contrib=True)[:, :-1].mean(axis=0)
    ours = model.contributions(rows).drop(columns="base").to_numpy()
    assert ours == pytest.approx(predictor.rule.calibration.slope * theirs, rel=0.01, abs=0.005)


def test_contributions_average_zero_over_the_weighted_training_rows(tmp_path, monkeypatch):
    """Also with a shift, and where only some of the rows are explained to find their centre."""
    monkeypatch.setattr(_centres, "_MOST_ROWS", 800)
    table, y, s = borrowers(2_000)
    weights = 1 + 3.0 * (table["debt"] > 0)
    model = quick(learners=["lightgbm"], max_evaluations=2, constraints={("dp", "race"): 0.02}, favourable_label=0)
    model.set_params(evolution=Evolution(weigh_columns=False, weight_effort=0.2, ensemble_size=1))
    model.fit(table, y, s, sample_weight=weights).save(tmp_path / "model.fgml")
    assert model.best_genome_["shift"]
    parts = load(tmp_path / "model.fgml").contributions(table).drop(columns="base")
    assert np.abs(model.best_pipeline_.known_centres).max() > 0.03
    assert np.average(parts, axis=0, weights=weights) == pytest.approx(0, abs=0.015)


def test_those_of_a_linear_model_are_its_weights_times_the_distance_from_the_mean(of_default):
    theirs = (X - X.mean()) * LogisticRegression().fit(X, Y).coef_[0] * of_default.best_pipeline_.rule.calibration.slope
    usual = of_default.predict_proba(X)[:, 1] > 0.01
    assert of_default.contributions(X)[list(X)][usual].to_numpy() == pytest.approx(theirs[usual].to_numpy(), abs=0.02)


def test_those_of_a_forest_are_its_shapley_values():
    rows, weights = X.to_numpy("float32")[:, :4], np.random.default_rng(0).uniform(0.1, 2, len(X))
    forest = RandomForestClassifier(3, max_depth=5, random_state=0).fit(rows, Y, weights)

    def expected(tree, row, known, node=0):
        children = [tree.children_left[node], tree.children_right[node]]
        if children[0] < 0:
            return tree.value[node, 0, 1]
        if tree.feature[node] in known:
            return expected(tree, row, known, children[int(row[tree.feature[node]] > tree.threshold[node])])
        below = [expected(tree, row, known, child) for child in children]
        return np.average(below, weights=tree.weighted_n_node_samples[children])

    for row, ours in zip(rows, FittedForest(forest)._shapley(rows[:3], rows).parts, strict=False):
        theirs = shapley(lambda known, row=row: np.mean([expected(each.tree_, row, known) for each in forest]), 4)
        assert ours == pytest.approx(theirs, abs=1e-7)


def test_sampled_ones_are_exact_for_pairs_of_columns():
    def function(rows):
        return rows[:, 0] * rows[:, 1] + np.sin(rows[:, 2]) * rows[:, 0]

    row, other = np.random.default_rng(0).normal(size=(2, 1, 4))
    theirs = shapley(lambda known: function(np.where(np.isin(range(4), known), row, other))[0], 4)
    assert sample_shapley(function, row, other).parts[0] == pytest.approx(theirs)


def test_the_shift_is_credited_to_the_column_that_it_acts_through():
    model = quick(constraints={("dp", "race"): 0.02}, max_evaluations=1).fit(X, Y, S["race"])
    ours, plain = model.contributions(X)["area"], model.baseline_pipeline_.learner.estimator[1:][2]
    assert plain > 0  # the learner takes the area for a risk, and the shift more than undoes that
    assert np.corrcoef(ours, X["area"])[0, 1] < -0.5


@pytest.mark.parametrize(
    ("own", "exact"),
    [
        (LGBMClassifier(n_estimators=10, verbosity=-1), True),
        (XGBClassifier(n_estimators=10), True),
        (LogisticRegression(), True),
        (RandomForestClassifier(5, max_depth=4), True),
        (LGBMClassifier(n_estimators=10, verbosity=-1, sigmoid=2), False),
        (GaussianNB(), False),
    ],
)
def test_an_own_learner_is_explained_as_its_family(own, exact, loans, caplog):
    model = quick(learners=[own], max_evaluations=2, favourable_label=1, train_on_groups=False).fit(*loans)
    with caplog.at_level("INFO", "fairgenml"):
        table = model.contributions(loans.X[:40])
    assert ("The contributions are approximate" in caplog.text) == (not exact)
    assert table.drop(columns="base").abs().mean().idxmax() in ("credit_score", "debt_ratio")


def test_reasons_are_the_columns_that_harm_the_favourable_outcome(of_default):
    rows = pd.DataFrame([[3, -1, 0, -1, 0], [1, -3, 0, 2, 0]], ["ann", "bob"], X.columns)
    reasons = of_default.reasons(rows, top=2)
    assert reasons.to_dict("index") == {
        "ann": {"reason_1": "debt", "reason_2": "income"},
        "bob": {"reason_1": "income", "reason_2": "history"},
    }
    many = of_default.reasons(rows, top=7).loc["ann"].tolist()
    assert "history" not in many
    assert many[4:] == [None] * 3
    repaid = quick(favourable_label="repaid", pos_label="repaid", max_evaluations=1, evolution=UNMASKED)
    assert repaid.fit(X, Y.map({0: "repaid", 1: "default"}), S).reasons(rows, top=2).equals(reasons)


def test_reasons_say_what_they_assume_and_refuse_a_bad_count(model, loans):
    with noticed("The reasons are those against 1"):
        assert quick(max_evaluations=1, cv=2).fit(X, Y.to_numpy(), S).reasons(X[:2]).shape == (2, 4)
    assert model.reasons(loans.X[:0]).shape == (0, 4)
    for top in (0, 1.5, True):
        with pytest.raises(InputError, match="top must be a whole number"):
            model.reasons(loans.X, top)


def test_a_column_called_base_is_told_from_the_base():
    named = X.rename(columns={"debt": "base"})
    model = quick(favourable_label=0, max_evaluations=1).fit(named, Y, S)
    with noticed("'base' is called 'base_'"):
        table = model.contributions(named[:9])
    assert (table["base"].nunique(), table["base_"].nunique()) == (1, 9)
    assert model.reasons(dict.fromkeys(named, 0) | {"base": 4}, 1).iloc[0, 0] == "base"


def test_the_command_line_writes_the_same_reasons(tmp_path, capsys):
    named = X.rename(columns={"debt": "=debt"})
    model = quick(favourable_label=0, max_evaluations=1).fit(named, Y, S)
    model.save(tmp_path / "model")
    named[:50].assign(reason_2=0).to_csv(tmp_path / "rows.csv", index=False)
    given = ("predict", tmp_path / "model", tmp_path / "rows.csv", "--out", tmp_path / "out.csv")
    assert run(*given, "--reasons 0") == run(*given, "--reasons 2 --id reason_2") == 2
    assert "--reasons must be a whole number" in capsys.readouterr().err
    assert run(*given, "--reasons 4") == 0
    written = pd.read_csv(tmp_path / "out.csv", keep_default_na=False).drop(columns=["prediction", "probability"])
    expected = model.reasons(named[:50]).map(lambda name: {None: "", "=debt": "'=debt"}.get(name, name))
    assert written.to_dict() == expected.to_dict()


def test_importances_are_shares_for_every_column_of_x(of_default, tmp_path):
    sizes = pd.Series(np.abs(LogisticRegression().fit(X, Y).coef_[0]), X.columns) * X.std()
    assert of_default.feature_importances_ == pytest.approx([*sizes / sizes.sum(), 0], abs=0.02)
    of_default.save(tmp_path / "model")
    assert np.array_equal(load(tmp_path / "model").feature_importances_, of_default.feature_importances_)
    assert not hasattr(quick(), "feature_importances_")


def test_the_report_plots_them_beside_those_of_the_users_baseline():
    named = X.rename(columns={"noise": "$a<b$"})
    current = RandomForestClassifier(10, max_depth=4, max_features=None, random_state=0)
    model = quick(baseline=current, exclude=["income"], max_evaluations=1, favourable_label=0).fit(named, Y, S)
    new, y, s = borrowers(1_000, seed=1)
    result = model.audit(new.set_axis(named.columns, axis=1), y, s, n_resamples=19)
    shares = pd.DataFrame(result.to_dict()["importances"]).set_index("column")
    assert shares["model"].to_dict() == dict(zip(named, model.feature_importances_, strict=True))
    assert shares.loc["income", "model"] == 0 < 0.25 < shares.loc["income", "baseline"]
    [panel] = plot_importances(result).axes
    assert sorted(bar.get_width() for bar in panel.patches) == pytest.approx(sorted(shares.to_numpy().ravel()))
    assert "for your baseline on the audited rows" in result.to_html()
    assert len(plot_importances(model).axes[0].patches) == 4


@pytest.mark.parametrize("name", ["format1", "format1-codes", "format6", "format6-lender"])
def test_a_model_of_an_earlier_format_is_explained(name):
    model, rows = load(FIXTURES / f"{name}.fgml"), pd.read_csv(FIXTURES / f"{name}.csv")[:60]
    table = model.contributions(rows)
    assert table.sum(axis=1).to_numpy() == pytest.approx(logit(model.predict_proba(rows)[:, 1]), abs=1e-9)
    assert any("rest on a guess" in each for each in model.notices_) == name.startswith("format1")
    guessed = pd.Series(model.feature_importances_, model.feature_names_in_)
    moved = table.drop(columns="base").std()
    assert guessed[moved.index].to_numpy() == pytest.approx((moved / moved.sum()).to_numpy(), abs=0.15)
