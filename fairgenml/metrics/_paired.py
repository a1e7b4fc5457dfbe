# FORWARD fairgenml.metrics._evidence
# ruff: noqa
import sys

from fairgenml.metrics._evidence import Paired, RatioChanges, clear_falls, critical

sys.modules[__name__] = sys.modules["fairgenml.metrics._evidence"]
