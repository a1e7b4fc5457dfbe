"""The apostrophe that keeps a spreadsheet from running text as a formula. Reading takes off just what writing adds."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from fairgenml._types import Array
from fairgenml.tables._arrow import SPACE, joined, matches

_FORMULA = rf"^'*([{SPACE}]*[=+\-@]|[\t\r])"  # also behind apostrophes of its own, so that those survive
_HARMLESS = r"^'*([+-][+\-/]*|[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?%?)$"  # signs alone, or a number


def guarded(texts: pa.Array) -> pa.Array:
    risky = _risky(texts)
    return pc.if_else(risky, joined("'", texts), texts) if risky.any() else texts


def unguarded(texts: pa.Array) -> pa.Array:
    marked = pc.starts_with(texts, "'").to_numpy(zero_copy_only=False)
    return pc.if_else(marked & _risky(texts), pc.utf8_slice_codeunits(texts, 1), texts) if marked.any() else texts


def _risky(texts: pa.Array) -> Array:
    risky = matches(texts, _FORMULA)
    return np.asarray(risky & ~matches(texts, _HARMLESS)) if risky.any() else risky
