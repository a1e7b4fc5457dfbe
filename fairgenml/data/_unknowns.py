# FORWARD fairgenml.data._groups
# ruff: noqa
import sys

from fairgenml.data._groups import unknown_values

sys.modules[__name__] = sys.modules["fairgenml.data._groups"]
