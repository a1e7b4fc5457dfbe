# FORWARD fairgenml.learners._base
# ruff: noqa
import sys

from fairgenml.learners._base import Range, Space

sys.modules[__name__] = sys.modules["fairgenml.learners._base"]
