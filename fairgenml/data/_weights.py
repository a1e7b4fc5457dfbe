# FORWARD fairgenml.data._rows
# ruff: noqa
import sys

from fairgenml.data._rows import ROUNDING, check_weights, probability_table

sys.modules[__name__] = sys.modules["fairgenml.data._rows"]
