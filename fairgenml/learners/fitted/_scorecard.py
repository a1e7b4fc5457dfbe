# FORWARD fairgenml.learners._additive
# ruff: noqa
import sys

from fairgenml.learners._additive import FittedScorecard

sys.modules[__name__] = sys.modules["fairgenml.learners._additive"]
