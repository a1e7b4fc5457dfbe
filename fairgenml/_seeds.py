# FORWARD fairgenml._settings
# ruff: noqa
import sys

from fairgenml._settings import check_random_state, draw_seed

sys.modules[__name__] = sys.modules["fairgenml._settings"]
