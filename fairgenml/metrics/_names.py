# FORWARD fairgenml.metrics._definitions
# ruff: noqa
import sys

from fairgenml.metrics._definitions import (
    FAIRNESS,
    FITNESS,
    FROM_SCORES,
    GAPS,
    LOWER_IS_BETTER,
    METRICS,
    ON_FAVOURABLE,
    PERFORMANCE,
    RATE_GAPS,
    check_attribute,
    subject_of,
)

sys.modules[__name__] = sys.modules["fairgenml.metrics._definitions"]
