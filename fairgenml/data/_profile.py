# FORWARD fairgenml.data._inference
# ruff: noqa
import sys

from fairgenml.data._inference import span_of

sys.modules[__name__] = sys.modules["fairgenml.data._inference"]
