# FORWARD fairgenml.cli._predict
# ruff: noqa
import sys

import fairgenml.cli._predict

sys.modules[__name__] = sys.modules["fairgenml.cli._predict"]
