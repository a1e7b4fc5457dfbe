# FORWARD fairgenml.cli._fit
# ruff: noqa
import sys

import fairgenml.cli._fit

sys.modules[__name__] = sys.modules["fairgenml.cli._fit"]
