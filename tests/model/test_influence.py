"""The centre of the contributions, and importances."""

import numpy as np
import pandas as pd
import pytest
from helpers import borrowers, quick
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from fairgenml import Evolution, load
from fairgenml.model import _influence
from fairgenml.report import plot_importances

X, Y, S = borrowers(2_000)


def test_contributions_average_zero_over_the_weighted_training_rows(tmp_path, monkeypatch):
    """Also with a shift, and where only some of the rows are explained to find their centre."""
    monkeypatch.setattr(_influence, "_MOST_ROWS", 800)
    table, y, s = borrowers(2_000)
    weights = 1 + 3.0 * (table["debt"] > 0)
    model = quick(learners=["lightgbm"], max_evaluations=2, constraints={("dp", "race"): 0.02}, favourable_label=0)
    model.set_params(evolution=Evolution(weigh_columns=False, weight_effort=0.2, ensemble_size=1))
    model.fit(table, y, s, sample_weight=weights).save(tmp_path / "model.fgml")
    assert model.best_genome_["shift"]
    parts = load(tmp_path / "model.fgml").contributions(table).drop(columns="base")
    assert np.abs(model.best_pipeline_.known_centres).max() > 0.03
    assert np.average(parts, axis=0, weights=weights) == pytest.approx(0, abs=0.015)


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
