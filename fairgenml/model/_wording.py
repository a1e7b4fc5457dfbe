# FORWARD fairgenml.model._reasons
# ruff: noqa
import sys

from fairgenml.model._reasons import Wording, check_wording, read_wording

sys.modules[__name__] = sys.modules["fairgenml.model._reasons"]
