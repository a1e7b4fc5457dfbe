import pytest


@pytest.fixture(scope="session")
def audited(model, new_loans):
    """One audit of the shared model, which many tests read and none changes."""
    return model.audit(*new_loans)
