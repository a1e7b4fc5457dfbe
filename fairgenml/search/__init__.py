"""Internal: the stages of a search, its budget, checkpoint and result. Start reading at `_search`."""

from fairgenml._errors import require_openmp

require_openmp("lightgbm")  # before any module here imports it, so that a failure names its remedy
