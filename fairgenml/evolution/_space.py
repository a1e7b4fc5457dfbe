# FORWARD fairgenml.evolution._genome
# ruff: noqa
import sys

from fairgenml.evolution._genome import GenomeSpace

sys.modules[__name__] = sys.modules["fairgenml.evolution._genome"]
