# FORWARD fairgenml.data._labels
# ruff: noqa
import sys

from fairgenml.data._labels import wanted_label

sys.modules[__name__] = sys.modules["fairgenml.data._labels"]
