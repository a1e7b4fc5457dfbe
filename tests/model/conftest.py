import pytest
from helpers import borrowers, quick

from fairgenml import Evolution


@pytest.fixture(scope="session")
def of_default():
    """A logistic regression on all of `borrowers(2_000)` and an identifier. The positive class is the unwanted one."""
    X, y, s = borrowers(2_000)
    unmasked = Evolution(instance_selection=None, feature_selection=False, rescore_finalists=False)
    return quick(favourable_label=0, max_evaluations=1, evolution=unmasked).fit(X.assign(id=range(len(X))), y, s)
