"""Tables as CSV in which text stays text."""

from __future__ import annotations

import json
import re
from typing import Any

import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def to_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front. A tuple becomes JSON."""

    def defuse(cell: Any) -> Any:
        cell = json.dumps(cell, ensure_ascii=False) if isinstance(cell, tuple) else cell
        risky = isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell)
        return f"'{cell}" if risky else cell

    safe = {
        defuse(name): values if values.dtype.kind in "biufM" else values.astype(object).map(defuse)
        for name, values in frame.items()
    }
    return pd.DataFrame(safe).to_csv(index=False, lineterminator="\r\n")
