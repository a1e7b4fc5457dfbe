# FORWARD fairgenml.learners._trees
# ruff: noqa
import sys

from fairgenml.learners._trees import lightgbm_blocks, lightgbm_booster

sys.modules[__name__] = sys.modules["fairgenml.learners._trees"]
