# FORWARD fairgenml.metrics._definitions
# ruff: noqa
import sys

from fairgenml.metrics._definitions import Costs, parse_costs, require_costs

sys.modules[__name__] = sys.modules["fairgenml.metrics._definitions"]
