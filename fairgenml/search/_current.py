# FORWARD fairgenml.search._baseline
# ruff: noqa
import sys

from fairgenml.search._baseline import named_columns

sys.modules[__name__] = sys.modules["fairgenml.search._baseline"]
