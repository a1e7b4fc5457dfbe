"""A lender's own words for each column, from a mapping or a file."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from fairgenml._errors import InputError, Remarks, listing, nearest
from fairgenml.data._values import key

_IF_BLANK = "if_blank"


class Wording(NamedTuple):
    """The reason that each of a model's columns gives."""

    usual: list[str]
    if_blank: list[str]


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
    spellings, texts = {key(name): name for name in offered} | {name: name for name in offered}, dict[str, list[str]]()
    for label, text in given.items():
        name = spellings.get(str(label)) or spellings.get(key(str(label)), str(label))
        pair = list(text) if isinstance(text, tuple | list) else [text, text]
        if len(pair) != 2 or not all(isinstance(each, str) and each.strip() for each in pair):
            raise InputError(f"The wording of {name!r} is {text!r}. Give a text, or a pair with a second for a blank.")
        if texts.setdefault(name, pair := [each.strip() for each in pair]) != pair:
            raise InputError(f"The column {name!r} has two wordings. Keep one.")
    if bare := [name for name in used if name not in texts]:
        if strangers := [name for name in texts if name not in offered]:
            raise InputError(
                f"The wording names {strangers[0]!r}, which is no column of the model, and has none for "
                f"{listing(bare)}. {nearest(strangers[0], bare)}"
            )
        remarks.notice(f"There is no wording for {listing(bare)}, so such a reason is the column's name.")
    return Wording(*([texts[name][side] if name in texts else name for name in used] for side in (0, 1)))


def read_wording(path: str | os.PathLike[str]) -> pd.Series:
    """A table with the columns "column" and "wording", and perhaps "if_blank". A row with no wording says nothing.

    It is UTF-8, whatever the data is. Under the data's encoding, its accents could reach a letter garbled.
    """
    from fairgenml.tables._reading import FileOptions, read_table  # here, so that a server need not load it
    from fairgenml.tables._text import OTHER_ENCODING

    kinds = dict.fromkeys(("column", "wording", _IF_BLANK), "category")
    try:
        table = read_table(path, ["column", "wording"], FileOptions(), Remarks(silent=True), kinds=kinds)
    except InputError as error:
        raise InputError(str(error).replace(OTHER_ENCODING, "Save the wording as UTF-8, or as a workbook.")) from None
    table = table.astype(object).fillna("").rename(columns=lambda name: key(name).replace(" ", "_"))
    table = table[table["wording"].str.strip() != ""]
    if table.empty:
        raise InputError(f"The column 'wording' of {path} is empty. Fill it in.")
    if (nameless := table["column"].str.strip() == "").any():
        raise InputError(f"In {path}, the wording {table['wording'][nameless].iloc[0]!r} names no column. Add one.")
    pairs = [(row["wording"], row.get(_IF_BLANK, "").strip() or row["wording"]) for row in table.to_dict("records")]
    return pd.Series(pairs, table["column"], object)
