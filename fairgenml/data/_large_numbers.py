# FORWARD fairgenml.data._inference
# ruff: noqa
import sys

from fairgenml.data._inference import Merging, are_codes, offset_for

sys.modules[__name__] = sys.modules["fairgenml.data._inference"]
