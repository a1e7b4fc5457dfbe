# FORWARD fairgenml.data._distributions
# ruff: noqa
import sys

from fairgenml.data._distributions import PERCENTILES, blurred, invent_rows

sys.modules[__name__] = sys.modules["fairgenml.data._distributions"]
