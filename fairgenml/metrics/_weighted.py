# FORWARD fairgenml.metrics._intervals
# ruff: noqa
import sys

from fairgenml.metrics._intervals import WeightedCounts

sys.modules[__name__] = sys.modules["fairgenml.metrics._intervals"]
