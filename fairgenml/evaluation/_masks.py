# FORWARD fairgenml.evaluation._trainer
# ruff: noqa
import sys

from fairgenml.evaluation._trainer import Bits

sys.modules[__name__] = sys.modules["fairgenml.evaluation._trainer"]
