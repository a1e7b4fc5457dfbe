# FORWARD fairgenml.search._checkpoint
# ruff: noqa
import sys

from fairgenml.search._checkpoint import locked

sys.modules[__name__] = sys.modules["fairgenml.search._checkpoint"]
