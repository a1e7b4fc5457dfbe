# FORWARD fairgenml.data._training
# ruff: noqa
import sys

from fairgenml.data._training import BASELINE_OUTPUT

sys.modules[__name__] = sys.modules["fairgenml.data._training"]
