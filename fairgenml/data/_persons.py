# FORWARD fairgenml.data._clusters
# ruff: noqa
import sys

from fairgenml.data._clusters import count_people, joined

sys.modules[__name__] = sys.modules["fairgenml.data._clusters"]
