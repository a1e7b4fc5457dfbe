"""Values as plain data for files and reports."""

from __future__ import annotations

import math
import platform
import re
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

import fairgenml

_LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn", "lightgbm", "deap")
_version = cache(version)  # each call would read the disk


def plain(value: Any, finite: bool = False) -> Any:
    """A value as JSON can hold it. Any other object becomes text that is the same in every process."""
    if hasattr(value, "tolist") and not isinstance(value, type):
        return plain(value.tolist(), finite)
    if finite and isinstance(value, float) and not math.isfinite(value):
        return None
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(plain(name)): plain(each, finite) for name, each in value.items()}
    if isinstance(value, list | tuple | range | set):
        return [plain(each, finite) for each in (sorted(value, key=str) if isinstance(value, set) else value)]
    return getattr(value, "__qualname__", None) or re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(repr(value).split()))


def strict(value: Any) -> Any:
    """As `plain`, with None for the undefined and the infinite, which strict JSON lacks."""
    return plain(value, finite=True)


def two_figures(number: float, to_whole: Callable[[float], int] = math.ceil) -> int:
    """Rounded to two significant figures; by default, upward."""
    unit = 10 ** max(int(math.log10(max(number, 1))) - 1, 0)
    return int(to_whole(number / unit) * unit)


def library_versions() -> dict[str, str]:
    own = {"fairgenml": fairgenml.__version__, "python": platform.python_version()}
    return own | {name: _version(name) for name in _LIBRARIES}
