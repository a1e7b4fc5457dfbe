"""One run of `fit`, which several commands' tests read."""

import pytest
from helpers import run

from fairgenml.datasets import make_loans

FIT = "--target decision --positive granted --sensitive sex --sensitive age --bins age=35 --ignore ethnicity"
FIT += " --learners logistic_regression --max-evaluations 3 --jobs 1"


@pytest.fixture(scope="session")
def fit_flags():
    return FIT


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """A table, and the result of fitting it."""
    folder = tmp_path_factory.mktemp("cli")
    X, y, _ = make_loans(1_500)
    X.assign(decision=y.map({0: "refused", 1: "granted"})).to_csv(folder / "loans.csv", index=False)
    assert run("fit", folder / "loans.csv", FIT, "--out", folder / "out") == 0
    return folder
