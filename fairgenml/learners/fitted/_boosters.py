# FORWARD fairgenml.learners._lightgbm
# ruff: noqa
import sys

from fairgenml.learners._lightgbm import predict_lightgbm

sys.modules[__name__] = sys.modules["fairgenml.learners._lightgbm"]
