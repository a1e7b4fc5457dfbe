"""What the name of a table's file says about it, and its bytes, packed or not."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import Any, BinaryIO

import pyarrow as pa

from fairgenml._errors import InputError, listing
from fairgenml.data._limits import check_bytes

FORMATS = {
    ending: name
    for name, endings in {
        "text": ".csv .tsv .tab .psv .arff",
        "parquet": ".parquet .pq",
        "workbook": ".xlsx .xlsm .xlsb .xls .ods",
        "statistical": ".dta .sas7bdat .xpt .sav",
        "archive": ".tar .tgz .7z .rar .gz .bz2 .xz .zst .zip",
    }.items()
    for ending in endings.split()
}
MAYBE_TEXT = (".txt", ".dat", ".data", "")
_COMPRESSIONS: dict[str, tuple[Callable[[Path], Any], Callable[[bytes], bytes]]] = {
    ".gz": (gzip.open, partial(gzip.compress, compresslevel=6, mtime=0)),
    ".bz2": (bz2.open, bz2.compress),
    ".xz": (lzma.open, partial(lzma.compress, preset=1)),
    ".zst": (partial(pa.input_stream, compression="zstd"), partial(pa.compress, codec="zstd", asbytes=True)),
}
_PACKINGS = (*_COMPRESSIONS, ".zip")
_NO_CONTENT = re.compile(r"(^|/)(__MACOSX/|\.[^/]*$|~\$|(thumbs\.db|desktop\.ini|readme[^/]*)$)|/$", re.IGNORECASE)
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)  # the last: a password


@dataclass(frozen=True)
class TableFile:
    """A file that holds one table, or a folder of Parquet."""

    path: Path
    ending: str  # of the table itself: .csv for a.csv.gz
    packing: str = ""
    member: str = ""  # of a zip archive

    @classmethod
    def named(cls, path: Path) -> TableFile:
        """As far as its name tells."""
        ending = _ending(path)
        return cls(path, _ending(path.with_suffix("")), ending) if ending in _PACKINGS else cls(path, ending)

    @classmethod
    def find(cls, path: Path) -> TableFile:
        """One that is to be read."""
        file = cls.named(path)
        if not path.exists():
            raise InputError(f"There is no file {path}. Check the path.")
        if path.is_dir() and file.format != "parquet":
            raise InputError(f"There is no file {path}, only a folder. Name a file, or a folder that ends in .parquet.")
        if file.packing == ".zip":
            member = _only_table(path)
            file = cls(path, _ending(PurePosixPath(member)), file.packing, member)
        if file.format == "archive" or (file.format == "parquet" and file.packing):
            raise InputError(f"{path} is packed in a way that is not read. Unpack it, and name the table inside.")
        return file

    @property
    def format(self) -> str:
        return FORMATS.get(self.ending, "text")

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The table's own bytes, within the limit. If they are packed, they can only be read in order."""
        check_bytes(self.path.stat().st_size, str(self.path))
        with ExitStack() as stack:
            if not self.packing:
                yield stack.enter_context(self.path.open("rb"))
                return
            with _explaining(self.path):
                if self.member:
                    packed = stack.enter_context(zipfile.ZipFile(self.path)).open(self.member)
                else:
                    packed = _COMPRESSIONS[self.packing][0](self.path)
            yield io.BufferedReader(_Unpacked(stack.enter_context(packed), self.path), 1 << 20)

    @contextmanager
    def open_seekable(self) -> Iterator[BinaryIO]:
        with self.open() as file:
            while self.packing and file.read(1 << 20):  # what is past the limit is refused before it fills the memory
                pass
        with self.open() as file:
            yield file if file.seekable() else io.BytesIO(file.read())

    def packed(self, content: bytes) -> bytes:
        if self.packing != ".zip":
            return _COMPRESSIONS[self.packing][1](content) if self.packing else content
        with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(self.path.stem if self.ending else f"{self.path.stem}.csv", content)
        return buffer.getvalue()


class _Unpacked(io.RawIOBase):
    """A stream that is refused as soon as it has given more than the limit, or turns out to be damaged."""

    def __init__(self, stream: Any, path: Path) -> None:
        self._stream, self._path, self._size = stream, path, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _explaining(self._path):
            count = int(self._stream.readinto(buffer))
        self._size += count
        check_bytes(self._size, str(self._path))
        return count


def _ending(path: PurePath) -> str:
    """A date or a random suffix, as in scores.2024-01 or tmp.k3PqW9xZ1a, names no format."""
    return path.suffix.lower() if re.fullmatch(r"\.([a-zA-Z][a-zA-Z\d]{0,7}|7z)", path.suffix) else ""


def _only_table(path: Path) -> str:
    """Notes beside it, and what macOS or Windows adds, do not count."""
    with _explaining(path), zipfile.ZipFile(path) as archive:
        sizes = {each.filename: each.file_size for each in archive.infolist() if not _NO_CONTENT.search(each.filename)}
    tables = [name for name in sizes if _ending(PurePosixPath(name)) in FORMATS]
    tables = tables or [name for name in sizes if _ending(PurePosixPath(name)) in MAYBE_TEXT]
    if not tables:
        raise InputError(f"{path} holds no table, but {listing(sizes, 4) or 'nothing'}. Zip one CSV file, or name it.")
    if tables[1:]:
        raise InputError(f"{path} holds several tables: {listing(tables, 4)}. Unpack it, and name one.")
    check_bytes(sizes[tables[0]], str(path))
    return tables[0]


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        if getattr(error, "errno", None):  # the system's own, such as a lack of permission
            raise
        raise InputError(
            f"{path} cannot be unpacked as {path.suffix} ({error}). If it is cut short, copy it again; otherwise "
            "unpack it yourself, or correct its ending."
        ) from None
