import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from fairgenml.learners import _neighbours
from fairgenml.learners._neighbours import FittedNeighbours
from fairgenml.learners._own import as_fitted

ROWS = np.random.default_rng(0).normal(size=(1_500, 6)).astype(np.float32)
Y = np.random.default_rng(1).integers(2, size=1_500)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_neighbours_vote_as_scikit_learn_has_them(weights):
    theirs, asked = KNeighborsClassifier(9, weights=weights).fit(ROWS[100:], Y[100:]), ROWS[:200]
    assert isinstance(ours := as_fitted(theirs), FittedNeighbours)
    assert ours.scores(asked) == pytest.approx(theirs.predict_proba(asked)[:, 1], abs=1e-6)


@pytest.mark.parametrize(
    ("weights", "weight_at"), [("uniform", np.ones_like), ("distance", lambda distance: 1 / (distance + 1e-30))]
)
def test_ties_go_to_the_earlier_row_in_any_batch(weights, weight_at, monkeypatch):
    monkeypatch.setattr(_neighbours, "_PAIRS_A_BATCH", 7 * 1_300)
    asked, known = np.split(ROWS.round() / np.float32(3) + np.float32(1_000), [200])
    ours = as_fitted(KNeighborsClassifier(9, weights=weights).fit(known, Y[200:]))
    together = ours.scores(asked)
    with threadpool_limits(2):
        assert together.tolist() == [ours.scores(row[None])[0] for row in asked]
    distances = np.sqrt(((asked[:, None].astype(float) - known) ** 2).sum(axis=2))
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :10]
    distances = np.take_along_axis(distances, nearest, axis=1)
    assert (distances[:, 8] == distances[:, 9]).mean() > 0.5
    assert together == pytest.approx(np.average(Y[200:][nearest[:, :9]], axis=1, weights=weight_at(distances[:, :9])))
