# FORWARD fairgenml.tables._sheets
# ruff: noqa
import sys

from fairgenml.tables._sheets import Request

sys.modules[__name__] = sys.modules["fairgenml.tables._sheets"]
