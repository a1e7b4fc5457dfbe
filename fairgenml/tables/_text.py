"""Delimited text: its dialect and its header, and then its rows, a block of lines at a time.

pyarrow parses the ordinary lines, each of which is one row. It gives no line numbers, forgives an open quote and keeps
the space after a delimiter, so the few odd lines in which any of that matters go to the csv module instead.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv as arrow_csv

from fairgenml._errors import InputError
from fairgenml._types import Array
from fairgenml.data._limits import check_size
from fairgenml.data._texts import SPACE, TEXT, filtered, in_one_piece, layout, matches, split_at
from fairgenml.tables._sheets import (
    HEADER_WITHIN,
    LAST_ROWS,
    Request,
    Row,
    Sheet,
    cases,
    check_end,
    choose_columns,
    filled,
    find_header,
    likeliest_header,
    under_names,
)
from fairgenml.tables._writing import unguarded

OTHER_ENCODING = "Name its encoding, for example --encoding cp1252 or --encoding utf-16, or save it as UTF-8."
_START = 2_000_000  # letters in which the header is looked for
_BLOCK = 2_000_000  # letters that are parsed at one time, which bounds the memory that unwanted columns take
_LONGEST_LINE = 10_000_000  # letters
_SAMPLE = 2_000  # rows that show what share of a file's lines are rows
_BOM, _END_OF_FILE = "\ufeff", "\x1a"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_ARFF = re.compile(r"(?:\s|%[^\r\n]*)*+@relation\s", re.IGNORECASE)
_ARFF_DATA = re.compile(r"^[ \t]*@data\s*?$", re.IGNORECASE | re.MULTILINE)
_ARFF_NAME = re.compile(r"""^\s*@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))""", re.IGNORECASE | re.MULTILINE)


def read_text(request: Request, encoding: str) -> Sheet:
    path = request.path
    try:
        with request.file.open() as raw, io.TextIOWrapper(raw, encoding, newline="") as file:
            start = _whole_lines(file, _START, path).removeprefix(_BOM)
            dialect, header, line = _arff_head(start, request) if _ARFF.match(start) else _head(start, request)
            names = choose_columns(unguarded(pa.array(header, TEXT)).to_pylist(), request)
            parser, blocks, rows = _Parser(request, dialect, header, names), [], 0
            text = start[sum(map(len, islice(_lines_of(start), line))) :]
            if path.is_file():  # a pipe can be read only once
                _refuse_early(parser, text, line, encoding)
            while text := text or _whole_lines(file, _BLOCK, path):
                block = parser.parse(text, line + 1, later=(_checked(each, file, path) for each in file))
                blocks.append(block)
                text, line, rows = "", block.last_line, rows + len(block.numbers)
                check_size(rows, len(names), str(path))
    except UnicodeError as error:
        cause = getattr(error, "reason", error)
        raise InputError(f"{path} is not {encoding} text ({cause}). {OTHER_ENCODING}") from None

    ends = [row for block in blocks for row in block.ends]
    check_end(ends[-LAST_ROWS:], request, "line")
    columns = map(pd.arrays.ArrowStringArray, pa.concat_tables(block.table for block in blocks).columns)
    index = pd.Index(np.concatenate([block.numbers for block in blocks]), name="line")
    frame = pd.DataFrame(dict(zip(names, columns, strict=True)), index, copy=False)
    return Sheet(under_names(frame, names, request), ends[0].fields, dialect.delimiter)


def _whole_lines(file: TextIO, letters: int, path: Path) -> str:
    text, rest = file.read(letters), file.readline(_LONGEST_LINE)
    text = _checked(text + rest, file, path)
    if len(rest) == _LONGEST_LINE:
        raise InputError(f"{path} has a line of over {_LONGEST_LINE:,} letters. Save it with a line for each row.")
    return text


def _checked(text: str, file: TextIO, path: Path) -> str:
    if "\0" in text:
        raise InputError(f"{path} holds NUL bytes, so it is not {file.encoding} text. {OTHER_ENCODING}")
    return text.rstrip(_END_OF_FILE)


def _lines_of(text: str) -> Iterator[str]:
    return (found[0] for found in _LINE.finditer(text))


@dataclass(frozen=True)
class _Dialect:
    """The characters that have a meaning in a file."""

    delimiter: str
    quote: str = '"'
    escape: str | None = None
    comment: str | None = None  # at the start of a line

    def reader(self, lines: Iterable[str], strict: bool) -> Any:
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )

    def row(self, lines: Iterable[str], number: int, path: Path) -> tuple[list[str], int]:
        """The fields of the row that starts on line `number`, and how many lines it takes. It reads no others."""
        reader = self.reader(lines, strict=True)
        try:
            return next(reader), reader.line_num
        except csv.Error as error:
            raise InputError(f"{path}, line {number}: {error}. Check the quotation marks there.") from None

    def oddly_quoted(self, letters: Array, starts: Array) -> Array:
        """The lines with a quote that is left open, stands inside a field, or has a space after it at a field's start.

        A regular expression would make a file of quoted text take half as long again.
        """
        quotes = np.flatnonzero(letters == ord(self.quote))
        counts = np.diff(np.searchsorted(quotes, starts))
        odd = counts % 2 == 1
        opening, closing = quotes[np.repeat(~odd, counts)].reshape(-1, 2).T
        in_field = ~np.isin(np.arange(256), list(f"{self.delimiter}{self.quote}\r\n".encode()))
        before, after = letters.take(opening - 1, mode="clip"), letters.take(closing + 1, mode="clip")
        wrong = in_field.take(before) | in_field.take(after) | (letters.take(opening + 1) == ord(" "))
        odd[np.searchsorted(starts, opening[wrong], "right") - 1] = True
        return odd

    def early_rows(self, text: str, count: int = HEADER_WITHIN) -> tuple[list[Row], int]:
        """As far as they can be read, and how many lines they take."""
        reader, rows, lines = self.reader(_lines_of(text), strict=False), [], 0
        with suppress(csv.Error):
            for fields in islice(reader, count):
                rows.append(Row(lines + 1, fields))
                lines = reader.line_num
        return rows, lines


def _head(start: str, request: Request) -> tuple[_Dialect, list[str], int]:
    """From the start of a file: its dialect, its header's fields, and the number of the header's last line."""
    dialect = _likeliest_dialect(start, request)
    separator = ", separated by spaces" if dialect.delimiter == " " else ""
    number = find_header(dialect.early_rows(start)[0], request, "line", separator).number
    header, lines = dialect.row(islice(_lines_of(start), number - 1, None), number, request.path)
    return dialect, header, number - 1 + lines


def _likeliest_dialect(start: str, request: Request) -> _Dialect:
    """The one under which some early row looks most like the header."""
    early = {dialect: dialect.early_rows(start)[0] for dialect in map(_Dialect, ",;\t|")}
    found = {
        dialect: likeliest_header(rows, request.wanted)[0]
        for dialect, rows in early.items()
        if dialect.delimiter == "," or any(len(row.fields) > 1 for row in rows)
    }
    usual = max(found, key=found.__getitem__)
    if found[usual].found == len(set(request.wanted)):
        return usual
    # Titles and values hold spaces too, so those separate fields only if the rows are as wide as the header.
    rows = _Dialect(" ").early_rows(start)[0]
    spaced, position = likeliest_header(rows, request.wanted)
    width, *widths = [sum(map(bool, row.fields)) for row in rows[position:] if filled(row.fields)] or [0]
    even = sum(abs(each - width) <= 1 for each in widths) > len(widths) / 2
    better = spaced.found > found[usual].found or (not found[usual].found and found[usual].fields == 1 < spaced.fields)
    return _Dialect(" ") if even and better else usual


def _arff_head(start: str, request: Request) -> tuple[_Dialect, list[str], int]:
    """Weka's format declares its columns, and then lists values between commas."""
    start = start.replace("\r\n", "\n").replace("\r", "\n")
    data = _ARFF_DATA.search(start)
    names = ["".join(parts) for parts in _ARFF_NAME.findall(start[: data.start()])] if data else []
    if not data or not names:
        raise InputError(f"{request.path} is ARFF, but its @attribute and @data lines were not found. Save it as CSV.")
    rows = re.sub(r"(?m)^\s*%.*", "", start[data.end() :]).lstrip()
    if rows.startswith("{"):
        raise InputError(f"{request.path} is sparse ARFF, which is not read. Save it as dense ARFF or as CSV.")
    quote = re.search(r"""(?m)(?:^|,) *(['"])""", rows)
    dialect = _Dialect(",", quote[1] if quote else "'", escape="\\", comment="%")
    return dialect, names, start.count("\n", 0, data.end()) + 1


def _refuse_early(parser: _Parser, start: str, skipped: int, encoding: str) -> None:
    """Refuse a file past the limits by counting its lines, which takes a small share of the time to parse it."""
    ending, lines = b"\n" if "\n" in start else b"\r", -skipped
    # Blank lines, and the further lines of a field, are no rows.
    sample, taken = parser.dialect.early_rows(start, _SAMPLE)
    sample_lines = "".join(islice(_lines_of(start), taken)).encode(encoding).count(ending)
    sample_rows = sum(filled(row.fields) for row in sample)
    what = f"As far as it was read, {parser.request.path}"
    with parser.request.file.open() as file:
        for part in iter(partial(file.read, 1 << 18), b""):
            lines += int(np.count_nonzero(np.frombuffer(part, np.uint8) == ord(ending)))
            check_size(min(lines, lines * sample_rows // max(sample_lines, 1)), len(parser.names), what)


class _Block(NamedTuple):
    """The cases in some lines of a file."""

    table: pa.Table
    numbers: Array  # of each one's first line
    ends: list[Row]  # the first and the last few, with all their fields
    last_line: int


@dataclass(frozen=True)
class _Parser:
    """Turns lines under a header into the chosen columns, as text."""

    request: Request
    dialect: _Dialect
    header: list[str]
    names: dict[int, str]

    def parse(self, text: str, first: int, later: Iterator[str]) -> _Block:
        """`text` starts on line `first`. A quoted field that is open at its end goes on in the `later` lines."""
        lines = _split_lines(text.encode())
        blank, odd = self._blank_and_odd(lines, text)
        rows, taken = self._odd_rows(lines, odd, first, later)
        ordinary = ~blank & ~taken[: len(lines)]
        table, ragged = self._ordinary_rows(lines, ordinary, text)
        rows = self._cases(rows + self._odd_rows(lines, ragged, first, later)[0])

        places, at_ends = np.flatnonzero(ordinary & ~ragged), np.zeros(len(lines), bool)
        at_ends[places[:1]] = at_ends[places[-LAST_ROWS:]] = True
        ends = sorted(rows + self._cases(self._odd_rows(lines, at_ends, first, later)[0]))
        numbers = places + first
        if rows:
            columns = list(zip(*(row.fields for row in rows), strict=True))
            table = pa.concat_tables([table, pa.table([columns[place] for place in self.names], schema=self._schema)])
            numbers = np.append(numbers, [row.number for row in rows])
            order = np.argsort(numbers, kind="stable")
            table, numbers = table.take(order), numbers[order]
        if rows or "'" in text:
            table = pa.table([unguarded(in_one_piece(column)) for column in table.columns], schema=self._schema)
        return _Block(table, numbers, ends[:1] + ends[1:][-LAST_ROWS:], last_line=first + len(taken) - 1)

    @cached_property
    def _schema(self) -> pa.Schema:
        return pa.schema((str(place), TEXT) for place in self.names)

    def _cases(self, rows: list[Row]) -> list[Row]:
        return list(cases(sorted(rows), self.header, self.request, "line"))

    def _blank_and_odd(self, lines: pa.Array, text: str) -> tuple[Array, Array]:
        """Which lines have nothing in them or are comments, and which others pyarrow is not to parse."""
        dialect, delimiter, quote = self.dialect, _literal(self.dialect.delimiter), self.dialect.quote
        comment = f"|^ *{dialect.comment}" if dialect.comment else ""
        names = (f"[ {quote}]*".join(map(_literal, name.split(quote))) for name in self.header[:3])
        header_again = f"^{_BOM}?[ {quote}]*" + f"[ {quote}]*{delimiter}[ {quote}]*".join(names)
        # A line's first byte mostly shows that it is neither blank nor the header again.
        (letters, starts), (blank, odd) = layout(lines), np.zeros((2, len(lines)), bool)
        initials = f"{dialect.delimiter}{quote}{dialect.comment or ''}{self.header[0][:1]}".encode()
        doubtful = np.isin(letters[starts[:-1]], [*range(ord(" ") + 1), *initials, *range(128, 256)], kind="table")
        odd[doubtful] = matches(filtered(lines, doubtful), f"^[{SPACE}{delimiter}{quote}]*${comment}|{header_again}")
        blank[odd] = matches(filtered(lines, odd), f"^[{SPACE}{delimiter}]*${comment}")
        if quote in text:
            odd |= dialect.oddly_quoted(letters, starts)
        if dialect.escape and dialect.escape in text:
            odd |= matches(lines, _literal(dialect.escape))
        if dialect.delimiter == " ":
            odd |= matches(lines, "^ |  ")
        return blank, odd & ~blank

    def _odd_rows(self, lines: pa.Array, odd: Array, first: int, later: Iterator[str]) -> tuple[list[Row], Array]:
        """The rows that start on these lines, and which lines they take up, counting any later ones."""
        rows, taken, end, places = [], np.zeros(len(lines), bool), 0, np.flatnonzero(odd)
        for place, line in zip(places.tolist(), lines.take(places).to_pylist(), strict=True):
            if place < end:
                continue
            following = (lines[each].as_py() for each in range(place + 1, len(lines)))
            rest_of_file = chain([line.removeprefix(_BOM)], following, later)
            fields, count = self.dialect.row(rest_of_file, first + place, self.request.path)
            rows.append(Row(first + place, fields))
            end = place + count
            taken[place:end] = True
        return rows, np.append(taken, np.ones(max(end - len(lines), 0), bool))

    def _ordinary_rows(self, lines: pa.Array, ordinary: Array, text: str) -> tuple[pa.Table, Array]:
        """Their table, and which of them are left out of it, for having more or fewer fields than the header."""
        ragged, refused = np.zeros(len(lines), bool), []
        if not ordinary.any():
            return self._schema.empty_table(), ragged

        def leave_out(row: Any) -> str:
            refused.append(row.number - 1)
            return "skip"

        chosen = filtered(lines, ordinary)
        data = chosen.buffers()[2][: layout(chosen)[1][-1]]
        table = arrow_csv.read_csv(
            data,
            arrow_csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=list(map(str, range(len(self.header))))
            ),
            arrow_csv.ParseOptions(
                delimiter=self.dialect.delimiter, quote_char=self.dialect.quote, invalid_row_handler=leave_out
            ),
            arrow_csv.ConvertOptions(check_utf8=False, column_types=self._schema, include_columns=self._schema.names),
        )
        if " " in text:
            table = pa.table(list(map(_unindented, table.columns)), schema=self._schema)
        ragged[np.flatnonzero(ordinary)[refused]] = True
        return table, ragged


def _split_lines(data: bytes) -> pa.Array:
    """With their endings."""
    letters = np.frombuffer(data, np.uint8)
    ends = letters == ord("\n")
    if b"\r" in data:
        ends[:-1] |= (letters[:-1] == ord("\r")) > ends[1:]  # unless a \n follows
    ends[-1] = True
    return split_at(data, np.append(0, np.flatnonzero(ends) + 1))


def _unindented(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.ascii_ltrim(texts, " ") if pc.any(pc.starts_with(texts, " ")).as_py() else texts


def _literal(text: str) -> str:
    """A regular expression for RE2 of just this text."""
    return "".join(f"\\x{{{ord(letter):x}}}" for letter in text)
