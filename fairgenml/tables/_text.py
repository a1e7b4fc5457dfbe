"""Delimited text."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv as arrow_csv

from fairgenml._errors import InputError
from fairgenml._types import Array
from fairgenml.data._limits import check_size
from fairgenml.tables._arrow import SPACE, TEXT, as_pandas, in_one_piece, layout, literal, matches, split_at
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

_START = 2_000_000  # letters in which the header is looked for
_BLOCK = 8_000_000  # letters that are parsed at one time, which bounds the memory that unwanted columns take
_LONGEST_LINE = 10_000_000  # letters
_SAMPLE = 2_000  # rows that show what share of a file's lines are rows
_END_OF_FILE = "\x1a"
OTHER_ENCODING = "Name its encoding, for example --encoding cp1252 or --encoding utf-16, or save it as UTF-8."
BOM = "\ufeff"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_ARFF = re.compile(r"(?:\s|%[^\r\n]*)*+@relation\s", re.IGNORECASE)
_ARFF_DATA = re.compile(r"^[ \t]*@data\s*?$", re.IGNORECASE | re.MULTILINE)
_ARFF_NAME = re.compile(r"""^\s*@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))""", re.IGNORECASE | re.MULTILINE)


def read_text(request: Request, encoding: str) -> Sheet:
    path = request.path

    def checked(text: str) -> str:
        if "\0" in text:
            raise InputError(f"{path} holds NUL bytes, so it is not {encoding} text. {OTHER_ENCODING}")
        return text.rstrip(_END_OF_FILE)

    def whole_lines(file: TextIO, letters: int) -> str:
        text, rest = file.read(letters), file.readline(_LONGEST_LINE)
        text = checked(text + rest)
        if len(rest) == _LONGEST_LINE:
            raise InputError(f"{path} has a line of over {_LONGEST_LINE:,} letters. Save it with a line for each row.")
        return text

    try:
        with request.file.open() as raw, io.TextIOWrapper(raw, encoding, newline="") as file:
            start = whole_lines(file, _START).removeprefix(BOM)
            dialect, header, number = read_head(start, request)
            parser = _Parser(request, dialect, header, choose_columns(_names(header), request))
            text, blocks, rows = start[sum(map(len, islice(lines_of(start), number))) :], [], 0
            if path.is_file():  # a pipe can be read only once
                _refuse_early(parser, text, number, encoding)
            while text := text or whole_lines(file, _BLOCK):
                blocks.append(parser.parse(text, number + 1, map(checked, file)))
                text, number, rows = "", blocks[-1].last_line, rows + len(blocks[-1].numbers)
                check_size(rows, len(parser.names), str(path))
    except UnicodeError as error:
        cause = getattr(error, "reason", error)
        raise InputError(f"{path} is not {encoding} text ({cause}). {OTHER_ENCODING}") from None

    ends = [row for block in blocks for row in block.ends]
    check_end(ends[-LAST_ROWS:], request, "line")
    table = pa.concat_tables(block.table for block in blocks)
    index = pd.Index(np.concatenate([block.numbers for block in blocks]), name="line")
    frame = pd.DataFrame(dict(zip(parser.names, map(as_pandas, table.columns), strict=True)), index, copy=False)
    return Sheet(under_names(frame, parser.names, request), ends[0].cells, dialect.delimiter)


def _names(header: list[str]) -> list[str]:
    return list(unguarded(pa.array(header, TEXT)).to_pylist())


def _refuse_early(parser: _Parser, start: str, skipped: int, encoding: str) -> None:
    """Refuse a file past the limits by counting its lines, which takes a small share of the time to parse it."""
    ending, lines = b"\n" if "\n" in start else b"\r", -skipped
    # Blank lines, and the further lines of a cell, are no rows.
    sample = list(islice(parser.dialect.rows(lines_of(start)), _SAMPLE))
    spanned = "".join(islice(lines_of(start), sample[-1][1] if sample else 0)).encode(encoding).count(ending)
    rows = sum(filled(row.cells) for row, _ in sample)
    what = f"As far as it was read, {parser.request.path}"
    with parser.request.file.open() as file:
        for part in iter(partial(file.read, 1 << 18), b""):
            lines += int(np.count_nonzero(np.frombuffer(part, np.uint8) == ord(ending)))
            check_size(min(lines, lines * rows // max(spanned, 1)), len(parser.names), what)


class _Block(NamedTuple):
    """The cases in some lines of a file."""

    table: pa.Table
    numbers: Array  # of each one's first line
    ends: list[Row]  # the first and the last few, with all their cells
    last_line: int


@dataclass(frozen=True)
class _Parser:
    """Turns lines under a header into the chosen columns, as text."""

    request: Request
    dialect: Dialect
    header: list[str]
    names: dict[int, str]

    def parse(self, text: str, first: int, later: Iterator[str]) -> _Block:
        """`text` starts on line `first`. A quoted cell that is open at its end goes on in the `later` lines."""
        data = text.encode()
        lines, initials = _lines(data)
        ordinary, odd = self._sort(text, lines, initials)
        rows, taken = self._odd_rows(lines, odd, first, later)
        ordinary &= ~taken[: len(lines)]
        table, ragged = self._ordinary_rows(lines, ordinary, text)
        ordinary &= ~ragged
        rows += self._odd_rows(lines, ragged, first, later)[0]
        rows = list(cases(sorted(rows), self.header, self.request, "line"))

        places = np.flatnonzero(ordinary)
        shown = np.zeros(len(lines), bool)
        shown[places[:1]] = shown[places[-LAST_ROWS:]] = True
        ends = sorted([*rows, *cases(self._odd_rows(lines, shown, first, later)[0], self.header, self.request, "line")])
        numbers = places + first
        if rows:
            columns = list(zip(*(row.cells for row in rows), strict=True))
            table = pa.concat_tables([table, pa.table([columns[place] for place in self.names], schema=self._schema)])
            numbers = np.append(numbers, [row.number for row in rows])
            order = np.argsort(numbers, kind="stable")
            table, numbers = table.take(order), numbers[order]
        if rows or "'" in text:
            table = pa.table([unguarded(in_one_piece(column)) for column in table.columns], schema=self._schema)
        return _Block(table, numbers, ends[:1] + ends[1:][-LAST_ROWS:], first + len(taken) - 1)

    @cached_property
    def _schema(self) -> pa.Schema:
        return pa.schema((str(place), TEXT) for place in self.names)

    def _sort(self, text: str, lines: pa.Array, initials: Array) -> tuple[Array, Array]:
        """Which lines are ordinary and which are odd. The others are blank."""
        dialect, (blank, odd) = self.dialect, np.zeros((2, len(lines)), bool)
        # A line's first byte mostly shows that it is neither blank nor the header again.
        marks = f"{dialect.delimiter}{dialect.quote}{dialect.comment or ''}{self.header[0][:1]}".encode()
        doubtful = np.isin(initials, [*range(ord(" ") + 1), *marks, *range(128, 256)], kind="table")
        if doubtful.any():
            no_case = dialect.like_no_case(self.header)
            odd[doubtful] = matches(lines if doubtful.all() else pc.filter(lines, doubtful), no_case)
            blank[odd] = matches(pc.filter(lines, odd), dialect.blank)
        if dialect.quote in text:
            odd |= dialect.oddly_quoted(*layout(lines))
        if dialect.escape and dialect.escape in text:
            odd |= matches(lines, literal(dialect.escape))
        if dialect.delimiter == " ":
            odd |= matches(lines, "^ |  ")
        return ~odd, odd & ~blank

    def _odd_rows(self, lines: pa.Array, odd: Array, first: int, later: Iterator[str]) -> tuple[list[Row], Array]:
        """The rows that start on these lines, and which lines they take up, counting any later ones."""
        rows, taken, end, places = [], np.zeros(len(lines), bool), 0, np.flatnonzero(odd)
        for place, line in zip(places.tolist(), lines.take(places).to_pylist(), strict=True):
            if place < end:
                continue
            following = (lines[each].as_py() for each in range(place + 1, len(lines)))
            try:
                row, count = next(self.dialect.rows(chain([line.removeprefix(BOM)], following, later), strict=True))
            except csv.Error as error:
                raise badly_quoted(self.request, first + place, error) from None
            rows.append(Row(first + place, row.cells))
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

        chosen = lines if ordinary.all() else pc.filter(lines, ordinary)
        data = chosen.buffers()[2][: pc.sum(pc.binary_length(chosen)).as_py()]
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


def _unindented(column: pa.ChunkedArray) -> pa.Array:
    texts = in_one_piece(column)
    data, offsets = layout(texts)
    indented = len(data) and (data.take(offsets[:-1], mode="clip") == ord(" ")).any()
    return pc.ascii_ltrim(texts, " ") if indented else texts


def _lines(data: bytes) -> tuple[pa.Array, Array]:
    """With their endings; and the first byte of each."""
    codes = np.frombuffer(data, np.uint8)
    ends = codes == ord("\n")
    if b"\r" in data:
        ends[:-1] |= (codes[:-1] == ord("\r")) > ends[1:]
    ends[-1] = True
    offsets = np.append(0, np.flatnonzero(ends) + 1)
    return split_at(data, offsets), codes[offsets[:-1]]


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
