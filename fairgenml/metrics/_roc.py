# FORWARD fairgenml.metrics._scores
# ruff: noqa
import sys

from fairgenml.metrics._scores import Curve, group_curves, widest_pair

sys.modules[__name__] = sys.modules["fairgenml.metrics._scores"]
