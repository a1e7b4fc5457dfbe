# FORWARD fairgenml.model._influence
# ruff: noqa
import sys

from fairgenml.model._influence import Sample, affordable_rows

sys.modules[__name__] = sys.modules["fairgenml.model._influence"]
