# FORWARD fairgenml.learners._logistic
# ruff: noqa
import sys

from fairgenml.learners._logistic import Logistic

sys.modules[__name__] = sys.modules["fairgenml.learners._logistic"]
