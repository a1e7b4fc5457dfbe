# FORWARD fairgenml.study._datasets
# ruff: noqa
import sys

from fairgenml.study._datasets import load_task

sys.modules[__name__] = sys.modules["fairgenml.study._datasets"]
