# FORWARD fairgenml.model._fitted
# ruff: noqa
import sys

from fairgenml.model._fitted import BASELINE

sys.modules[__name__] = sys.modules["fairgenml.model._fitted"]
