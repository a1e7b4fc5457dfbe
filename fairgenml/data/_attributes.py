# FORWARD fairgenml.data._groups
# ruff: noqa
import sys

from fairgenml.data._groups import (
    PROBABLE,
    PROBABLE_CAVEAT,
    known_groups,
    notice_no_reference,
    reference_groups,
    reference_intersection,
    too_small_a_reference,
)

sys.modules[__name__] = sys.modules["fairgenml.data._groups"]
