# FORWARD fairgenml.model._current
# ruff: noqa
import sys

from fairgenml.model._current import importances_of_current

sys.modules[__name__] = sys.modules["fairgenml.model._current"]
