"""Public data sets with their sensitive attributes, and generated loan applications."""

from fairgenml.datasets._dataset import Dataset
from fairgenml.datasets._heritage import load_heritage_health
from fairgenml.datasets._loans import make_loans
from fairgenml.datasets._public import load_adult, load_bank, load_census, load_credit, load_german

__all__ = [
    "Dataset",
    "load_adult",
    "load_bank",
    "load_census",
    "load_credit",
    "load_german",
    "load_heritage_health",
    "make_loans",
]
