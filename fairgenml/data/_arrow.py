# FORWARD fairgenml.data._frames
# ruff: noqa
import sys

from fairgenml.data._frames import is_arrow_table

sys.modules[__name__] = sys.modules["fairgenml.data._frames"]
