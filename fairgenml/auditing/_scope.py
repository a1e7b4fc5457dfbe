# FORWARD fairgenml.auditing._people
# ruff: noqa
import sys

from fairgenml.auditing._people import Scope, gather

sys.modules[__name__] = sys.modules["fairgenml.auditing._people"]
