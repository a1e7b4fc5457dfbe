# FORWARD fairgenml.data._training
# ruff: noqa
import sys

from fairgenml.data._training import check_monotone

sys.modules[__name__] = sys.modules["fairgenml.data._training"]
