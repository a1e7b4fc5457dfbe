# FORWARD fairgenml.decision._weights
# ruff: noqa
import sys

from fairgenml.decision._weights import Genes

sys.modules[__name__] = sys.modules["fairgenml.decision._weights"]
