"""The `random_state` setting."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from fairgenml._errors import check_number


def check_random_state(state: Any) -> None:
    if not isinstance(state, np.random.RandomState | np.random.Generator | None):
        check_number("random_state", state, 0, 2**32 - 1, whole=True)


def draw_seed(state: Any) -> int:
    """Without a state, the seed comes from the operating system and not from numpy's global generator."""
    if isinstance(state, numbers.Integral):
        return int(state) % 2**31
    return int.from_bytes((state or np.random.default_rng()).bytes(4), "little") % 2**31
