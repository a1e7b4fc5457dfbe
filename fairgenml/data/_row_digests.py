# FORWARD fairgenml.data._copies
# ruff: noqa
import sys

from fairgenml.data._copies import RowSketch

sys.modules[__name__] = sys.modules["fairgenml.data._copies"]
