"""Why a row got its decision: its contributions as a table, and those that harm it as reasons, in a user's words."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairgenml._errors import InputError, Remarks, check_number, listing, nearest
from fairgenml._types import Array
from fairgenml.data._new_rows import matched_names
from fairgenml.data._schema import read_matrix
from fairgenml.data._values import same_name
from fairgenml.model._predictor import Predictor

BASE, BLANK = "base", "(blank)"
_LEAST_HARM = 1e-9  # in log-odds; less is rounding
_MOST_REASONS = 10_000  # as many as a table may have columns


def contributions_table(predictor: Predictor, X: Any) -> pd.DataFrame:
    remarks = Remarks()
    matrix, index = predictor.inputs.encode(X, remarks)
    found, names = predictor.contributions(matrix, remarks), [column.name for column in predictor.columns]
    values = np.column_stack([found.parts, np.full(len(index), found.base)])
    return pd.DataFrame(values, index, [*names_beside([BASE], names, remarks), BASE])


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


def check_top(top: Any, what: str = "top") -> None:
    check_number(what, top, 1, _MOST_REASONS, whole=True)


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
        reasons, harms = np.full((len(self.index), top), None), harm > _LEAST_HARM
        reasons[np.nonzero(harms)] = texts[order[harms]]
        return pd.DataFrame(reasons, self.index, [f"reason_{place + 1}" for place in range(top)], dtype=object)

    def details(self, top: int) -> pd.DataFrame:
        """A line for each reason, indexed by its row's position. Of columns that share it, the worst is named."""
        (texts, reason_of, order, harm), columns = self._ranked(top), self.predictor.columns
        row, place = np.nonzero(harm > _LEAST_HARM)
        worst = [np.where(reason_of == each[:, None], self.harm, -np.inf).argmax(axis=1) for each in order.T]
        column = np.column_stack(worst)[row, place]
        values = self._frame[[each.name for each in columns]].to_numpy(object)[row, column]
        names, typical = np.array([(each.name, each.decode(each.typical)) for each in columns], object)[column].T
        lines = {
            "row": self.index[row].to_flat_index(),
            "rank": place + 1,
            "reason": texts[order[row, place]],
            "column": names,
            "value": np.where(self._blanks[row, column], BLANK, values),
            "typical": typical,
            "log_odds": -harm[row, place] if self.predictor.labels.favours_positive else harm[row, place],
        }
        return pd.DataFrame(lines).set_axis(row)

    def _ranked(self, top: int) -> tuple[Array, Array, Array, Array]:
        """The distinct reasons; the one that each value gives; and each row's worst, with their harm."""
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
        """Which values are blank, or hold a code for "no value"."""
        raw = read_matrix(self._frame, self.predictor.columns, Remarks(silent=True))
        return np.column_stack([each.lacks(values) for each, values in zip(self.predictor.columns, raw.T, strict=True)])


class Wording(NamedTuple):
    """The reason that each of a model's columns gives."""

    usual: list[str]
    if_blank: list[str]


def wording_of(predictor: Predictor, given: Any, remarks: Remarks) -> Wording:
    return check_wording(given, [column.name for column in predictor.columns], predictor.names, remarks)


def check_wording(given: Any, used: list[str], offered: list[str], remarks: Remarks) -> Wording:
    """A column with no wording gives its name. So a name that X never had is refused, unless all `used` have one."""
    if given is None:
        return Wording(used, used)
    if isinstance(given, str | os.PathLike):
        given = read_wording(given)
    if not isinstance(given, Mapping | pd.Series):
        raise InputError(
            f'wording must be a mapping such as {{"debt": "Debt is too high"}}, or the path of a CSV file, and not '
            f"a {type(given).__name__}."
        )
    pairs = _pairs_by_column(given, offered)
    if without := [name for name in used if name not in pairs]:
        if unknown := [name for name in pairs if name not in offered]:
            raise InputError(
                f"The wording names {unknown[0]!r}, which is no column of the model, and has none for "
                f"{listing(without)}. {nearest(unknown[0], without)}"
            )
        remarks.notice(f"There is no wording for {listing(without)}, so such a reason is the column's name.")
    chosen = [pairs.get(name, [name, name]) for name in used]
    return Wording([usual for usual, _ in chosen], [if_blank for _, if_blank in chosen])


def _pairs_by_column(given: Mapping[Any, Any] | pd.Series, offered: list[str]) -> dict[str, list[str]]:
    """Each usual wording and the one for a blank. Columns are matched to the `offered` as those of new rows are."""
    entries, known = [(str(label), text) for label, text in given.items()], set(offered)
    inexact = dict.fromkeys(label for label, _ in entries if label not in known)
    names = matched_names(inexact, offered, offered, Remarks(silent=True)) if inexact else {}
    pairs: dict[str, list[str]] = {}
    for label, text in entries:
        name, pair = names.get(label, label), text if isinstance(text, tuple | list) else [text, text]
        if len(pair) != 2 or not all(isinstance(each, str) and each.strip() for each in pair):
            raise InputError(f"The wording of {name!r} is {text!r}. Give a text, or a pair with a second for a blank.")
        pair = [each.strip() for each in pair]
        if pairs.setdefault(name, pair) != pair:
            raise InputError(f"The column {name!r} has two wordings. Keep one.")
    return pairs


def read_wording(path: str | os.PathLike[str]) -> pd.Series:
    """A table with the columns "column" and "wording", and perhaps "if_blank". A row with no wording says nothing.

    It is UTF-8, whatever the data is. Under the data's encoding, its accents could reach a letter garbled.
    """
    from fairgenml.tables._reading import FileOptions, read_table  # here, so that a server need not load it
    from fairgenml.tables._text import OTHER_ENCODING

    kinds = dict.fromkeys(("column", "wording", "if_blank"), "category")
    try:
        table = read_table(path, ["column", "wording"], FileOptions(), Remarks(silent=True), kinds=kinds)
    except InputError as error:
        raise InputError(str(error).replace(OTHER_ENCODING, "Save the wording as UTF-8, or as a workbook.")) from None
    table = table.astype(object).fillna("").rename(columns=same_name)
    table = table[table["wording"].str.strip() != ""]
    if table.empty:
        raise InputError(f"The column 'wording' of {path} is empty. Fill it in.")
    if (nameless := table["column"].str.strip() == "").any():
        raise InputError(f"In {path}, the wording {table['wording'][nameless].iloc[0]!r} names no column. Add one.")
    pairs = [(row["wording"], row.get("if_blank", "").strip() or row["wording"]) for row in table.to_dict("records")]
    return pd.Series(pairs, table["column"], object)
