"""Fairness-aware AutoML for tables with a binary outcome."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairgenml._errors import FairGenMLWarning, InputError, Notice, SearchError

if TYPE_CHECKING:
    from fairgenml._settings import Evolution
    from fairgenml.auditing._audit import Audit
    from fairgenml.auditing._of_output import audit
    from fairgenml.automl import FairAutoML, load

__version__ = "0.3.0"
__all__ = [
    "Audit",
    "Evolution",
    "FairAutoML",
    "FairGenMLWarning",
    "InputError",
    "Notice",
    "SearchError",
    "audit",
    "load",
]

# These load on first use, so that `fairgenml --help` does not wait for scikit-learn.
_HOMES = {
    "Audit": "auditing._audit",
    "audit": "auditing._of_output",
    "Evolution": "_settings",
    "FairAutoML": "automl",
    "load": "automl",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"fairgenml.{_HOMES[name]}"), name)
    if name in ("contrastive", "datasets", "metrics", "report", "study"):
        return import_module(f"fairgenml.{name}")
    raise AttributeError(f"module 'fairgenml' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
