# FORWARD fairgenml.metrics._public
# ruff: noqa
import sys

from fairgenml.metrics._public import Decisions, describe_left_out

sys.modules[__name__] = sys.modules["fairgenml.metrics._public"]
