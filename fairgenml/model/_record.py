# FORWARD fairgenml.model._fitted
# ruff: noqa
import sys

from fairgenml.model._fitted import BaselineRecord, DataRecord, Record, RunRecord, WinnerRecord

sys.modules[__name__] = sys.modules["fairgenml.model._fitted"]
