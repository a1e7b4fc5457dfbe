# FORWARD fairgenml.data._clusters
# ruff: noqa
import sys

from fairgenml.data._clusters import cluster_codes, deal, hold_out

sys.modules[__name__] = sys.modules["fairgenml.data._clusters"]
