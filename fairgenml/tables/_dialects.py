"""How a text file sets its fields apart, and where its header is."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from fairgenml._errors import InputError
from fairgenml._types import Array
from fairgenml.tables._arrow import SPACE, literal
from fairgenml.tables._header import HEADER_WITHIN, Request, Row, filled, find_header, likeliest_header

BOM = "\ufeff"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_ARFF = re.compile(r"(?:\s|%[^\r\n]*)*+@relation\s", re.IGNORECASE)
_ARFF_DATA = re.compile(r"^[ \t]*@data\s*?$", re.IGNORECASE | re.MULTILINE)
_ARFF_NAME = re.compile(r"""^\s*@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))""", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Dialect:
    """The characters that have a meaning in a file."""

    delimiter: str
    quote: str = '"'
    escape: str | None = None
    comment: str | None = None  # at the start of a line

    def rows(self, lines: Iterable[str], strict: bool = False) -> Iterator[tuple[Row, int]]:
        """Each row, with the number of its last line. No line is taken before it is needed."""
        reader = csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )
        number = 1
        try:
            for cells in reader:
                yield Row(number, cells), reader.line_num
                number = reader.line_num + 1
        except csv.Error:
            if strict:
                raise

    @property
    def blank(self) -> str:
        """A pattern for RE2 of a line with nothing in it, or a comment."""
        return f"^[{SPACE}{literal(self.delimiter)}]*$" + (f"|^ *{self.comment}" if self.comment else "")

    def like_no_case(self, header: Sequence[str]) -> str:
        """A pattern for RE2 of a line that may be blank, or the header again."""
        delimiter, padding = literal(self.delimiter), f"[ {self.quote}]*"
        names = (padding.join(map(literal, name.split(self.quote))) for name in header[:3])
        again = f"^{BOM}?{padding}" + f"{padding}{delimiter}{padding}".join(names)
        return f"{self.blank}|^[{SPACE}{delimiter}{self.quote}]*$|{again}"

    def oddly_quoted(self, data: Array, offsets: Array) -> Array:
        """Which lines have a quote that is open at their end, inside a cell, or beside a space at a cell's start."""
        quotes = np.flatnonzero(data == ord(self.quote))
        firsts = np.searchsorted(quotes, offsets)
        counts = np.diff(firsts)
        odd = counts % 2 == 1
        opening, closing = (quotes[np.repeat(~odd, counts)] if odd.any() else quotes).reshape(-1, 2).T
        inside = np.ones(256, bool)
        inside[list(f"{self.delimiter}{self.quote}\r\n".encode())] = False
        before, after = data.take(opening - 1, mode="clip"), data.take(closing + 1, mode="clip")
        wrong = inside.take(before) | inside.take(after) | (data.take(opening + 1) == ord(" "))
        odd[np.searchsorted(offsets, opening[wrong], "right") - 1] = True
        return odd

    def early_rows(self, start: str) -> list[Row]:
        return [row for row, _ in islice(self.rows(lines_of(start)), HEADER_WITHIN)]


def lines_of(text: str) -> Iterator[str]:
    return (found[0] for found in _LINE.finditer(text))


def badly_quoted(request: Request, number: int, error: csv.Error) -> InputError:
    return InputError(f"{request.path}, line {number}: {error}. Check the quotation marks there.")


def read_head(start: str, request: Request) -> tuple[Dialect, list[str], int]:
    """From the start of a file: its dialect, its header's cells, and the number of the header's last line."""
    if _ARFF.match(start):
        return _arff_head(start.replace("\r\n", "\n").replace("\r", "\n"), request)
    dialect = _likeliest_dialect(start, request)
    separator = ", separated by spaces" if dialect.delimiter == " " else ""
    number = find_header(dialect.early_rows(start), request, "line", separator).number
    try:
        header, lines = next(dialect.rows(islice(lines_of(start), number - 1, None), strict=True))
    except csv.Error as error:
        raise badly_quoted(request, number, error) from None
    return dialect, list(header.cells), number - 1 + lines


def _likeliest_dialect(start: str, request: Request) -> Dialect:
    """The one under which some early row looks most like the header."""
    early = {dialect: dialect.early_rows(start) for dialect in map(Dialect, ",;\t|")}
    found = {
        dialect: likeliest_header(rows, request.wanted)[0]
        for dialect, rows in early.items()
        if dialect.delimiter == "," or any(len(row.cells) > 1 for row in rows)
    }
    usual = max(found, key=found.__getitem__)
    if found[usual].found == len(set(request.wanted)):
        return usual
    # Titles and values hold spaces too, so those separate fields only if the rows are as wide as the header.
    rows = Dialect(" ").early_rows(start)
    spaced, position = likeliest_header(rows, request.wanted)
    width, *widths = [sum(map(bool, row.cells)) for row in rows[position:] if filled(row.cells)] or [0]
    even = sum(abs(each - width) <= 1 for each in widths) > len(widths) / 2
    better = spaced.found > found[usual].found or (not found[usual].found and found[usual].cells == 1 < spaced.cells)
    return Dialect(" ") if even and better else usual


def _arff_head(start: str, request: Request) -> tuple[Dialect, list[str], int]:
    """Weka's format declares its columns, and then lists values between commas."""
    data = _ARFF_DATA.search(start)
    names = ["".join(parts) for parts in _ARFF_NAME.findall(start[: data.start()])] if data else []
    if not data or not names:
        raise InputError(f"{request.path} is ARFF, but its @attribute and @data lines were not found. Save it as CSV.")
    rows = re.sub(r"(?m)^\s*%.*", "", start[data.end() :]).lstrip()
    if rows.startswith("{"):
        raise InputError(f"{request.path} is sparse ARFF, which is not read. Save it as dense ARFF or as CSV.")
    quote = re.search(r"""(?m)(?:^|,) *(['"])""", rows)
    return Dialect(",", quote[1] if quote else "'", "\\", "%"), names, start.count("\n", 0, data.end()) + 1
