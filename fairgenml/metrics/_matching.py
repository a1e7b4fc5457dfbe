# FORWARD fairgenml.metrics._scores
# ruff: noqa
import sys

from fairgenml.metrics._scores import cut_selecting, in_line, selecting

sys.modules[__name__] = sys.modules["fairgenml.metrics._scores"]
