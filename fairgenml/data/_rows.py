"""The arguments of `fit` that have an entry for each row."""

from __future__ import annotations

from typing import Any, NamedTuple

from fairgenml._errors import InputError
from fairgenml.data._frames import as_frame, as_series, check_aligned, indexed_like, names_columns, sensitive_table
from fairgenml.data._limits import check_size
from fairgenml.data._weights import probability_table


class Rows(NamedTuple):
    """Each is in any form that `fit` takes, or None."""

    X: Any
    y: Any
    s: Any = None
    sample_weight: Any = None
    group_probabilities: Any = None
    groups: Any = None  # each row's person or other cluster; the name is scikit-learn's

    def aligned(self) -> Rows:
        """As pandas objects that are known to line up. X, s and the probabilities are DataFrames."""
        frame = as_frame(self.X)
        if 0 in frame.shape:
            raise InputError(
                f"X is empty: {len(frame)} row(s) and {frame.shape[1]} feature(s) (shape={frame.shape}) while a "
                "minimum of 1 is required. Pass the table to learn from."
            )
        check_size(len(frame), frame.shape[1], "X")
        parts = {"X": frame, "y": as_series(self.y, "y")}
        if self.s is not None:
            parts["s"] = sensitive_table(self.s, frame)
        elif self.group_probabilities is None:
            raise InputError("fit needs the sensitive attributes: call fit(X, y, s) with their values or column names.")
        for name in ("groups", "sample_weight"):
            if getattr(self, name) is not None:
                parts[name] = as_series(getattr(self, name), name)
        if self.group_probabilities is not None:
            parts["group_probabilities"] = probability_table(self.group_probabilities)
        separate = [name for name in parts if name != "s" or not names_columns(self.s, frame)]
        check_aligned(**{name: indexed_like(getattr(self, name), parts[name]) for name in separate})
        return Rows(**parts)
