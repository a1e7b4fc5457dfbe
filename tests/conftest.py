import os

# Tests run side by side, where threads that wait for each other would slow every prediction many times over.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings

from fairgenml import FairAutoML
from fairgenml.datasets import make_loans

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def loans():
    return make_loans(3_000, random_state=1)


@pytest.fixture(scope="session")
def new_loans():
    return make_loans(20_000, random_state=2)


@pytest.fixture(scope="session")
def model(loans):
    """One fitted model that many tests read and none changes."""
    return FairAutoML(None, max_evaluations=30, random_state=0).fit(*loans)


@pytest.fixture
def real_data():
    folder = os.environ.get("FAIRGENML_DATA")
    if not folder:
        pytest.skip("set FAIRGENML_DATA to a folder with the UCI files")
    return folder
