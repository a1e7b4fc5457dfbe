"""Contributions and reasons as tables."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, check_number, listing
from fairgenml._types import Array
from fairgenml.data._schema import read_matrix
from fairgenml.model._predictor import Predictor
from fairgenml.model._wording import Wording, check_wording

BASE, BLANK = "base", "(blank)"
_LEAST_HARM = 1e-9  # in log-odds; less is rounding
_MOST_REASONS = 10_000  # as many as a table may have columns


def contributions_table(predictor: Predictor, X: Any) -> pd.DataFrame:
    remarks = Remarks()
    matrix, index = predictor.inputs.encode(X, remarks)
    found, names = predictor.contributions(matrix, remarks), [column.name for column in predictor.columns]
    values = np.column_stack([found.parts, np.full(len(index), found.base)])
    return pd.DataFrame(values, index, [*names_beside([BASE], names, remarks), BASE])


def check_top(top: Any, what: str = "top") -> None:
    check_number(what, top, 1, _MOST_REASONS, whole=True)


def wording_of(predictor: Predictor, given: Any, remarks: Remarks) -> Wording:
    return check_wording(given, [column.name for column in predictor.columns], predictor.names, remarks)


@dataclass(frozen=True)
class Reasons:
    """What counts against some rows. Columns that share a wording are one reason, with the sum of their parts."""

    predictor: Predictor
    X: Any
    index: pd.Index
    wording: Wording
    harm: Array  # rows by columns: the contributions, turned so that more is worse

    @classmethod
    def of(
        cls, predictor: Predictor, X: Any, matrix: Array, index: pd.Index, wording: Wording, remarks: Remarks
    ) -> Reasons:
        """`matrix` and `index` are X's."""
        labels = predictor.labels
        if labels.favourable_is_open:
            raise InputError(
                f"Reasons count against the outcome that people want, and the labels {listing(labels.classes)} do not "
                "say which that is. Fit with favourable_label."
            )
        if labels.favourable is None:
            remarks.notice(f"The reasons are those against {labels.names[1]!r}. Fit with favourable_label to choose.")
        parts = predictor.contributions(matrix, remarks).parts
        return cls(predictor, X, index, wording, -parts if labels.favours_positive else parts)

    def table(self, top: int) -> pd.DataFrame:
        """Only what harms is a reason, so a row may have fewer than `top`."""
        texts, _, order, harm = self._ranked(top)
        reasons = np.full((len(self.index), top), None)
        reasons[:, : order.shape[1]] = np.where(harm > _LEAST_HARM, texts[order], reasons[:, :1])
        return pd.DataFrame(reasons, self.index, [f"reason_{place + 1}" for place in range(top)], dtype=object)

    def details(self, top: int) -> pd.DataFrame:
        """A line for each reason, indexed by its row's position. Of columns that share it, the worst is named."""
        (texts, reason_of, order, harm), columns = self._ranked(top), self.predictor.columns
        row, place = np.nonzero(harm > _LEAST_HARM)
        worst = [np.where(reason_of == each[:, None], self.harm, -np.inf).argmax(axis=1) for each in order.T]
        column = np.column_stack(worst)[row, place]
        cells = self._frame[[each.name for each in columns]].to_numpy(object)[row, column]
        names, typical = np.array([(each.name, each.decode(each.typical)) for each in columns], object)[column].T
        lines = {"row": self.index[row].to_flat_index(), "rank": place + 1, "reason": texts[order[row, place]]}
        lines |= {"column": names, "value": np.where(self._blanks[row, column], BLANK, cells), "typical": typical}
        sign = -1 if self.predictor.labels.favours_positive else 1
        return pd.DataFrame(lines | {"log_odds": sign * harm[row, place]}).set_axis(row)

    def _ranked(self, top: int) -> tuple[Array, Array, Array, Array]:
        """The distinct reasons; the one that each cell gives; and each row's worst, with their harm."""
        codes, texts = pd.factorize(np.array(self.wording, object).ravel())
        usual, if_blank = codes.reshape(2, -1)
        reason_of = np.where(self._blanks, if_blank, usual) if (usual != if_blank).any() else usual[None]
        places = np.arange(len(self.harm))[:, None] * len(texts) + reason_of
        harm = np.bincount(places.ravel(), self.harm.ravel(), len(self.harm) * len(texts)).reshape(-1, len(texts))
        order = np.argsort(-harm, axis=1, kind="stable")[:, :top]
        return texts, reason_of, order, np.take_along_axis(harm, order, axis=1)

    @cached_property
    def _frame(self) -> pd.DataFrame:
        return self.predictor.inputs.frame(self.X, Remarks(silent=True))

    @cached_property
    def _blanks(self) -> Array:
        """A code for "no value" is one too."""
        raw = read_matrix(self._frame, self.predictor.columns, Remarks(silent=True))
        return np.column_stack([each.lacks(values) for each, values in zip(self.predictor.columns, raw.T, strict=True)])


def names_beside(reserved: Collection[str], names: list[str], remarks: Remarks) -> list[str]:
    """The columns' names, with underscores after any that an output already has."""
    given = []
    for name in names:
        own = name
        while own in reserved or (own != name and own in names):
            own += "_"
        if own != name:
            remarks.notice(f"The column {name!r} is called {own!r} here, since its own name is taken.")
        given.append(own)
    return given
