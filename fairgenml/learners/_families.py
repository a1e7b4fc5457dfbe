# FORWARD fairgenml.learners._registry
# ruff: noqa
import sys

from fairgenml.learners._registry import family_of, settings_of

sys.modules[__name__] = sys.modules["fairgenml.learners._registry"]
