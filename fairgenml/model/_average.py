# FORWARD fairgenml.model._predictor
# ruff: noqa
import sys

from fairgenml.model._predictor import Average, Member, mean_score

sys.modules[__name__] = sys.modules["fairgenml.model._predictor"]
