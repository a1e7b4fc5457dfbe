"""The files of Stata, SAS and SPSS, which ReadStat parses."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from fairgenml._errors import InputError
from fairgenml.data._limits import check_size
from fairgenml.data._values import key, spell
from fairgenml.tables._header import Request, choose_columns
from fairgenml.tables._plain import whole_if_possible
from fairgenml.tables._rows import Sheet, under_names

_READERS = {
    ".dta": ("Stata", "read_dta"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS transport", "read_xport"),
    ".sav": ("SPSS", "read_sav"),
}
# Stata and SAS count time from 1960, in a unit that only the display format tells. pyreadstat knows the commonest.
_TIME_UNITS = {
    r"%-?t[cC]": "ms",
    r"[BE]8601D[TXZ]|DT(DATE|MONYY)|NLDATM": "s",
    r"%-?t?d|W(ORD|EEK)DAT|MONYY|MMYY|YYM[MO]|YYQ|JULIAN|NLDATE|EURDFD[DE]|([BE]|IS)8601DA": "D",
    r"%-?tw": "W",
    r"%-?tm": "M",
    r"%-?tq": "3M",
    r"%-?th": "6M",
}
_NO_ANSWER = re.compile(
    r"\b(missing|unknown|refus(ed|al)|declined|skipped|inapplicable|n/?a|dk|iap|niu|do ?n.?t know|no (answer|response)"
    r"|not (applicable|asked|ascertained|available|in universe|known|reported|stated|answered))\b"
)


def read_statistical(request: Request, encoding: str) -> Sheet:
    """Special missing values, such as .a, are missing."""
    with request.file.open_seekable() as file:
        about = _parse(file, request, encoding, metadataonly=True)[1]
        header = about.column_names
        names = choose_columns(header, request)
        width = max(sum(about.variable_storage_width.values()), 1)
        rows = about.number_rows or file.seek(0, io.SEEK_END) // width  # a transport file does not count them
        check_size(rows, len(names), str(request.path))
        stored = _parse(file, request, encoding, usecols=[header[place] for place in names])[0]
    if stored.empty:
        raise InputError(f"{request.path} has columns but no rows of data.")
    columns = {}
    for place, name in names.items():
        column = stored[header[place]]
        if pd.api.types.infer_dtype(column) in ("integer", "floating", "mixed-integer-float", "empty"):
            shown_as = about.original_variable_types[column.name] or ""
            unit = next((unit for pattern, unit in _TIME_UNITS.items() if re.match(pattern, shown_as)), None)
            single = about.readstat_variable_types[column.name] == "float"
            column = _dates(column, unit) if unit else _numbers(column, single)
        if labels := about.variable_value_labels.get(header[place]):
            column = _labelled(column, labels, name, request)
        columns[place] = column
    frame = pd.DataFrame(columns).set_axis(pd.RangeIndex(1, len(stored) + 1, name="row"))
    return Sheet(under_names(frame, names, request))


def _parse(file: BinaryIO, request: Request, encoding: str, **options: Any) -> tuple[pd.DataFrame, Any]:
    import pyreadstat

    program, reader = _READERS[request.file.ending]
    encoding = codecs.lookup(encoding).name
    options["encoding"] = None if encoding == "utf-8" else encoding  # by default, the one that the file declares
    file.seek(0)
    try:
        return getattr(pyreadstat, reader)(file, dates_as_pandas_datetime=True, **options)
    except UnicodeError:
        raise InputError(
            f"The text in {request.path} is not {encoding}. Name its encoding, for example --encoding cp1252."
        ) from None
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
        raise InputError(
            f"{request.path} is not a readable {program} file ({error}). Copy it again, or export it as CSV."
        ) from None


def _numbers(column: pd.Series, single: bool) -> pd.Series:
    """As the program shows them: Stata's float for 0.3 is not 0.30000001, and SAS's 1 is not 1.0."""
    values = column.to_numpy(float, na_value=np.nan)
    if single:
        values = np.where(values % 1 == 0, values, pa.array(np.float32(values)).cast(pa.string()).cast(pa.float64()))
    return pd.Series(whole_if_possible(values), column.index)


def _dates(column: pd.Series, unit: str) -> pd.Series:
    """A longer period is its first day. Stata's year has 52 weeks, of which the last is longer."""
    counts = np.floor(column.to_numpy(float, na_value=np.nan))
    if unit == "W":
        dates = np.datetime64("1960") + (counts // 52).astype("m8[Y]") + (counts % 52 * 7).astype("m8[D]")
    else:
        dates = np.datetime64("1960") + counts.astype(f"m8[{unit}]")
    return pd.Series(dates.astype("M8[us]"), column.index)


def _labelled(column: pd.Series, labels: Mapping[Any, str], name: str, request: Request) -> pd.Series:
    """Codes become their labels. In a column of measurements only a few values have one, and those stay numbers."""
    unanswered = column.isin([code for code, label in labels.items() if _NO_ANSWER.search(key(label))])
    answers, kind = pd.Series(column[~unanswered].dropna().unique()), request.kinds.get(name)
    if kind == "category" or (kind is None and 2 * answers.isin(list(labels)).sum() > len(answers)):
        words = {code: labels.get(code) or spell(code) for code in sorted(column.dropna().unique().tolist())}
        in_order = pd.CategoricalDtype(list(dict.fromkeys(words.values())), ordered=True)
        return column.map(words).astype(in_order if kind else object)
    if unanswered.any():
        request.remarks.notice(
            f"In column {name!r}, {unanswered.sum():,} value(s) are labelled as no answer, and count as missing."
        )
    return column.mask(unanswered)
