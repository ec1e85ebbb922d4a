"""Opening a user's table, in whichever format it has."""

import csv
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

from pyarrow import ArrowException

from dbn.errors import InputError
from dbn.text import listed

from . import arrays, parquet
from .arff import read_arff
from .fasta import is_fasta, read_fasta
from .image_folders import IMAGE_SUFFIXES, files_in, images_in, read_image_table
from .json_rows import read_json
from .libsvm import is_libsvm, read_libsvm
from .raw_table import RawTable, check_size
from .spreadsheets import read_spreadsheet
from .table_file import STDIN, TableFile
from .text_files import read_text

_HEAD_LINES = 200
_FORMATS = (
    "CSV and other separated text, Excel, ODS, Parquet, ARFF, KEEL, LIBSVM, JSON Lines, FASTA, "
    ".npy, .npz, .mat and IDX, also as gz, bz2, xz or zip, and folders of images"
)
_READERS: dict[str, Callable[[TableFile], Iterator[RawTable]]] = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_spreadsheet),
    **dict.fromkeys(parquet.SUFFIXES, parquet.read_parquet),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], read_json),
    **dict.fromkeys([".svm", ".libsvm", ".svmlight"], read_libsvm),
    ".arff": read_arff,
    ".npy": arrays.read_npy,
    ".npz": arrays.read_npz,
    ".mat": arrays.read_mat,
}
_NOT_READ = {
    suffix: title
    for title, suffixes in {
        "HDF5": ".h5 .hdf5 .hdf .nc",
        "a database": ".sqlite .sqlite3 .db .duckdb .mdb .accdb .sql",
        "a pickle": ".pkl .pickle .joblib .pt .pth",
        "Feather": ".feather .arrow",
        "Avro or ORC": ".avro .orc",
        "R data": ".rds .rdata .rda",
        "Stata, SPSS or SAS data": ".dta .sav .sas7bdat .xpt",
        "XML or HTML": ".xml .html .htm .xrff",
        "YAML or TOML": ".yaml .yml .toml",
        "a document": ".pdf .doc .docx .rtf .numbers",
        "a tar, 7z, RAR, Z or zstd archive": ".tar .tgz .7z .rar .z .zst",
        "a model": ".dbn .onnx",
    }.items()
    for suffix in suffixes.split()
}
_JSON = re.compile(r"""(\{\s*(["'].*)?|\[\s*([\[{].*)?|\[[-\d" ].*,.*\],?)""")
_DAMAGE = (OSError, EOFError, ValueError, OverflowError, RecursionError, NotImplementedError)
_DAMAGE_IN_LIBRARIES = (csv.Error, zlib.error, lzma.LZMAError, zipfile.BadZipFile, ArrowException)


def read_whole(file: TableFile) -> RawTable:
    if not (tables := list(_read(file))):
        raise InputError("It has no rows of data.")
    check_size(*tables[0].frame.shape)
    return tables[0]


def read_pieces(file: TableFile) -> Iterator[RawTable]:
    """A format that can only be read whole is cut up afterwards."""
    for raw in _read(replace(file, in_pieces=True)):
        step = file.piece_rows(raw.frame.shape[1])
        for start in range(0, len(raw.frame), step):
            yield replace(raw, frame=raw.frame.iloc[start : start + step], notes=[*raw.notes])


def _read(file: TableFile) -> Iterator[RawTable]:
    try:
        skipped = sorted(file.options.skipped)
        for raw in _by_format(file):
            if skipped:
                raw.frame = raw.frame.drop(skipped, errors="ignore")
                lines = f"{raw.frame.index.name} {listed(map(str, skipped))}"
                raw.notes.append(f"Leaving out {lines}, as --skip-lines asks.")
            raw.n_known_columns = len(file.known)
            yield raw
    except InputError:
        raise
    except UnicodeError as error:
        raise _not_text(file) from error
    except (*_DAMAGE, *_DAMAGE_IN_LIBRARIES) as error:
        cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0][:150]
        raise InputError(f"It cannot be read: {cause.rstrip('.') or 'it is damaged'}.") from error


def _by_format(file: TableFile) -> Iterator[RawTable]:
    if file.path != STDIN and file.path.is_dir():
        if parts := files_in(file.path, parquet.SUFFIXES):
            return parquet.read_parquet_folder(file, parts)
        if images := images_in(file.path):
            return read_image_table(file, images)
        raise InputError("It is a directory without images or Parquet files. Name a file in it.")
    if file.path.suffix.lower() in IMAGE_SUFFIXES:
        return read_image_table(file, [file.path])
    if re.search(r"idx\d?(-ubyte)?(\.gz)?$", file.path.name.lower()):
        return arrays.read_idx(file)
    file = file.unpacked([*_READERS, *_NOT_READ])
    if title := _NOT_READ.get(file.suffix):
        raise InputError(f"It is {title}, which is not read. The formats are {_FORMATS}.")
    return _READERS.get(file.suffix, _read_any_text)(file)


def _read_any_text(file: TableFile) -> Iterator[RawTable]:
    head = list(islice(file.lines(), _HEAD_LINES))
    if nuls := [number for number, line in enumerate(head, 1) if "\0" in line]:
        if nuls[0] == 1:
            raise _not_text(file)
        raise InputError(f"Line {nuls[0]} has a NUL character, unlike text. Remove it.")
    first = next((text for line in head if (text := line.strip()) and text[0] != "%"), "")
    if first.lower().startswith(("@relation", "@attribute")) or (head[0][0] == "%" and not first):
        return read_arff(file)
    if is_fasta(head):
        return read_fasta(file)
    if _JSON.fullmatch(first[:1000] + first[1000:][-2:]):
        return read_json(file)
    return read_libsvm(file) if is_libsvm(head) else read_text(file, head)


def _not_text(file: TableFile) -> InputError:
    return InputError(
        f"It is not {file.options.encoding or 'UTF-8'} text. Name its encoding, as in --encoding "
        f"cp1252 for Excel's CSV, or --encoding utf-16.\nThe formats are {_FORMATS}."
    )
