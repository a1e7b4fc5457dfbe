# FORWARD fairgenml.tables._writing
# ruff: noqa
import sys

from fairgenml.tables._writing import numbers_if_lossless

sys.modules[__name__] = sys.modules["fairgenml.tables._writing"]
