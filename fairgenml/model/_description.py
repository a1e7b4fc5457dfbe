# FORWARD fairgenml.model._explanation
# ruff: noqa
import sys

from fairgenml.model._explanation import describe_effects, describe_importances, describe_search

sys.modules[__name__] = sys.modules["fairgenml.model._explanation"]
