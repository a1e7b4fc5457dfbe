"""The columns that learners do not see, each for a reason, and the clusters of rows that some of them reveal."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, listing
from fairgenml._types import Array
from fairgenml.data._frames import find_columns
from fairgenml.data._schema import Column

BASELINE_OUTPUT = "the baseline's output"
_TO_ALLOW = "To let one in, name it in use_sensitive."
_NOTICES = {
    "identifier": "such a column tells people apart, which says nothing about new ones.",
    "constant": "such a column holds one value only.",
    "groups": "such a column names each row's person or cluster. Rows that share one stay in one fold.",
    "sensitive": f"such a column is, or nearly repeats, a sensitive attribute. {_TO_ALLOW}",
    "protected": f"such a column is race, ethnicity, sex or religion. {_TO_ALLOW}",
    "date": (
        "such a column says when each row came about, so a model would remember past periods that do not return. "
        f"Give a person's date as an age or a duration. {_TO_ALLOW}"
    ),
    "free text": "few values of such a column are shared by five people.",
}


@dataclass
class Offer:
    """The columns of X that are still on offer to the learners, as they were read."""

    columns: list[Column]
    matrix: Array
    withheld: dict[str, str] = field(default_factory=dict)  # the others, each with its reason

    def __post_init__(self) -> None:
        self._refuse_if_empty()

    def withhold(self, names: Iterable[str], reason: str, but: Collection[str] = ()) -> None:
        self.withheld |= {name: reason for name in names if name not in but and name not in self.withheld}
        kept = [column.name not in self.withheld for column in self.columns]
        if not all(kept):
            self.columns, self.matrix = list(compress(self.columns, kept)), self.matrix[:, kept]
            self._refuse_if_empty()

    def filled_cells(self) -> Iterable[tuple[Column, Array]]:
        """Each column, with its values less the blanks."""
        return ((column, each[~np.isnan(each)]) for column, each in zip(self.columns, self.matrix.T, strict=True))

    def report(self, remarks: Remarks) -> None:
        for reason, why in _NOTICES.items():
            if names := [name for name in self.withheld if self.withheld[name] == reason]:
                remarks.notice(f"Withheld from the learners: {listing(names, most=20)}, because {why}")

    def _refuse_if_empty(self) -> None:
        if not self.columns:
            reasons = listing(f"{name} ({reason})" for name, reason in self.withheld.items())
            raise InputError(f"No column of X is left to learn from: {reasons}. Add columns that describe the cases.")


def allowed_columns(use_sensitive: Any, frame: pd.DataFrame) -> list[str]:
    """Those that the setting names; none if it is True or False."""
    if isinstance(use_sensitive, bool | np.bool_) or use_sensitive is None:
        return []
    if not isinstance(use_sensitive, str) and not pd.api.types.is_list_like(use_sensitive):
        raise InputError(f"use_sensitive must be True, False or a list of columns, not {use_sensitive!r}.")
    return find_columns(use_sensitive, frame, "use_sensitive")
