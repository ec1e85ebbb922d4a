"""A user's file as its reader gets it: unpacked, and readable more than once."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import tempfile
import weakref
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from dbn.errors import InputError
from dbn.text import listed

from .raw_table import ReadOptions, check_bytes

STDIN = Path("-")
LONGEST_LINE = 2**22

_PIECE_ROWS, _PIECE_CELLS = 20_000, 2**21
_DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_MOST_WRAPPINGS = 3
_NOT_DATA = re.compile(
    r"(^|/)(\.|__macosx/|readme|licen[cs]e|index$)|\.(names|md|pdf|info|docx?|html?)$", re.I
)
# For files whose names do not say it, such as pipes.
_SIGNATURES = {
    rb"\x1f\x8b": ".gz",
    rb"BZh\d1AY": ".bz2",
    rb"\xfd7zXZ": ".xz",
    rb"PK\x03\x04.{26}(\[Content_Types\]|_rels/|docProps/|xl/|mimetype)": ".xlsx",
    rb"PK\x03\x04.{26}[^\0]+\.npy": ".npz",
    rb"PK\x03\x04": ".zip",
    rb"\xd0\xcf\x11\xe0": ".xls",
    rb"PAR1\x15": ".parquet",
    rb"\x93NUMPY": ".npy",
    rb"MATLAB \d\.\d MAT": ".mat",
    rb"\x89HDF": ".h5",
    rb"SQLite format": ".sqlite",
    rb"ARROW1": ".feather",
    rb"%PDF-": ".pdf",
    rb"\x80[\x02-\x05]": ".pkl",
    rb"\x28\xb5\x2f\xfd": ".zst",
    rb".{257}ustar": ".tar",
    rb"(\xef\xbb\xbf)?\s*<(\?xml|!DOCTYPE|!doctype|html|table)": ".xml",
}


class _Copy:
    """Bytes in a nameless temporary file, which not even a crash leaves behind."""

    def __init__(self, parts: Iterable[bytes]) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        size = 0
        for part in parts:
            check_bytes(size := size + self.file.write(part))
        self.file.flush()

    @classmethod
    def of(cls, stream: IO[bytes]) -> "_Copy":
        return cls(iter(partial(stream.read, 2**20), b""))

    def open(self) -> IO[bytes]:
        stream = open(self.file.fileno(), "rb", closefd=False)  # noqa: SIM115
        stream.seek(0)
        return stream


@dataclass(frozen=True)
class TableFile:
    path: Path
    options: ReadOptions
    known: Sequence[str] = ()  # the columns of the training data, if these are new rows
    image_shape: Sequence[int] | None = None  # likewise
    in_pieces: bool = False
    name: str = ""  # in lower case, without the suffixes of compression
    copy: _Copy | None = None
    known_decimal: str | None = None  # the training file's mark, for cells that leave it open
    pixel_range: Sequence[int] | None = None  # that of the training images

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    def open(self) -> IO[bytes]:
        return self.copy.open() if self.copy else self.path.open("rb")

    def text(self) -> IO[str]:
        encoding = self.options.encoding or "utf-8"
        try:
            "".encode(encoding)
        except LookupError:
            raise InputError(
                f"--encoding {encoding} is unknown. Give a name such as cp1252 or utf-16."
            ) from None
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
        return io.TextIOWrapper(self.open(), "utf-8-sig" if is_utf8 else encoding)

    def lines(self) -> Iterator[str]:
        with self.text() as text:
            for line in iter(partial(text.readline, LONGEST_LINE), ""):
                if len(line) == LONGEST_LINE:
                    raise InputError(f"It has a line past the limit of {LONGEST_LINE >> 20} MB.")
                yield line

    def rewritten(self, lines: Iterable[str]) -> "TableFile":
        copy = _Copy(line.encode() for line in lines)
        return replace(self, copy=copy, options=replace(self.options, encoding=None))

    def piece_rows(self, width: int) -> int:
        return max(1, min(_PIECE_ROWS, _PIECE_CELLS // max(1, width, len(self.known))))

    def unpacked(self, suffixes: Iterable[str]) -> "TableFile":
        """A name that ends in one of `suffixes` is believed. Otherwise the first bytes count."""
        file = replace(self, name=self.path.name.lower(), copy=self._piped())
        believed = {*suffixes, *_DECOMPRESSORS, ".zip"}
        for _ in range(_MOST_WRAPPINGS + 1):
            with file.open() as stream:
                if not (start := stream.read(300)):
                    raise InputError("It is empty.")
                if file.suffix not in believed:
                    found = (s for mark, s in _SIGNATURES.items() if re.match(mark, start, re.S))
                    file = replace(file, name=file.name + next(found, ""))
                stream.seek(0)
                if file.suffix == ".zip":
                    name, copy = _only_table(stream)
                elif decompressor := _DECOMPRESSORS.get(file.suffix):
                    name, copy = file.name.removesuffix(file.suffix), _Copy.of(decompressor(stream))
                else:
                    return file
            file = replace(file, name=name, copy=copy)
        raise InputError("It is an archive of archives. Unpack it.")

    def _piped(self) -> _Copy | None:
        if self.path == STDIN:
            return _Copy.of(sys.stdin.buffer)
        if self.path.is_file():
            check_bytes(self.path.stat().st_size)
            return None
        with self.path.open("rb") as stream:
            return _Copy.of(stream)


def _only_table(stream: IO[bytes]) -> tuple[str, _Copy]:
    with zipfile.ZipFile(stream) as archive:
        files = [member for member in archive.infolist() if not member.is_dir()]
        tables = [member for member in files if not _NOT_DATA.search(member.filename)] or files
        if len(tables) != 1:
            names = listed(member.filename for member in tables) or "nothing"
            raise InputError(f"It holds {names}. Unpack it, and name one file or folder.")
        check_bytes(tables[0].file_size)
        if tables[0].flag_bits & 1:
            raise InputError("It has a password. Unpack it first.")
        with archive.open(tables[0]) as member:
            return tables[0].filename.lower(), _Copy.of(member)
